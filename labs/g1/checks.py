"""Lab G1: a flow that builds a prompt, and outlasts a provider."""

import re
import secrets

from agenarc.lab.checks import expect


def ask(stage, question, context=None, customer="Ada"):
    return stage.run({"payload": question, "customer": customer}, context)


def providers(run):
    return [(call.request.dialect.name, call.prompt.model) for call in run.calls]


def test_answer(stage, evidence):
    """A question is answered.

    The `payload` reaches the model as the user's message, and the model's reply is the answer.
    """
    run = ask(stage, "When do you open?")
    answer = run.answer
    expect("the user's messages", [call.prompt.user for call in run.calls], ["When do you open?"])
    expect("the answer", answer, run.calls[0].reply.text, "The last Log gives the answer.")
    evidence("1 call, its reply is the answer")


def test_prompt(lab, stage, evidence):
    """Only the prompt is a template.

    The system prompt names the input's `customer`. Braces in the user's text stay as typed.
    """
    question = "What does {{customer}} mean?"
    customer = f"Ada {secrets.token_hex(3)}"  # so that no prompt can hold it already
    run = ask(stage, question, customer=customer)
    run.require_success()
    sent = run.calls[0].prompt
    cause = "Give the LLM_Task a system_prompt that holds {{customer}}."
    expect("the system prompt to name Ada", customer in sent.system, True, cause)
    if (file := lab.flow / "prompts" / "system.pt").is_file():
        pieces = map(str.strip, re.split(r"\{\{.*?\}\}", file.read_text("utf-8")))
        missing = [piece for piece in pieces if piece not in sent.system]
        cause = "Set system_prompt to agrc://prompts/system.pt."
        expect("what the system prompt lacks of prompts/system.pt", missing, [], cause)
    expect("the user's message", sent.user, question, "Values on edges are never expanded.")
    evidence("the prompt names Ada, the user's braces stayed text")


def test_history(stage, evidence):
    """The conversation goes on.

    A second run on the first one's context sends the first question and its answer again.
    """
    first = ask(stage, "My parcel is 4711.")
    said = ["My parcel is 4711.", first.answer, "Which parcel is mine?"]
    second = ask(stage, said[2], first.result.context)
    sent = [m.text for call in second.calls for m in call.messages if m.role != "system"]
    expect("the second request", sent, said, "Both Prompt_Builders need the same `history`.")
    evidence("the second request held the first turn")


def test_retry(stage, evidence):
    """A 429 is retried in place.

    After one 429 the same provider is asked again, and the run succeeds.
    """
    run = ask(stage, "Are you busy?")
    run.require_success()
    expect("the providers asked", providers(run), providers(run)[:1] * 2)
    evidence("429, then the same provider answered")


def test_fallback(stage, evidence):
    """A second provider takes over.

    After three 503s another provider gets the same prompt, and its reply is the answer.
    """
    run = ask(stage, "Is anyone there?")
    asked = providers(run)
    is_first = [provider == asked[0] for provider in asked]
    cause = "List two different providers in the LLM_Task's `providers`."
    expect("calls that went to the first provider", is_first, [True, True, True, False], cause)
    first, last = ([(m.role, m.text) for m in run.calls[n].messages] for n in (0, -1))
    expect("the second provider's prompt", last, first)
    expect("the answer", run.answer, run.calls[-1].reply.text)
    evidence("503 three times, then another provider answered")


def test_outage(stage, evidence):
    """An outage is loud.

    When every provider fails, the run ends as `failed` and its error gives the status.
    """
    result = ask(stage, "Is it all down?").result
    cause = "A flow that skips a failed model call ends with an empty answer."
    expect("the run's status", result.status, "failed", cause)
    expect("the error to name the 503", "503" in result.error, True, result.error)
    evidence("every provider 503, run failed")
