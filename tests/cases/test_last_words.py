"""Which part of a failed program's output is given as its error."""

import shutil

import pytest

from agenarc.cases.crashes import last_words
from tests.cases.conftest import chat

NODE = "/a.js:3\n  x.y;\n    ^\n\n{}\n    at f (/a.js:3:5)\n    at node:internal/main:2:4{}\n"
FOOTER = "\n\nNode.js v20.1.0"


@pytest.mark.parametrize(
    ("output", "error"),
    [
        (NODE.format("TypeError: no y", FOOTER), "TypeError: no y"),
        (NODE.format("Error: two\nlines", " {\n  code: 7\n}" + FOOTER), "Error: two\nlines"),
        (
            NODE.format("TypeError: fetch failed", " {\n  [cause]: Error: reset\n      at g\n}"),
            "TypeError: fetch failed\n[cause]: Error: reset",
        ),
        (NODE.format("Error: survived", "") + "Refusal: fatal\n    at g", "Refusal: fatal"),
        (
            "throw 'no'\n^\nno\n(Use `node --trace-uncaught ...` to show where)" + FOOTER,
            "throw 'no'\n^\nno",
        ),
        (
            'up\nException in thread "main" a.Bad: no\n\tat A.f(A.java:1)\n'
            "Caused by: a.Worse: why\n\tat A.g(A.java:2)\n\t... 1 more",
            'Exception in thread "main" a.Bad: no\nCaused by: a.Worse: why',
        ),
        ("up\na.rb:1:in 'f': no (Bad)\n\tfrom a.rb:2\n\tfrom a.rb:3", "a.rb:1:in 'f': no (Bad)"),
        ("panic: no\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:4 +0x1d", "panic: no"),
        (
            "up\nthread 'main' panicked at a.rs:2:5:\nno\nstack backtrace:\n  0: f\n    at a.rs:2",
            "thread 'main' panicked at a.rs:2:5:\nno",
        ),
        ("Traceback:\n  File a\n    from b import c\nImportError: c", None),
        (NODE.format("Error: caught", "") + "one\ntwo\nthe provider is down", None),
        ("", None),
    ],
)
def test_the_error_is_taken_from_above_a_stack_trace_or_else_from_the_end(output, error):
    assert last_words(output) == (error or "\n".join(output.splitlines()[-3:]))


@pytest.mark.server
@pytest.mark.skipif(not shutil.which("node"), reason="needs: apt-get install nodejs")
def test_a_node_crash_shows_its_error(suite):
    suite.write("agent.js", "const order = undefined;\nconsole.log(order.total);")
    suite.add("crash", {"command": ["node", "agent.js"]}, chat(reply="a"))
    error = "TypeError: Cannot read properties of undefined (reading 'total')"
    assert suite.run().checks["crash"]["actual"] == f"exit status 1: {error}"
