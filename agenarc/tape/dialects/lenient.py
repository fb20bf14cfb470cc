"""Forwards to `agenarc._base.lenient`, which new code imports."""

from agenarc._base.lenient import arguments_text as arguments_text
from agenarc._base.lenient import count as count
from agenarc._base.lenient import mapping as mapping
from agenarc._base.lenient import objects as objects
from agenarc._base.lenient import string as string
from agenarc._base.lenient import text_of as text_of
