"""Reads from the user's source what a paused thread or task has yet to do."""

import ast
import inspect
import linecache
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from threading import Timer
from types import CodeType, FrameType
from typing import Any

from agenarc._base.rest.deeds import LEAVES_NO_TRACE, Names, call_of, may_ask_model, only_tidies
from agenarc._base.rest.watch import SOON, Leftover, Outlook
from agenarc._base.user_modules import is_users, is_users_function

_SECONDS_OF_A_SCHEDULE = 600
_TAKES_A_JOB = re.compile(r"[\w.]+\.get\((?:(?:block|timeout)=.*|True.*)?\)")
_LISTENS = re.compile(r"\.(?:accept|recv\w*|receive\w*|read\w*|select|get_message|b[lr]pop)\(")
_SIGNALS = re.compile(
    r"(?:.*\.)?(?:touch|ping|pong|send\w*|write\w*|post|put|get|setex|expire|open|Path)|str|int"
)
_AWAITS_ITS_ARGUMENTS = re.compile(r"(?:.*\.)?(?:wait_for|wait|gather|shield)")
_STOP_FLAG = re.compile("stop|shut|running|alive|quit|exit", re.IGNORECASE)
_WINDS_UP = re.compile(r".*\.(?:a?close|cancel|disconnect|dispose|shutdown|stop)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_ASSIGNMENTS = (ast.Assign, ast.AugAssign)
_CHOICES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.comprehension, ast.Match)

_Place = tuple[int, int]
"""A line and a column."""


def place_of(frames: Sequence[FrameType]) -> str:
    """Names the innermost place in the user's code, or else the outermost of all."""
    for frame in list(filter(is_users, frames))[-1:] or frames[:1]:
        return f"{frame.f_code.co_name} at {frame.f_code.co_filename}:{frame.f_lineno}"
    return "a task"


def is_serving(frames: Iterable[FrameType]) -> bool:
    return any(
        frame.f_code.co_name == "serve_forever"
        or frame.f_globals.get("__name__") == "uvicorn.server"
        for frame in frames
    )


def outlook_of(frames: Sequence[FrameType], is_paused: bool, is_resident: bool) -> Outlook | None:
    """Judges a stack, outermost frame first. A resident was there before any step."""
    own = list(filter(is_users, frames))
    for depth, frame in enumerate(own):
        if frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
            continue  # its reader may stop at any item
        if loop := next((n for n in _around(frame) if isinstance(n, ast.While)), None):
            return _outlook_in(loop, own[: depth + 1], is_paused, is_resident)
    if is_resident:
        return Outlook.IS_DUE if is_paused else None
    return Outlook.WORKS


def _outlook_in(
    loop: ast.While, frames: Sequence[FrameType], is_paused: bool, is_resident: bool
) -> Outlook:
    calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
    here = list(map(ast.unparse, _calls_under_way(frames[-1])))
    if any(_TAKES_A_JOB.fullmatch(ast.unparse(call)) for call in calls):
        if any(map(_TAKES_A_JOB.fullmatch, here)):
            return Outlook.IDLES
        if not any(isinstance(step, ast.Expr) and _is_sleep(step) for step in loop.body[-1:]):
            return Outlook.WORKS
    obeys_others = _is_others_flag(loop)
    acts = _acts(loop.body if obeys_others else [loop.test, *loop.body])
    ends_itself = _has_exit(loop) or not obeys_others
    exits = (node for node in ast.walk(loop) if isinstance(node, ast.Break | ast.Return))
    may_end = any(exits) or not isinstance(loop.test, ast.Constant)
    is_stopped = isinstance(loop.test, ast.Constant) or _STOP_FLAG.search(ast.unparse(loop.test))
    has_sequel = may_end and goes_on_to_act(frames, loop, bool(is_stopped) and not ends_itself)
    if not is_resident and (has_sequel or (acts and ends_itself)):
        return Outlook.POLLS
    if not (acts or has_sequel) or any(map(_LISTENS.search, here)):
        return Outlook.IDLES
    if not is_paused:  # in the middle of a round, unless the loop is one that never sleeps
        return Outlook.POLLS if any(map(_is_sleep, calls)) else Outlook.IDLES
    if has_sequel or _varies(loop):
        return Outlook.PATROLS
    has_beaten = not _acts(_later(loop.body, frames[-1]))
    return Outlook.BEATS if has_beaten and not _is_sleep(loop.test) else Outlook.WILL_BEAT


def weighed(one: Leftover, frames: Sequence[FrameType], horizon: float) -> Leftover | None:
    """Judges a long pause by what follows it. Gives None for what rests beyond `horizon`."""
    own = list(filter(is_users, frames)) if one.pause > SOON else []
    return _weighed(one, [(_ahead(f), f.f_globals | dict(f.f_locals)) for f in own], horizon)


