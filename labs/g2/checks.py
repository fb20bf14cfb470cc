"""Lab G2: a flow that branches, gathers, loops and calls another flow."""

from agenarc.engine.events import ModelCalled
from agenarc.lab.checks import expect

DESKS = ("billing", "shipping", "front")


def desks_asked(run):
    return [desk for call in run.calls for desk in DESKS if desk in call.prompt.system]


def shortenings(run):
    return [call for call in run.calls if "Shorten" in call.prompt.system]


def aside(lab, stage, question, first_reply="Yes."):
    """A run in other words than the tape's, which a flow that only knows those gets wrong."""
    player = lab.side_tape({"say": first_reply}, {"say": "Short.", "times": "any"})
    return stage.run({"payload": question}, player=player)


def test_route(lab, stage, evidence):
    """A router picks one branch.

    A question about a refund reaches the billing desk, and no other desk is asked.
    """
    run = stage.run({"payload": "I want a refund."})
    answer = run.answer
    expect("the desks asked", desks_asked(run), ["billing"])
    expect("the answer", answer, run.calls[0].reply.text)
    for word, desk in (("refund", "billing"), ("parcel", "shipping")):
        asked = desks_asked(aside(lab, stage, f"One {word} please"))
        expect(f"the desks asked about a {word}", asked, [desk], f'Test for the word "{word}".')
    evidence("refund -> billing alone")


def test_default(lab, stage, evidence):
    """The default takes the rest.

    A question that meets no condition reaches the front desk.
    """
    run = stage.run({"payload": "Good morning."})
    expect("the desks asked", desks_asked(run), ["front"], "The Router needs a `default`.")
    expect("the answer", run.answer, run.calls[0].reply.text)
    expect("the desks asked", desks_asked(aside(lab, stage, "Hi")), ["front"], "Use `default`.")
    evidence("no condition -> front")


def test_join(stage, evidence):
    """A join gathers branches.

    A question about a refund and a parcel reaches both desks. The answer has billing's reply, then
    shipping's.
    """
    run = stage.run({"payload": "The parcel is lost, so I want a refund."})
    answer = run.answer
    expect("the desks asked", desks_asked(run), ["billing", "shipping"])
    both = " ".join(call.reply.text for call in run.calls)
    expect("the answer", answer, both, "The Join's `concat` strategy keeps every branch's value.")
    evidence("billing and shipping, joined in file order")


def test_subgraph(stage, evidence):
    """A desk is a SubGraph.

    The desk's model call is made inside a child flow, which is told its `desk` and sees nothing
    else of the parent's context.
    """
    run = stage.run({"payload": "Where is my parcel?", "note": "private"})
    depths = [len(event.scope) for event in run.events if isinstance(event, ModelCalled)]
    expect("the SubGraphs around each call", depths, [1])
    cause = "A child's context holds only the node's inputs, and the constants in its `inputs`."
    expect("the desks asked", desks_asked(run), ["shipping"], cause)
    expect(
        "the parent's value in the prompt", "private" in run.calls[0].prompt.system, False, cause
    )
    evidence("the call was made in a child, on a context of its own")


def test_loop(lab, stage, evidence):
    """A loop runs until it is done.

    An answer of over 60 characters is shortened again and again, each time from the latest text.
    """
    run = stage.run({"payload": "Tell me your history."})
    answer, texts = run.answer, [call.reply.text for call in run.calls]
    expect("the number of laps", len(shortenings(run)), 2)
    expect("the texts to shorten", [call.prompt.user for call in shortenings(run)], texts[:2])
    expect("the answer", answer, texts[-1])
    fitting = "Short words " * 4 + "fill a line."
    laps = {len(t): len(shortenings(aside(lab, stage, "Hi", t))) for t in (fitting, f"{fitting}.")}
    cause = "Measure the text: 60 characters fit, and 61 do not."
    expect("the laps for a text of each length", laps, {60: 0, 61: 1}, cause)
    evidence("2 laps, then the short text")


def test_limit(stage, evidence):
    """A loop has a limit.

    If the text never gets short, the run fails after `max_iterations` 3, and not after 100.
    """
    run = stage.run({"payload": "Recite your terms."})
    expect("the run's status", run.result.status, "failed")
    cause = "Set max_iterations on the loop's Router: each lap is a paid call."
    expect("the number of laps", len(shortenings(run)), 3, cause)
    evidence("3 laps, then run failed")
