"""Puts traced model calls together as conversations, and divides each by the user's messages."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from agenarc._base.values import as_text
from agenarc.cases.importing.conventions import attributes_of
from agenarc.cases.importing.conversation import PastCall, PastConversation, Round, said_by_user
from agenarc.cases.importing.messages import add_calls
from agenarc.cases.importing.spans import TraceSpan
from agenarc.cases.importing.traced_calls import TracedCall, kind_of, traced_calls
from agenarc.tape import Message

_SESSION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
)
_SHORTEST_CLUE = 4
_NO_CONTENT = (
    "No content was captured. Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, or unset "
    "OPENINFERENCE_HIDE_*, and trace again. If it goes to log records, add those to the file."
)
_NO_REPLY = "No reply was captured for some model calls."
_NO_PROMPT = "No prompt was captured for some model calls."
_FROM_HISTORY = "Some model calls have no span. They were read from a later call's history."
_NO_SPAN = "Some model calls have only log records, so their durations are unknown."
_NO_PARENT = "Some spans name a parent that is not in the file, so spans may be missing."


@dataclass(eq=False)
class _Linked:
    """A call, with its place among the others."""

    traced: TracedCall
    session: str
    history: list[Message]
    """Its messages, without the system's."""
    agent: TraceSpan | None
    """The outermost agent's span round it."""
    is_in_tool: bool
    follows: "_Linked | None" = None
    next: "_Linked | None" = None
    is_retry: bool = False
    news: list[Message] = field(default_factory=list)
    """The messages that no earlier call had."""

    @property
    def call(self) -> PastCall:
        return self.traced.call

    @property
    def span(self) -> TraceSpan:
        return self.traced.span


class _Groups:
    """Which traces are of one conversation."""

    def __init__(self) -> None:
        self._leaders: dict[str, str] = {}

    def of(self, trace: str) -> str:
        while (leader := self._leaders.get(trace, trace)) != trace:
            self._leaders[trace] = trace = self._leaders.get(leader, leader)
        return trace

    def join(self, earlier: str, later: str) -> None:
        self._leaders[self.of(later)] = self.of(earlier)


def read_sessions(spans: list[TraceSpan]) -> list[PastConversation]:
    """Makes a conversation of each session, or of each set of traces that continue each other."""
    kinds = {span: kind_of(span) for span in spans}
    calls = traced_calls(spans, kinds)
    of_trace = {span.trace: name for span in reversed(spans) if (name := _session_of(span))}
    linked, groups = [_placed(traced, kinds, of_trace) for traced in calls], _Groups()
    _link(linked)
    for one in linked:
        if one.session:
            groups.join(f"session {one.session}", one.span.trace)
        if one.follows:
            groups.join(one.follows.span.trace, one.span.trace)
    _find_delegated(linked, groups)
    sessions: dict[str, list[_Linked]] = {}
    for one in linked:
        sessions.setdefault(groups.of(one.span.trace), []).append(one)
    return list(map(_conversation, sessions.values()))


def _session_of(span: TraceSpan) -> str:
    named = (span.attributes.get(key) for key in _SESSION_KEYS)
    return next((as_text(name) for name in named if name not in (None, "")), "")


def _placed(traced: TracedCall, kinds: dict[TraceSpan, str], of_trace: dict[str, str]) -> _Linked:
    above = list(traced.span.ancestors())
    agent = next((span for span in reversed(above) if kinds[span] == "agent"), None)
    history = [message for message in traced.call.prompt.messages if message.role != "system"]
    is_in_tool = any(kinds[span] == "tool" for span in above)
    return _Linked(traced, of_trace.get(traced.span.trace, ""), history, agent, is_in_tool)


def _key(message: Message) -> Hashable:
    """Gives what a message keeps when it is sent again. A client may write arguments anew."""
    if message.calls:
        return tuple((call.id, call.name) for call in message.calls)
    return message.role, message.text.strip()


def _link(calls: list[_Linked]) -> None:
    """Finds the call that each goes on from, or tries again, by the history that it sends."""
    ends: dict[Hashable, list[_Linked]] = {}
    for one in calls:
        # Each sign of an earlier call has the number of messages that it accounts for.
        signs, chain = list[tuple[Hashable, int]](), hash(one.session)
        scope = one.session or one.span.trace
        for count, message in enumerate(one.history, 1):
            chain = hash((chain, _key(message)))
            if message.role == "assistant":  # a history may have lost its beginning
                signs += [((scope, _key(message)), count), (chain, count)]
            elif message.call_id and not signs:  # the provider may hold the history
                signs.append(((one.session, message.call_id), 0))
        signs += [(("failed", chain), len(one.history))] if one.history else []
        known = 0
        for sign, count in reversed(signs):
            waiting = [other for other in ends.get(sign, ()) if other.next is None]
            ends[sign] = waiting
            if ended := [other for other in waiting if other.span.end <= one.span.start]:
                near = [other for other in ended if other.span.trace == one.span.trace]
                one.follows, known = (near or ended)[-1], count
                one.follows.next, one.is_retry = one, one.follows.call.reply is None
                one.follows.call.is_retried = one.is_retry
                earlier = one.follows.call
                one.call.follows = earlier.follows if one.is_retry else earlier
                break
        one.news = one.history[known:]
        for sign in _signs_left_by(one, chain):
            ends.setdefault(sign, []).append(one)


def _signs_left_by(one: _Linked, chain: int) -> list[Hashable]:
    if (reply := one.call.reply) is None:
        return [("failed", chain)] if one.call.fault else []
    key = _key(Message("assistant", reply.text or reply.refusal, reply.calls))
    ids = ((one.session, call.id) for call in reply.calls if call.id)
    return [hash((chain, key)), (one.session or one.span.trace, key), *ids]