def _weighed(
    one: Leftover, ahead: list[tuple[list[ast.AST], Names]], horizon: float
) -> Leftover | None:
    if one.pause >= horizon:
        has_end = one.outlook in (Outlook.WORKS, Outlook.POLLS, Outlook.IS_DUE)
        is_near = one.pause < _SECONDS_OF_A_SCHEDULE
        if not (has_end and is_near) or all(only_tidies(*part) for part in ahead):
            return None
        one = one._replace(outlook=Outlook.IS_LATE)
    return one._replace(may_ask=not ahead or any(may_ask_model(*part) for part in ahead))


def _ahead(frame: FrameType) -> list[ast.AST]:
    return [*(node for node in _around(frame) if isinstance(node, ast.While)), *_after(frame, None)]


def goes_on_to_act(
    frames: Iterable[FrameType], loop: ast.While | None = None, is_stopped: bool = False
) -> bool:
    """Whether the user's code does anything after its wait or loop, but wind up once stopped."""
    steps = [step for frame in filter(is_users, frames) for step in _after(frame, loop)]
    nodes = (node for step in steps for node in ast.walk(step))
    return _acts(steps, is_stopped) or any(isinstance(node, _ASSIGNMENTS) for node in nodes)


def timer_for(function: Any, seconds: float, timer: object, horizon: float) -> Leftover | None:
    """Describes a timer. One whose function sets the next is a loop."""
    function = function.func if isinstance(function, partial) else function
    code: CodeType | None = getattr(function, "__code__", None)
    repeats = code and {"Timer", "call_later", code.co_name} & {*code.co_names, *code.co_freevars}
    name = f"a timer for {getattr(function, '__qualname__', function)}"
    one = Leftover(name, Outlook.PATROLS if repeats else Outlook.IS_DUE, name, seconds, timer)
    is_read = seconds > SOON and (is_users_function(function) or isinstance(timer, Timer))
    return _weighed(one, [call_of(function)] if is_read else [], horizon)


def length_of_sleep(frame: FrameType) -> float | None:
    """Gives the seconds of the `sleep` that a frame is in: 0 if unknown, None if it is in none."""
    for call in _around(frame):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("sleep") and call.args:
            with suppress(Exception):
                if not any(isinstance(node, ast.Call) for node in ast.walk(call.args[0])):
                    return float(eval(ast.unparse(call.args[0]), frame.f_globals, frame.f_locals))
            return 0.0
    return None


def acts_when_stopped(frame: FrameType) -> bool:
    """Whether an exception that is meant to end its thread would be caught, or set off work."""
    return any(
        _acts(node.finalbody, may_wind_up=True)
        or any(not h.type or "BaseException" in ast.unparse(h.type) for h in node.handlers)
        for node in _around(frame)
        if isinstance(node, ast.Try)
    )


class _EndlessForAsWhile(ast.NodeTransformer):
    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if not re.match(r"(?:itertools\.)?(?:count|cycle)\(", ast.unparse(node.iter)):
            return node
        return ast.copy_location(ast.While(ast.Constant(True), node.body, []), node)


@lru_cache(maxsize=64)
def _tree(source: str) -> ast.AST:
    try:
        tree: ast.AST = _EndlessForAsWhile().visit(ast.parse(source))
    except SyntaxError:
        return ast.Pass()
    return tree


def _around(frame: FrameType) -> list[ast.AST]:
    """Gives the nodes of a frame's function that are on its present line, outermost first.

    Of the statements that share that line, it gives only the one that the frame is in.
    """
    linecache.checkcache(frame.f_code.co_filename)
    source = "".join(linecache.getlines(frame.f_code.co_filename))
    return _nodes_at(source, frame.f_code.co_firstlineno, _span_of(frame)[0])


@lru_cache(maxsize=256)
def _nodes_at(source: str, first_line: int, place: _Place) -> list[ast.AST]:
    nodes = [_tree(source)]
    for node in nodes:
        nodes += (part for part in ast.iter_child_nodes(node) if _may_hold(part, place))
    return [node for node in nodes if getattr(node, "lineno", 0) >= first_line]


def _may_hold(node: Any, place: _Place) -> bool:
    if isinstance(node, ast.stmt) and place[1] >= 0:
        return _start_of(node) <= place < _end_of(node)
    return not hasattr(node, "lineno") or node.lineno <= place[0] <= node.end_lineno


