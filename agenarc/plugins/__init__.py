"""Plugins: operators in Python, C++ or any other language, and sources of events.

`discovery`, `outline` and `listing` only read files. Plugin code runs through a `host.PluginHost`.
"""
