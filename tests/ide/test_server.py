"""Who may ask the server, and what it lets them reach."""

import json
from urllib.parse import urlsplit

import pytest

from agenarc.errors import FileError
from agenarc.protocol.archive import zip_files
from agenarc.runtime import check_flow
from tests.ide.driving import Refused, flow_in, scripted_bundle, snapshot
from tests.plugins.services import PLANTED, plant_secrets, ways_that_leaked
from tests.upstream import saying

pytestmark = pytest.mark.server

SHAPED_KEY = "sk-" + "A1" * 12


def test_only_its_own_page_with_the_token_is_answered(connect, example):
    bundle = example()
    client, before = connect(bundle), snapshot(bundle)
    address = urlsplit(client.url)
    assert address.hostname == "127.0.0.1"
    assert urlsplit(connect(bundle).url).path != address.path
    body = {"path": "new.txt", "text": "", "version": None}
    for prefix, headers in [
        (f"http://{address.netloc}/", {}),
        (f"http://{address.netloc}/{'x' * 32}/", {}),
        ("", {"host": f"rebound.invalid:{address.port}"}),
        ("", {"origin": "http://site.invalid"}),
        ("", {"origin": "null"}),
        ("", {"origin": "http://127.0.0.1"}),
        ("", {"origin": f"https://{address.netloc}"}),
    ]:
        assert client.http.post(f"{prefix}api/save", json=body, headers=headers).status_code == 403
        for route in ("index.html", "updates"):
            assert client.http.get(prefix + route, headers=headers).status_code == 403
    assert snapshot(bundle) == before
    page = client.http.get("", headers={"origin": f"http://{address.netloc}"})
    assert page.text == "the page"
    assert client.http.get("", headers={"sec-fetch-site": "cross-site"}).text == "the page"
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_file_routes_stay_inside_the_bundle(connect, example, tmp_path):
    bundle = example()
    (outside := tmp_path / "outside.txt").write_text("private")
    (bundle / "link.txt").symlink_to(outside)
    (bundle / "up").symlink_to(tmp_path)
    (bundle / ".env").write_text("private")
    (bundle / "env.txt").symlink_to(bundle / ".env")
    client, before = connect(bundle), snapshot(tmp_path)
    for path in ("../outside.txt", str(outside), "link.txt", "up/new", ".env", "env.txt", "", "\0"):
        for method, parameters in [
            ("read", {"path": path}),
            ("save", {"path": path, "text": "", "version": None}),
            ("delete", {"path": path}),
            ("rename", {"path": path, "to": "moved"}),
            ("rename", {"path": "flow.json", "to": path}),
            ("renaming_file", {"path": path, "to": "moved", "unsaved": {}}),
        ]:
            with pytest.raises(Refused, match=r"leaves the bundle|hidden files"):
                client(method, **parameters)
    with pytest.raises(Refused, match="leaves the bundle"):
        client("analyse", bundle="..", text="{}")
    with pytest.raises(Refused, match="not one of this bundle's cases"):
        client("start_tests", task="run", ids=[str(outside)])
    with pytest.raises(Refused, match="not one of this bundle's tapes"):
        client("choose", mode="tape", tape=str(outside))
    assert ".env" not in client("files")
    assert snapshot(tmp_path) == before


def test_files_are_made_renamed_and_deleted_without_losing_any(connect, example):
    bundle = example()
    (bundle / "alias.pt").symlink_to(bundle / "prompts/system.pt")
    (bundle / "picture.png").write_bytes(b"\x89PNG\xff")
    client = connect(bundle)
    version = client("save", path="scripts/a.py", text="1", version=None)
    (bundle / "scripts/a.py").write_text("2")
    for message, method, parameters in [
        ("changed on disk", "save", {"path": "scripts/a.py", "text": "3", "version": version}),
        ("exists already", "save", {"path": "scripts/a.py", "text": "3", "version": None}),
        ("exists already", "rename", {"path": "flow.json", "to": "scripts/a.py"}),
        ("is a folder", "save", {"path": "assets/", "text": "", "version": None}),
        ("flow.json is a file", "rename", {"path": "scripts/a.py", "to": "flow.json/b/a.py"}),
        ("not UTF-8", "read", {"path": "picture.png"}),
        ("too long", "read", {"path": "x" * 300}),
        ("text", "save", {"path": "b.txt"}),
    ]:
        with pytest.raises(Refused, match=message):
            client(method, **parameters)
    client("rename", path="scripts/a.py", to="lib/b.py")
    client("delete", path="alias.pt")
    assert (bundle / "lib/b.py").read_text() == "2"
    assert client("files")[3:] == ["lib/b.py", "prompts/system.pt"]


def test_a_zip_and_a_bare_flow_give_no_other_file(connect, example, tmp_path):
    flow = example() / "flow.json"
    (zipped := tmp_path / "zipped.agrc").write_bytes(zip_files({"flow.json": flow}))
    client = connect(zipped)
    with pytest.raises(Refused, match="read-only"):
        client("save", path="flow.json", **client("read", path="flow.json"))
    client = connect(flow)
    assert client("files") == ["flow.json"]
    with pytest.raises(Refused, match="a bare flow has no files"):
        client("read", path="manifest.json")


