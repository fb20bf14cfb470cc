"""Lab C5: what a session does when its provider, or its own budget, gives out."""

import re

import pytest

from agenarc.lab.checks import CheckFailed, FunctionReference, expect
from agenarc.service import blocks_of, model_config, text_of

CATEGORIES = {  # a status: its category, and how many attempts it is worth
    400: ("invalid_request", 1),
    401: ("authentication", 1),
    403: ("permission", 1),
    429: ("rate_limit", 4),
    500: ("upstream", 4),
}
LINE_WITH_WORDS = re.compile(r".*\w.*")
# An id, a time or a duration may hold the status's digits by chance.
OF_FAILURE = re.compile(
    r"fail|error|exception|(?<!\w)(?<!\d[.,])401\b(?![.,]\d| ?ms)", re.IGNORECASE
)


@pytest.fixture(scope="module")
def service(stage):
    return stage.service()


@pytest.fixture
def with_spare(lab, stage, service):
    """A session with a second model, on a credential of its own."""
    created = service.call(
        "POST", "/credential/", json={"data": {"type": "tape", "tape": lab.tape}}
    )
    spare = model_config(created["credential_id"], lab.player) | {"model": "spare"}
    return stage.session(service, fallback_chat_model_config=spare)


def ending(turn):
    return [turn.status, turn.finished_reason, (turn.reply.get("error") or {}).get("type")]


def test_retry(lab, stage, service, evidence):
    """A passing fault is retried.

    After a 429 and a 500 the same request is sent a third time, and one reply is stored.
    """
    session = stage.session(service)
    turn = session.chat("Are you busy?")
    calls = lab.calls_about("Are you busy?")
    expect("the provider's answers", [call.response.status for call in calls], [429, 500, 200])
    expect("the same request each time", [c.body == calls[0].body for c in calls], [True] * 3)
    expect("the stored messages", len(session.messages()), 2)
    expect("the reply", turn.text, calls[-1].reply.text)
    evidence("429, 500, 200, reply completed")


def test_fallback(lab, with_spare, evidence):
    """The fallback takes over.

    When four attempts have failed, the session's second model gets the question and answers it.
    """
    turn = with_spare.chat("Is anyone there?", check=False)
    calls = lab.calls_about("Is anyone there?")
    cause = "The fallback is tried only if the first model's exception reaches the agent."
    expect("the models asked", [c.prompt.model for c in calls], ["tape"] * 4 + ["spare"], cause)
    expect("the ending", ending(turn), ["idle", "completed", None], turn.problem or "")
    expect("the reply", turn.text, calls[-1].reply.text)
    evidence("4 attempts, then the spare model answered")


def test_cut(lab, with_spare, evidence):
    """A cut stream is an error.

    The reply keeps its first words and ends as `error`. Neither a retry nor the fallback follows.
    """
    turn = with_spare.chat("How much do I owe?", check=False)
    cause = "Half an answer must not be stored as a whole one."
    expect("the ending", ending(turn), ["idle", "error", "connection"], cause)
    expect("the text kept", turn.text, "You owe 1")
    expect("the number of calls", len(lab.calls_about("How much do I owe?")), 1)
    evidence("1 call, reply error, partial text kept")


def test_categories(lab, stage, service, evidence):
    """Errors have categories.

    400, 401, 403, 429 and 500 each leave the session `idle` with an `error` reply of their own
    category. Only 429 and 500 are retried.
    """
    session = stage.session(service)
    for status, (category, attempts) in CATEGORIES.items():
        before = len(lab.player.calls)
        turn = session.chat(f"Fail with {status}.", check=False)
        cause = "The category comes from the status_code of the exception or of its causes."
        expect(f"after a {status}", ending(turn), ["idle", "error", category], cause)
        expect(f"attempts at a {status}", len(lab.player.calls) - before, attempts)
    evidence(", ".join(f"{status} {name}" for status, (name, _) in CATEGORIES.items()))


def test_iterations(lab, stage, service, evidence):
    """The iteration limit holds.

    With `max_iters` 2, a model that keeps calling tools gets one closing call without them, and
    the reply ends as `exceed_max_iters`.
    """
    session = stage.session(service, {"chat_config": {"react_config": {"max_iters": 2}}})
    before = len(lab.player.calls)
    turn = session.chat("Keep checking the tasks.", check=False)
    expect("the ending", ending(turn), ["idle", "exceed_max_iters", None])
    expect("tool calls", len(blocks_of(turn.reply, "tool_result")), 2)
    choices = [call.body.get("tool_choice") for call in lab.player.calls[before:]]
    expect("each call's tool_choice", choices, [None, None, "none"])
    evidence("2 tool calls, a closing call, reply exceed_max_iters")


def test_compression(lab, stage, service, evidence):
    """A long context is summarised.

    Past the limit the model is asked for a summary, which then stands in for the old messages.
    The stored messages stay whole.
    """
    limits = {"trigger_ratio": 0.3, "reserve_ratio": 0.01}
    session = stage.session(service, {"chat_config": {"context_config": limits}})
    manifest = "Read this manifest. " + "One crate of tea. " * 9000
    session.chat("The code word is heron.")
    before = len(lab.player.calls)
    session.chat(manifest)
    calls = lab.player.calls[before:]
    asked = [call.prompt.tools == ("generate_structured_output",) for call in calls]
    expect("a call for a summary, then an ordinary one", asked, [True, False])
    sent = "\n".join(message.text for message in calls[-1].messages)
    held = {"summary": "They gave heron" in sent, "old message": "The code word is" in sent}
    expect("the ordinary request to hold", held, {"summary": True, "old message": False})
    questions = [len(text_of(message)) for message in session.messages()[::2]]
    expect("the stored questions' lengths", questions, [23, len(manifest)])
    evidence("a summary replaced the old context, 4 messages stayed whole")


def test_log(lab, stage, evidence):
    """A failure is logged.

    The assembly's own code logs something for a call that fails, beyond what it logs for one that
    works. The exception that reaches the agent is still the provider's.
    """
    player = lab.side_tape({"say": "Hello."}, {"error": 401})
    listen = FunctionReference("listening.py:keep_own_output", lab.folder)
    service = stage.service("log", tape_url=stage.serve(player), adapt=listen)
    log = service.work_folder / "own.log"

    def logged_by_turn(check):
        session, start = stage.session(service, player=player), len(log.read_text())
        session.chat("Hello.", check=check)
        return log.read_text()[start:]

    usual, logged = logged_by_turn(check=True), logged_by_turn(check=False)
    measures = (LINE_WITH_WORDS.findall, OF_FAILURE.findall)
    if not any(len(measure(logged)) > len(measure(usual)) for measure in measures):
        cause = "Catch the exception in on_model_call, log it, and raise it again."
        actual = "the same as for a call that works" if logged else "nothing"
        raise CheckFailed("a line in the log for the failed call", actual, cause)
    raised = [type(error).__name__ for error in service.errors[-1:]]
    cause = "After logging, a bare `raise` leaves the exception as it is."
    expect("the exception that ended the turn", raised, ["AuthenticationError"], cause)
    evidence("a 401 was logged, and raised as it was")
