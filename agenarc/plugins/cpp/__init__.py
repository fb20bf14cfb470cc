"""The header for C++ plugins, and the process that hosts their libraries."""
