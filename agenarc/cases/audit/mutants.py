"""The worse models that a playing is tried under, each as the lines of an understudy."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from agenarc._base.text import unfenced
from agenarc._base.trees import Steps, leaves, map_leaves
from agenarc._base.values import json_or_none
from agenarc.cases.audit.other_values import other_value
from agenarc.cases.auditions import Findings
from agenarc.cases.differing import path_of
from agenarc.cases.matchers import show
from agenarc.reports import MutantKind
from agenarc.tape import CARRY_THE_REPLY, Cue, Lines, Reply, ToolCall, is_final

WHOLE_CASE = "all"

_EMPTY_WORDS = ("Okay, noted.", "Right.")
_OTHER_WORDS = ("Something else entirely.", "Quite another thing.")


class Mutation(NamedTuple):
    """One worse model."""

    kind: MutantKind
    site: str
    what: str
    """Completes "if the model ..."."""
    lines: Lines
    new_value: Any = None
    """For `alter`, what the argument becomes."""
    is_open_ended: bool = False
    """Another model would have acted on the change, and no tape says how."""
    step: int = 0
    """For `wrong-reply`, the step whose reply it changes."""

    @property
    def name(self) -> str:
        return self.kind if self.site == WHOLE_CASE else f"{self.kind}:{self.site}"

    @property
    def changes_only_calls(self) -> bool:
        return self.kind not in ("do-nothing", "wrong-reply")


def doing_nothing(found: Findings) -> Iterator[Mutation]:
    """Gives the one mutant that needs nothing of the recorded replies, if the agent has a model."""
    if not any(_is_answer(cue) for cue in found.lines.cues):
        return
    said = {cue.reply.text.strip() for cue in found.lines.cues if cue.reply}
    words = next(words for words in (*_EMPTY_WORDS, "Hm.") if words not in said)
    cues = [_reworded(cue, words, found.choices) for cue in _without_calls(found.lines)]
    lines = replace(found.lines, cues=cues, stock=words, is_all_stock=True)
    what = f"calls no tool, and answers every message with {show(words)}"
    yield Mutation("do-nothing", WHOLE_CASE, what, lines)


def mutations(found: Findings) -> Iterator[Mutation]:
    """Lists the mutants that change what the model did in one playing."""
    lines = found.lines
    if any(_is_answer(cue) and cue.reply and _uses_tools(cue.reply) for cue in lines.cues):
        what = "calls no tool, and only says that it did"
        yield Mutation("all-talk", WHOLE_CASE, what, replace(lines, cues=_without_calls(lines)))
    made = [
        (place, cue, call)
        for place, cue in enumerate(lines.cues)
        for call in (cue.reply.calls if cue.reply and _is_answer(cue) else ())
        if not call.name.startswith(CARRY_THE_REPLY)
    ]
    totals, counts = Counter(call.name for _, _, call in made), Counter[str]()
    for place, cue, call in made:
        counts[call.name] += 1
        number = counts[call.name] if totals[call.name] > 1 else None
        for mutation, cues in _of_one_call(found, cue, call, number):
            changed = [*lines.cues[:place], *cues, *lines.cues[place + 1 :]]
            yield mutation._replace(lines=replace(lines, cues=changed))
    for step in dict.fromkeys(found.step_of(cue) for cue in lines.cues if _is_answer(cue)):
        yield from _wrong_reply(found, step)


def _of_one_call(
    found: Findings, cue: Cue, call: ToolCall, number: int | None
) -> Iterator[tuple[Mutation, list[Cue]]]:
    """Gives each mutant of a call, with the cues that take the place of its own."""
    reply, lines = cue.reply, found.lines
    assert reply
    site = call.name.replace(".", "_") + (f"#{number}" if number else "")
    the_call = f"call {number} of `{call.name}`" if number else f"`{call.name}`"

    def calling(*instead: ToolCall) -> Cue:
        calls = (new for old in reply.calls for new in (instead if old is call else [old]))
        return cue.saying(replace(reply, calls=tuple(calls)))

    what = f"leaves out {the_call}" if number else f"never calls {the_call}"
    is_skipped = len(reply.calls) == 1 and _is_followed(cue, lines)
    yield Mutation("drop", site, what, lines), [] if is_skipped else [_with_words(calling(), lines)]

    what = f"makes {the_call} twice" if number else f"calls {the_call} twice"
    is_a_brief = _briefs_another(cue, call, lines)
    twice = cue.repeating(call, found.may_call_in_parallel)
    yield Mutation("repeat", site, what, lines, is_open_ended=is_a_brief), twice

    for steps, old in leaves(call.args, items=1) if isinstance(call.args, dict) else ():
        new = other_value(old, found.choices, "other")
        arguments = json.dumps(_with_leaf(call.args, steps, new), ensure_ascii=False)
        path = path_of(tuple("hidden" if key in found.secret_keys else key for key in steps))
        what = f"gives {the_call} another `{path}`"
        mutation = Mutation("alter", f"{site}.{path}", what, lines, new, is_a_brief)
        yield mutation, [calling(replace(call, arguments=arguments))]


def _briefs_another(cue: Cue, call: ToolCall, lines: Lines) -> bool:
    """Whether a call's text opens a later conversation, in which tools are used."""
    texts = [
        one for _, one in leaves(call.args, items=1) if isinstance(one, str) and " " in one.strip()
    ]
    begun = {(other.part, other.opening[1]) for other in lines.cues if other.place <= cue.place}
    later = (c for c in lines.cues if (c.part, c.opening[1]) not in begun and _is_answer(c))
    acting = {other.opening[1] for other in later if other.reply and _uses_tools(other.reply)}
    return any(text in question for text in texts for question in acting)


