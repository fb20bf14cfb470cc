"""Reads what an asyncio task or a thread is waiting for."""

import ast
import asyncio
import gc
import inspect
import linecache
import re
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from agenarc._base.user_modules import installed_folders, runs_users_code

Task = asyncio.Task[Any]

_WAITS_FOR_OTHERS = {
    wait.__code__
    for wait in (
        asyncio.Event.wait,
        asyncio.Queue.get,
        asyncio.Condition.wait,
        asyncio.Barrier.wait,
    )
}
_TAKES_A_JOB = re.compile(r"[\w.]+\.get\(\)")


def is_users(frame: FrameType) -> bool:
    return not frame.f_code.co_filename.startswith((*installed_folders(), "<"))


def is_about_to_run(task: Task) -> bool:
    awaited = getattr(task, "_fut_waiter", None)
    return awaited is None or awaited.done()


def frames_of(task: Task) -> Iterator[FrameType]:
    """Gives the frames of a suspended task, outermost first."""
    step: Any = task.get_coro()
    while step is not None:
        if inspect.iscoroutine(step):
            frame, step = step.cr_frame, step.cr_await
        elif inspect.isasyncgen(step):
            frame, step = step.ag_frame, step.ag_await
        else:  # what `async for` awaits holds its generator, but has no attribute for it
            frame, step = None, next(filter(inspect.isasyncgen, gc.get_referents(step)), None)
        if frame:
            yield frame


def waits_for_others(task: Task) -> bool:
    """Whether the user's code in it waits on an event or a queue, and so cannot go on by itself."""
    steps = pairwise(frames_of(task))
    is_parked = any(is_users(outer) and inner.f_code in _WAITS_FOR_OTHERS for outer, inner in steps)
    return is_parked and not is_about_to_run(task)


def sleeps_for(task: Task) -> float:
    """Gives the whole length of the sleep that it is in, or 0."""
    sleeps = (frame for frame in frames_of(task) if frame.f_code is asyncio.sleep.__code__)
    return next((frame.f_locals["delay"] for frame in sleeps), 0.0)


def is_working(thread: threading.Thread) -> bool:
    """Whether a thread runs the user's code, and not just a loop that never ends."""
    frame = sys._current_frames().get(thread.ident or 0)
    if frame is None or not runs_users_code(thread):
        return False
    frames = [step for step, _ in traceback.walk_stack(frame)]
    return has_job_in_hand(reversed(frames)) is not False


def has_job_in_hand(frames: Iterable[FrameType]) -> bool | None:
    """Says whether an endless loop of the user's is working on something that it took from a queue.

    Gives None if the task is in no such loop.
    """
    for frame in filter(is_users, frames):
        for lines, takes_jobs_at in _endless_loops(frame.f_code):
            if frame.f_lineno in lines:
                return bool(takes_jobs_at) and frame.f_lineno not in takes_jobs_at
    return None


@lru_cache(maxsize=256)
def _endless_loops(code: CodeType) -> list[tuple[range, list[int]]]:
    """Finds the lines of each loop that only others can end, and where it takes from a queue."""
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return []  # its reader may stop at any item
    linecache.checkcache(code.co_filename)
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
    except SyntaxError:
        return []
    found = []
    for loop in (node for node in nodes if isinstance(node, ast.While) and _is_endless(node)):
        calls = (node for node in ast.walk(loop) if isinstance(node, ast.Call))
        takes = [node.lineno for node in calls if _TAKES_A_JOB.fullmatch(ast.unparse(node))]
        if loop.lineno >= code.co_firstlineno:
            found.append((range(loop.lineno, (loop.end_lineno or 0) + 1), takes))
    return found


def _is_endless(loop: ast.While) -> bool:
    flag = loop.test.operand if isinstance(loop.test, ast.UnaryOp) else loop.test
    name, body = ast.unparse(flag), "\n".join(map(ast.unparse, loop.body))
    is_others_flag = isinstance(flag, ast.Name | ast.Attribute) and name not in body
    has_fixed_test = isinstance(flag, ast.Constant) or is_others_flag or name.endswith(".is_set()")
    return has_fixed_test and not _has_exit(loop)


def _has_exit(node: ast.AST) -> bool:
    if isinstance(node, ast.ExceptHandler) and node.type and "Cancelled" in ast.unparse(node.type):
        return False
    is_exit = isinstance(node, ast.Break | ast.Return)
    return is_exit or any(map(_has_exit, ast.iter_child_nodes(node)))