def _find_delegated(calls: list[_Linked], groups: _Groups) -> None:
    """Marks the calls that were made while a tool ran, and joins their traces to its caller's."""
    pending: list[_Linked] = []
    for one in calls:
        pending = [p for p in pending if p.next and p.next.span.start > one.span.start]
        one.call.is_delegated = one.is_in_tool or bool(
            one.follows and one.follows.call.is_delegated
        )
        for caller in () if one.follows else reversed(pending):
            is_in_session = groups.of(caller.span.trace) == groups.of(one.span.trace)
            is_untied = not (one.session or one.span.parent_id)
            if caller.span.end <= one.span.start and (
                is_in_session or (is_untied and _hands_over(caller, one))
            ):
                one.call.is_delegated = True
                groups.join(caller.span.trace, one.span.trace)
                break
        if one.call.reply and one.call.reply.calls:
            pending.append(one)


def _hands_over(caller: _Linked, one: _Linked) -> bool:
    """Whether a tool's argument went to this call, or its thread's last reply became the result."""
    assert caller.call.reply
    assert caller.next
    last = one
    while last.next:
        last = last.next
    if last.span.end > caller.next.span.start:
        return False
    arguments = (call.args for call in caller.call.reply.calls)
    given = [value for args in arguments if isinstance(args, dict) for value in args.values()]
    clues = [(value, one.call.prompt.user) for value in given if isinstance(value, str)]
    if last.call.reply:
        clues += ((last.call.reply.text, result.text) for result in caller.next.news)
    return any(len(clue) >= _SHORTEST_CLUE and clue in text for clue, text in clues)


def _conversation(calls: list[_Linked]) -> PastConversation:
    first = calls[0]
    conversation = PastConversation(
        f"trace {first.span.trace}", first.session or first.span.trace[:12]
    )
    for span in (first.span, *first.span.ancestors()):
        conversation.fields = span.resource | attributes_of(span) | conversation.fields
    if not any(one.call.reply or (one.call.fault and one.history) for one in calls):
        reasons = [lack for one in calls for lack in one.traced.lacks]
        conversation.why_left_out = " ".join(dict.fromkeys(reasons)) or _NO_CONTENT
        return conversation
    rounds, members = conversation.rounds, list[_Linked]()
    for one in calls:
        conversation.lack(*one.traced.lacks, *_lacks_of(one))
        conversation.cut |= one.traced.cut
        if not (one.call.reply or one.call.fault):
            continue
        said = _add_missed(conversation, one)
        if not rounds or (said is not None and _begins_round(one, members)):
            _mark_concurrent(members)
            rounds.append(Round(said))
            members = []
        rounds[-1].calls.append(one.call)
        members.append(one)
        *_, root = one.span, *one.span.ancestors()
        rounds[-1].has_failed = bool(one.call.fault) and root.failure is not None
    _mark_concurrent(members)
    return conversation


def _lacks_of(one: _Linked) -> list[str]:
    *_, root = one.span, *one.span.ancestors()
    lacks = {
        _NO_REPLY: not (one.call.reply or one.call.fault),
        _NO_PROMPT: not one.history,
        _NO_SPAN: one.span.is_missing,
        _NO_PARENT: bool(root.parent_id),
    }
    return [lack for lack, holds in lacks.items() if holds]


def _add_missed(conversation: PastConversation, one: _Linked) -> str | None:
    """Adds the calls that only this one's history tells of, and gives the user's new message."""
    rounds, news = conversation.rounds, one.news
    cut = max((n for n, message in enumerate(news, 1) if message.role == "assistant"), default=0)
    # A new thread in the middle of a session may hold examples, or quote what another has said.
    if cut and (one.follows or not rounds) and not one.is_retry:
        before = len(conversation.calls)
        if one.call.is_delegated and rounds:
            news = [replace(m, role="system") if m.role == "user" else m for m in news]
        add_calls(rounds, news[:cut], one.call.follows)
        for call in conversation.calls[before:]:
            call.is_delegated, one.call.follows = one.call.is_delegated, call
            conversation.lack(_FROM_HISTORY)
    return None if one.call.is_delegated and rounds else said_by_user(news[cut:])


def _begins_round(one: _Linked, members: Sequence[_Linked]) -> bool:
    """Whether a new message in the user's role is the user's, and not one of the agent's making."""
    before = next((other for other in reversed(members) if not other.call.is_delegated), None)
    if before is None or before.span.trace != one.span.trace:
        return True
    if one.agent is not None and one.agent is before.agent:
        return False
    if earlier := one.call.follows:
        return not (earlier.reply and earlier.reply.calls)
    is_same_agent = one.call.prompt.system == members[0].call.prompt.system
    return is_same_agent and one.agent is not None and before.span.end <= one.span.start


def _mark_concurrent(members: Sequence[_Linked]) -> None:
    """Marks the threads whose calls overlap, and sub-agents that one reply set off together."""
    threads: dict[_Linked, _Linked] = {}
    racing: set[_Linked] = set()
    latest: _Linked | None = None
    previous: _Linked | None = None
    for one in members:
        threads[one] = threads.get(one.follows, one) if one.follows else one
        if latest and latest.span.end > one.span.start:
            racing |= {threads[latest], threads[one]}
        is_sibling = previous and previous.call.is_delegated and one.call.is_delegated
        if previous and is_sibling and threads[previous] is not threads[one]:
            racing |= {threads[previous], threads[one]}
        latest, previous = one if not latest or one.span.end > latest.span.end else latest, one
    for one in members:
        one.call.is_concurrent = threads[one] in racing