def test_a_folder_of_other_things_is_not_opened(connect, tmp_path):
    (tmp_path / "diary.txt").touch()
    with pytest.raises(FileError, match="not a bundle"):
        connect(tmp_path)
    client = connect(tmp_path / "new.agrc")
    blank = json.dumps({"version": "1.0.0", "nodes": [], "edges": []})
    (problem,) = client("analyse", bundle="", text=blank)["problems"]
    assert problem["message"] == "the flow has no nodes."
    assert not (tmp_path / "new.agrc").exists()


def test_an_unsaved_flow_has_the_problems_that_validate_finds_once_it_is_saved(connect, example):
    bundle = example("tool_loop")
    flow = flow_in(bundle)
    flow["nodes"][1]["type"] = "Prompt_Bilder"
    flow["nodes"][2]["config"]["temperature"] = "hot"
    flow["edges"][0]["sourcePort"] = "paylode"
    found = connect(bundle)("analyse", bundle="", text=json.dumps(flow))["problems"]
    assert check_flow(bundle) == []
    (bundle / "flow.json").write_text(json.dumps(flow))
    assert len(found) == 3
    assert found == [problem._asdict() | {"file": None} for problem in check_flow(bundle)]


def test_keys_never_reach_the_page_and_stay_in_their_files(connect, example, provider):
    bundle = example()
    prompt = bundle / "prompts/system.pt"
    prompt.write_text(f"Use {provider.key} or {SHAPED_KEY}.")
    pieces = ("It is ", provider.key[:9], provider.key[9:], " or sk-A1", SHAPED_KEY[5:])
    provider.answers(saying(*pieces))
    client = connect(bundle)
    opened = client("read", path="prompts/system.pt")
    client("save", path="prompts/system.pt", text=opened["text"] + "!", version=opened["version"])
    assert prompt.read_text() == f"Use {provider.key} or {SHAPED_KEY}.!"
    restarted, (version,) = connect(bundle), client("versions", paths=["prompts/system.pt"])
    with pytest.raises(Refused, match="no longer known"):
        restarted("save", path="prompts/system.pt", text="[hidden key 0123abcd]", version=version)
    restarted("save", path="prompts/system.pt", text=opened["text"], version=version)
    assert prompt.read_text() == f"Use {provider.key} or {SHAPED_KEY}."

    client("choose", mode="record")
    run = client.say("Which key?")
    assert run["answer"] == f"It is [REDACTED] or {SHAPED_KEY}"
    assert run["steps"][2]["streamed"] == "It is [REDACTED] or [REDACTED]"
    client("preview", template="{{chat}} {{env.AGENARC_LOCAL_API_KEY}}", samples={}, run=run["id"])
    client("save_case")
    written = [content.decode() for content in snapshot(bundle / "tests").values()]
    assert len(written) == 3
    for text in client.received + written:
        assert provider.key[:9] not in text
        assert "sk-A1" not in text.replace(run["answer"], "")


def test_a_secret_reaches_no_output_whichever_way_it_came(
    connect, tmp_path, home, monkeypatch, upstream
):
    bundle = plant_secrets(tmp_path, home, monkeypatch, upstream.url)
    message = " ".join(PLANTED.values())
    client = connect(bundle)
    client("choose", mode="record")
    run = client.say(message)
    assert run["answer"] == run["steps"][2]["streamed"] == "Re:" + " [REDACTED]" * 4
    assert upstream.requests[0].prompt.user == message
    client("preview", template="{{payload}}", samples={}, run=run["id"])
    assert client("save_case")["hasEffects"]
    client("choose", mode="tape", tape=client.session["tape"])
    assert client.say(message)["answer"] == run["answer"]

    (bundle / "notes.txt").write_text(message)
    (bundle / "flow.json").write_text("{")
    later = connect(bundle)
    assert len(later("runs")) == 2
    assert later("read", path="notes.txt")["text"].count("[hidden key") == 4
    assert ways_that_leaked(client.received + later.received, home, bundle / "tests") == []


def test_secrets_that_manifests_declare_are_hidden_from_the_start(connect, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "plain-shop-secret")
    plugin = {"loader": "external", "config": {"env": {"SHOP_API_KEY": "plain-plugin-secret"}}}
    files = {
        "notes.txt": "plain-shop-secret",
        "manifest.json": json.dumps({"permissions": {"allowed_env": ["SHOP_KEY"]}}),
        "plugins/unfinished/agenarc.json": json.dumps(plugin),
        "plugins/broken/agenarc.json": "{",
    }
    client = connect(scripted_bundle(tmp_path, "input"))
    for name, text in files.items():
        client("save", path=name, text=text, version=None)
    for name, text in files.items():
        client("save", path=name, **client("read", path=name))
        assert (tmp_path / name).read_text() == text
    assert "-secret" not in "".join(client.received)


def test_values_that_json_lacks_or_that_are_huge_are_still_shown(connect, tmp_path):
    script = "{'set': {1}, 'nan': float('nan'), 'long': 'x' * 50000, 'many': list(range(999))}"
    run = connect(scripted_bundle(tmp_path, script)).say("{}")
    result = run["steps"][1]["outputs"]["result"]
    assert (result["set"], result["nan"], result["many"][-1]) == ([1], "nan", "… 799 more")
    assert result["long"].endswith("(30,000 more characters)")
