"""Nothing of one session reaches another, and a session keeps all that is its own."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc.protocol.schema import Manifest
from agenarc.runtime import check_flow, session_of
from tests.engine.drawing import START, log, node

PER_USER = "{{nodes.start.user_id}}"


def key_of(event, **manifest):
    bundle = SimpleNamespace(manifest=Manifest.model_validate(manifest))
    return session_of(SimpleNamespace(bundle=bundle), event)


def chat(history=PER_USER):
    """Answers with all that its history holds."""
    ask = node("ask", "Prompt_Builder", history=history)
    return [START, ask, log("out")], "start.message > ask.user, ask.messages > out.data"


def said(result):
    assert result, result.error
    return [message["content"] for message in result.answer]


@pytest.mark.parametrize(
    ("event", "chosen", "key"),
    [
        ({"user_id": "ann", "group_id": 7}, None, "group_id=7"),
        ({"user_id": "ann", "group_id": 0}, None, "user_id=ann"),
        ({"user_id": "ann", "group_id": "0"}, None, "user_id=ann"),
        ({"user_id": 0}, None, "user_id=0"),
        ({"user_id": "41"}, None, 'user_id="41"'),
        ({"user_id": "", "message": "hi"}, None, ""),
        ({"payload": {"user_id": "ann"}}, None, "user_id=ann"),
        ({"user_id": "ann", "payload": {"group_id": 7}}, None, "user_id=ann"),
        ({"user_id": "ann"}, "shared", ""),
        ({"user_id": "ann", "payload": {"chat": {"id": 5}}}, "chat.id", "chat.id=5"),
        ({"user_id": "ann"}, "thread", "user_id=ann"),
        ({"user_id": "ann", "group_id": 7}, ["group_id", "user_id"], "group_id=7,user_id=ann"),
        ({"user_id": "ann", "shop": 1}, ["shop", "thread"], "shop=1,user_id=ann"),
    ],
)
def test_an_events_session(event, chosen, key):
    assert key_of(event, session=chosen) == key


ids = st.sampled_from([1, "1", 1.0, True, "true", "a", '"a"', "a,user_id=a", [1], (1,), b"a"])
named = st.dictionaries(st.sampled_from(["shop", "user_id"]), ids, min_size=1)


@given(named, named)
def test_keys_of_other_fields_or_types_never_collide(one, other):
    first, second = (key_of(event, session=["shop", "user_id"]) for event in (one, other))
    assert (first == second) == (repr(sorted(one.items())) == repr(sorted(other.items())))


def test_a_manifests_session_is_a_field_and_no_template(bundle):
    (problem, *_) = check_flow(bundle([START], manifest={"session": "{{user_id}}"}))
    assert (problem.severity, "session" in problem.message) == ("error", True)


@pytest.mark.parametrize(("session", "expected"), [(None, ["b"]), ("shared", ["a", "b"])])
def test_users_share_a_context_only_if_the_manifest_says_so(bundle, talk_to, session, expected):
    talk = talk_to(bundle(*chat("chat"), manifest={"session": session}))
    talk.event(user_id="ann", message="a")
    assert said(talk.event(user_id="bob", message="b")) == expected
    talk.restart()
    assert said(talk.event(user_id="ann", message="c")) == (
        ["a", "b", "c"] if session else ["a", "c"]
    )


def test_a_nodes_outputs_end_with_their_run(bundle, talk_to):
    nodes = [log("out", defaults={"message": "[{{nodes.start.message}}]"}), START]
    talk = talk_to(bundle(nodes))
    assert [talk.send(text).answer for text in "ab"] == ["[]", "[]"]


@pytest.mark.parametrize("user", ["source", "payload", "is_admin", "_session_first_run"])
def test_a_history_never_meets_another_key(bundle, talk_to, user):
    talk = talk_to(bundle(*chat(), manifest={"session": "shared"}))
    for text in "ab":
        result = talk.event(user_id=user, message=text, source="webhook")
    assert said(result) == ["a", "b"]
    assert not isinstance(result.context.get(user), list)


@pytest.mark.parametrize("history", [PER_USER, f"chat_{PER_USER}"])
def test_events_that_name_no_user_share_no_users_history(bundle, talk_to, history):
    talk = talk_to(bundle(*chat(history)))
    assert [said(talk.event(message=text)) for text in "ab"] == [["a"], ["b"]]
    assert list(talk.conversation.context.values) == ["_session_first_run"]
    assert [said(talk.send(text)) for text in "cd"] == [["c"], ["c", "d"]]


@pytest.mark.parametrize("transactional", [False, True])
@pytest.mark.parametrize(("scope", "bobs"), [("session", None), ("bundle", "a")])
def test_memory_is_a_sessions_own_unless_it_is_shared(bundle, talk_to, transactional, scope, bobs):
    key = {"defaults": {"key": "note"}, "scope": scope}
    write = node("write", "Memory_I/O", mode="write", transactional=transactional, **key)
    write["inputs"].append({"name": "value", "type": "any"})
    nodes = [START, node("read", "Memory_I/O", mode="read", **key), write]
    talk = talk_to(bundle(nodes, "start.message > write.value"))
    turns = [("ann", "a"), ("bob", "b"), ("ann", "c")]
    read = [talk.event(user_id=user, message=text).outputs["read"]["value"] for user, text in turns]
    assert read == [None, bobs, "b" if bobs else "a"]


@pytest.mark.parametrize(
    ("history", "keeps", "expected"),
    [
        (PER_USER, None, ["a", "c"]),
        (PER_USER, False, ["c"]),
        ("chat", None, ["c"]),
        ("chat", True, ["a", "c"]),
    ],
)
def test_a_subgraph_keeps_its_context_for_each_session(bundle, talk_to, history, keeps, expected):
    bundle(*chat(history), name="p/sub/c.agrc")
    nodes = [START, node("sub", "SubGraph", bundle="c.agrc", keep_context=keeps), log("out")]
    talk = talk_to(bundle(nodes, "start.payload > sub.payload, sub.data > out.data", name="p"))
    talk.event(user_id="ann", message="a")
    assert said(talk.event(user_id="bob", message="b")) == ["b"]
    talk.restart()
    result = talk.event(user_id="ann", message="c")
    assert said(result) == expected
    assert talk.plan.steps[1].traits.overlaps
    assert "payload" not in result.context.get("_kept.sub", {})


def test_a_message_after_a_failed_call_reaches_the_model(bundle, talk_to):
    talk = talk_to(bundle(*chat("chat")))
    assert [said(talk.send(text)) for text in "aab"][-1] == ["a", "a", "b"]


def test_calls_that_a_broken_turn_left_open_are_answered_before_the_next_message(bundle, run):
    calls = [{"id": number, "name": "look", "arguments": {}} for number in "12"]
    turns = [{"tool_calls": calls}, {"tool_results": [{"id": "1", "content": "x"}]}, {"user": "?"}]
    nodes = [node(f"n{n}", "Prompt_Builder", history="h", defaults=t) for n, t in enumerate(turns)]
    messages = run(bundle(nodes)).outputs["n2"]["messages"]
    assert [m.get("tool_call_id", m["role"]) for m in messages] == ["assistant", "1", "2", "user"]