def _span_of(frame: FrameType) -> tuple[_Place, _Place]:
    """Gives where the code that a frame is running starts and ends. An unknown column is -1."""
    positions = islice(frame.f_code.co_positions(), max(frame.f_lasti, 0) // 2, None)
    line, last_line, column, last_column = next(positions)
    if line is None or last_line is None or column is None or last_column is None:
        return (frame.f_lineno or 0, -1), (frame.f_lineno or 0, -1)
    return (line, column), (last_line, last_column)


def _start_of(node: ast.stmt) -> _Place:
    return node.lineno, node.col_offset


def _end_of(node: ast.stmt | ast.expr) -> _Place:
    return node.end_lineno or 0, node.end_col_offset or 0


def _calls_under_way(frame: FrameType) -> list[ast.Call]:
    """Gives the calls that a frame waits for. In `work(jobs.get())`, the `get` may be over."""
    calls, end = [node for node in _around(frame) if isinstance(node, ast.Call)], _span_of(frame)[1]
    if (own := next((call for call in calls if _end_of(call) == end), None)) is None:
        is_known = end[1] >= 0  # it may be in a `for` or a `with`
        return [c for c in calls if not (is_known and _TAKES_A_JOB.fullmatch(ast.unparse(c)))]
    within = ast.walk(own) if _AWAITS_ITS_ARGUMENTS.fullmatch(_called(own)) else [own]
    return [node for node in within if isinstance(node, ast.Call)]


def _later(steps: Iterable[Any], frame: FrameType) -> list[ast.stmt]:
    line, column = _span_of(frame)[0]
    place = (line, column) if column >= 0 else (line + 1, column)
    return [step for step in steps if _start_of(step) > place]


def _after(frame: FrameType, loop: ast.While | None) -> Iterator[ast.AST]:
    """Gives the statements that a frame comes to once the loop is over."""
    around = _around(frame)
    for node in around:
        if isinstance(node, ast.For | ast.AsyncFor):
            yield node
        if loop and node is loop:
            yield from loop.orelse
            return
        for block in ("body", "orelse", "finalbody"):
            if isinstance(steps := getattr(node, block, None), list):
                yield from _later(steps, frame)


def _acts(steps: Iterable[ast.AST], may_wind_up: bool = False) -> bool:
    """Whether statements do more than pause, count, note the time and log."""
    for node in (node for step in steps for node in ast.walk(step)):
        match node:
            case ast.Call() if not LEAVES_NO_TRACE.fullmatch(_called(node)):
                if not (may_wind_up and _WINDS_UP.fullmatch(_called(node))):
                    return True
            case ast.If() if any(isinstance(part, _ASSIGNMENTS) for part in ast.walk(node)):
                return True
            case ast.Assign([ast.Attribute() | ast.Subscript(), *_], value):
                if not isinstance(value, ast.Call):
                    return True
            case ast.Delete() | ast.AugAssign(op=ast.Sub()):
                return True
    return False


def _varies(loop: ast.While) -> bool:
    """Whether a round may do more than write or send the same sign of life."""
    for node in (node for step in loop.body for node in ast.walk(step)):
        if isinstance(node, _CHOICES):
            return True
        if isinstance(node, ast.Call) and not LEAVES_NO_TRACE.fullmatch(name := _called(node)):
            is_signal = _SIGNALS.fullmatch(name) and not re.match(r"(self\.)?send\w*$", name)
            is_addressed = name.endswith(("post", "put", "get", "setex", "expire", "open", "Path"))
            content = [*node.args[is_addressed:], *(named.value for named in node.keywords)]
            if not is_signal or any(map(_holds_variable, content)):
                return True
    return False


def _holds_variable(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):  # it is judged by itself
        return False
    return isinstance(node, ast.Name) or any(map(_holds_variable, ast.iter_child_nodes(node)))


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func)


def _is_sleep(node: ast.AST) -> bool:
    calls = (part for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(_called(call).endswith(("sleep", ".wait")) for call in calls)


def _is_others_flag(loop: ast.While) -> bool:
    """Whether a loop's test is one that only others can change."""
    flag = loop.test.operand if isinstance(loop.test, ast.UnaryOp) else loop.test
    if isinstance(flag, ast.Name | ast.Attribute):
        return ast.unparse(flag) not in "\n".join(map(ast.unparse, loop.body))
    is_event = isinstance(flag, ast.Call) and _called(flag).endswith((".is_set", ".wait"))
    is_event = is_event or (isinstance(flag, ast.Call) and bool(_STOP_FLAG.search(_called(flag))))
    return is_event or isinstance(flag, ast.Constant)


def _has_exit(node: ast.AST) -> bool:
    """Whether there is a way out, other than giving up on an error or obeying a stop flag."""
    match node:
        case ast.ExceptHandler(body=body) if not _acts(body):
            return False
        case ast.If(test, [ast.Break() | ast.Return()], []):
            return not _STOP_FLAG.search(ast.unparse(test))
    is_exit = isinstance(node, ast.Break | ast.Return)
    parts = (part for part in ast.iter_child_nodes(node) if not isinstance(part, _FUNCTIONS))
    return is_exit or any(map(_has_exit, parts))