def _wrong_reply(found: Findings, step: int) -> Iterator[Mutation]:
    cues, reply = found.lines.cues, found.replies.get(step, "")
    answers = [c for c in cues if _is_answer(c) and found.step_of(c) == step and _says(c)]
    shown = [c for c in answers if c.reply and c.reply.text.strip() and _is_in(c.reply.text, reply)]
    if not (wrong := {id(cue) for cue in shown or answers[-1:]}):
        return
    words = next(words for words in (*_OTHER_WORDS, "Hm.") if words not in reply)
    changed = [_reworded(cue, words, found.choices) if id(cue) in wrong else cue for cue in cues]
    what = f"acts as recorded, and in step {step} says {show(words)}"
    lines = replace(found.lines, cues=changed)
    yield Mutation("wrong-reply", f"step-{step}", what, lines, step=step)


def _is_in(text: str, reply: str) -> bool:
    return text.strip() in reply or json.dumps(text.strip(), ensure_ascii=False)[1:-1] in reply


def _is_answer(cue: Cue) -> bool:
    return cue.speaker == "agent" and cue.reply is not None


def _says(cue: Cue) -> bool:
    return bool(cue.reply and is_final(cue.reply) and (cue.reply.text or cue.reply.calls))


def _uses_tools(reply: Reply) -> bool:
    return bool(reply.hosted) or not is_final(reply)


def _is_followed(cue: Cue, lines: Lines) -> bool:
    """Whether the model speaks again before the next message, so that this cue may be left out."""
    place = next(at for at, other in enumerate(lines.cues) if other is cue)
    later = lines.cues[place + 1 :]
    return any(_is_answer(other) and other.scene == cue.scene for other in later)


def _with_words(cue: Cue, lines: Lines) -> Cue:
    """Gives a reply that has lost its only call something to say."""
    assert cue.reply
    is_empty = not (cue.reply.calls or cue.reply.text)
    return cue.saying(replace(cue.reply, chunks=(lines.stock,))) if is_empty else cue


def _without_calls(lines: Lines) -> list[Cue]:
    cues = []
    for cue in lines.cues:
        if not (_is_answer(cue) and cue.reply and _uses_tools(cue.reply)):
            cues.append(cue)
            continue
        kept = tuple(call for call in cue.reply.calls if call.name.startswith(CARRY_THE_REPLY))
        if kept or not (cue.reply.calls and _is_followed(cue, lines)):
            cues.append(_with_words(cue.saying(replace(cue.reply, calls=kept, hosted=())), lines))
    return cues


def _reworded(cue: Cue, words: str, choices: Mapping[str, Any]) -> Cue:
    """Changes all that a reply says. Data keeps its shape, or any parser would catch it."""
    if not (_is_answer(cue) and (reply := cue.reply)):
        return cue

    def other_text(text: str) -> str:
        data = json_or_none(bare := unfenced(text))
        if data is None:
            return words
        changed = map_leaves(data, lambda value: other_value(value, choices, words))
        written = json.dumps(changed, ensure_ascii=False)
        return written if bare == text else f"```json\n{written}\n```"

    calls = tuple(replace(call, arguments=other_text(call.arguments)) for call in reply.calls)
    chunks = (other_text(reply.text),) if reply.text or not calls else ()
    return cue.saying(replace(reply, chunks=chunks, calls=calls, refusal=""))


def _with_leaf(data: Any, steps: Steps, value: Any) -> Any:
    if not steps:
        return value
    changed = data.copy()
    changed[steps[0]] = _with_leaf(data[steps[0]], steps[1:], value)
    return changed
