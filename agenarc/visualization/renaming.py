"""Finds all that names a node, a Router's branch or a file, and what each would become.

Nothing is written here. The page shows the changes, and makes them as one step that can be undone.
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agenarc._base.paths import CASE_SUFFIXES, TAPE_SUFFIX
from agenarc._base.text import shorten
from agenarc._base.values import json_or_none
from agenarc.errors import AgenArcError
from agenarc.protocol import FLOW_FILE, MANIFEST_FILE
from agenarc.vfs import SCHEME
from agenarc.visualization.case_text import WrittenText, as_yaml, texts_in, with_texts
from agenarc.visualization.trace import Data

Texts = Mapping[str, str]
"""The text of each of the bundle's files, as the page shows it."""

_NAME = re.compile(r"\w[\w-]*")
_BEFORE, _AFTER = r"(?<![\w-])", r"(?![\w-])"
_JSON_TEXT = re.compile(r'(?:"(?P<key>\w+)"\s*:\s*)?(?P<text>"(?:[^"\\]|\\.)*")')
_TEMPLATE_KEY = re.compile(
    r"\{%\s*raw\s*%\}.*?\{%\s*endraw\s*%\}"
    r"|(?P<opening>\{\{\s*|\{%\s*(?:if|for\s+\w+\s+in)\s+)(?P<key>\w[\w/@$.-]*)",
    re.DOTALL,
)
_KEY_IN_A_SCRIPT = re.compile(r"""(?<=["'])\w[\w.-]*(?=["'])""")
# The page changes these itself, or they are for people.
_NOT_REFERENCES = {
    *("id", "type", "label", "description", "name", "output"),
    *("source", "target", "sourcePort", "targetPort", "fallbackNode", "errorNode"),
}
_IMMUTABLE_NODES = re.compile(r'"immutable_(?:nodes|anchors)"\s*:\s*\[[^\]]*')
_PATHS_OF_A_CASE = re.compile(r"(?:variants/[^/]+/)?(?:tape|rows|target/flow)")
_NAMED_HISTORY = re.compile(r'"history"\s*:\s*"[^"]*\{\{')
_KEPT_BY_ID = (
    "What this SubGraph keeps between turns lies under its id. "
    "Conversations that have begun, under `agenarc serve` too, go on without it."
)
_MOST_LISTED = 50
_LONGEST_LINE = 160


class _NewName:
    """The new id of a node, or with a `port` the new name of that branch of it."""

    def __init__(self, flow: Any, node: str, port: str | None, new: str) -> None:
        self._node, self._port, self._new = node, port, new
        name = re.escape(node)
        if port:
            self._in_keys = rf"({_BEFORE}{name}\.(?:outputs\.)?){re.escape(port)}{_AFTER}"
            call = rf"""(get_node_output\(\s*["']{name}["']\s*,\s*["'])"""
            self._in_calls = rf"""{call}{re.escape(port)}(?=["'])"""
            return
        # A Join names each of its inputs SOURCE.PORT.
        ports = "|".join(map(re.escape, _ports_into_joins(flow, node))) or "(?!)"
        starts = r"(?:context\.)?(?:nodes\.|retry_)"
        self._in_keys = rf"(^{starts}|{_BEFORE}(?={name}\.(?:{ports}){_AFTER})){name}(?=\.|$)"
        self._in_calls = rf"""(get_node_outputs?\(\s*["']){name}(?=["'])"""

    def in_key(self, key: str) -> str:
        return re.sub(self._in_keys, self._after_group, key)

    def in_template(self, text: str) -> str:
        def changed(found: re.Match[str]) -> str:
            return found["opening"] + self.in_key(found["key"]) if found["key"] else found[0]

        return _TEMPLATE_KEY.sub(changed, text)

    def in_script(self, text: str) -> str:
        text = re.sub(self._in_calls, self._after_group, text)
        return _KEY_IN_A_SCRIPT.sub(lambda found: self.in_key(found[0]), text)

    def in_flow(self, source: str) -> str:
        rules = {"script": self.in_script, "ref": self.in_key}
        return _in_json(source, lambda key, text: rules.get(key, self.in_template)(text))

    def in_manifest(self, source: str) -> str:
        def changed(found: re.Match[str]) -> str:
            return _in_json(found[0], lambda _, text: self._new if text == self._node else text)

        return source if self._port else _IMMUTABLE_NODES.sub(changed, source)

    def in_case(self, source: str) -> str:
        return with_texts(source, {text: self._in_case(text) for text in texts_in(source)})

    def _in_case(self, text: WrittenText) -> str:
        place, value = text.place, text.value
        starts = (at + 1 for at, part in enumerate(place) if part in ("expect", "until"))
        check, *inside = place[next(starts, len(place)) :] or ("",)
        if check in ("state", "outputs", "json") and text.is_key:
            value = self.in_key(value)
        is_output = check == "outputs" and text.is_key and inside
        if self._port:
            return self._new if is_output and inside == [self._node, self._port] else value
        if not text.is_key and check == "path":
            return self._new if value == self._node else value
        if is_output and len(inside) == 1:
            return re.sub(rf"^(){re.escape(self._node)}(?=[.\[]|$)", self._after_group, value)
        is_asker = check == "approvals" and not text.is_key and inside[-1:] == ["node"]
        is_asker |= not text.is_key and place[:1] == ("steps",) and place[2:] == ("node",)
        if is_asker or (check == "memory" and text.is_key and "/" in value):
            return re.sub(rf"^(){re.escape(self._node)}(?=[/\[]|$)", self._after_group, value)
        return value

    def _after_group(self, found: re.Match[str]) -> str:
        return found[1] + self._new


def rename_in_flow(texts: Texts, flow_file: str, node: str, port: str | None, new: str) -> Data:
    """Changes what refers to a node or to its branch. The flow's own ids and edges are left."""
    if not _NAME.fullmatch(new):
        problem = "a template or a condition could not name it"
        raise AgenArcError(f"'{new}' will not do: {problem}. Use letters, digits, _ and -.")
    flow = json_or_none(texts.get(flow_file, ""))
    name = _NewName(flow, node, port, new)
    home = _bundle_of(flow_file, texts)
    own = {path for path in texts if _bundle_of(path, texts) == home}
    changed = dict(texts)
    for path, text in texts.items():
        if path == flow_file:
            changed[path] = name.in_flow(text)
        elif path.endswith(CASE_SUFFIXES):
            changed[path] = name.in_case(text) if _is_case_of(path, text, flow_file) else text
        elif path not in own or path.endswith(TAPE_SUFFIX) or _is_a_flow(text):
            continue
        elif path == home + MANIFEST_FILE:
            changed[path] = name.in_manifest(text)
        else:
            changed[path] = (name.in_script if path.endswith(".py") else name.in_template)(text)

    word = re.escape(port or node)
    dotted = rf"{_BEFORE}{re.escape(node)}\.{word}" if port else rf"nodes\.{word}|{word}\.\w+"
    dotted = rf"{_BEFORE}(?:{dotted}){_AFTER}(?<!\.py)(?<!\.pt)"
    quoted = rf"""{dotted}|["']{word}\\?["']|/{word}\\?["']|{word}\[\d"""
    loses_context = not port and _keeps_context(flow, node, home, texts)
    left: list[Data] = [{"path": flow_file, "line": None, "text": _KEPT_BY_ID}] * loses_context
    for path, text in changed.items():
        if path == flow_file:
            left += _mentions(path, _settings_in(text), quoted)
        elif path.endswith(CASE_SUFFIXES):
            left += _mentions(path, text, rf"{dotted}|(?:[\[{{,/]|^\s*-?)\s*{word}\s*[\]}},:/]")
        elif path.endswith(".py") and path in own:
            left += _mentions(path, text, quoted)
        elif path in own or home.startswith(_bundle_of(path, texts)):
            left += _mentions(path, text, dotted)
    return _outcome(texts, changed, left)


def rename_file(texts: Texts, old: str, new: str) -> Data:
    """Changes what refers to a file. The changes are under the files' present names."""
    home, changed = _bundle_of(old, texts), dict(texts)
    was, now = old.removeprefix(home), new.removeprefix(home)
    address = re.compile(rf"{SCHEME}(?:\./)?{re.escape(was)}(?![\w/-]|\.\w)")
    stays = _bundle_of(new, texts) == home
    for path, text in texts.items():
        if path.endswith(CASE_SUFFIXES):
            changed[path] = _case_after_move(path, text, texts, old, new)
        elif not stays or _bundle_of(path, texts) != home or path.endswith(TAPE_SUFFIX):
            continue
        elif path.endswith(".json"):
            is_path = path == home + MANIFEST_FILE

            def moved(key: str, value: str, is_path: bool = is_path) -> str:
                if value == was and (is_path or key == "bundle"):
                    return now
                return address.sub(lambda _: SCHEME + now, value)

            changed[path] = _in_json(text, moved)
        else:
            changed[path] = address.sub(lambda _: SCHEME + now, text)

    base = posixpath.basename(old)
    mention = rf"{_BEFORE}{re.escape(base)}{_AFTER}"
    if base.endswith(".py"):
        module = re.escape(base.removesuffix(".py"))
        mention += rf"|\b(?:import|from)\s+[\w.]*\b{module}\b|\b{module}:\w"
    left: list[Data] = []
    for path, text in changed.items():
        # A file that keeps its last name is still mentioned by the new address.
        left += _mentions(path, text.replace(now, "") if base in now else text, mention)
    return _outcome(texts, changed, left)


def _case_after_move(path: str, source: str, texts: Texts, old: str, new: str) -> str:
    """Keeps a case's paths pointing at the same files, whether one of them moves or it does."""
    path_then = new if path == old else path
    folder, folder_then = posixpath.dirname(path), posixpath.dirname(path_then)

    def followed(written: str) -> str:
        target = posixpath.normpath(posixpath.join(folder, written))
        if posixpath.isabs(written) or (target != old and folder == folder_then):
            return written
        # Both get the same made-up root, since a path may lead out of the bundle.
        root = "/_" * (target.count("..") + 1)
        return posixpath.relpath(
            f"{root}/{new if target == old else target}", f"{root}/{folder_then}"
        )

    found = texts_in(source)
    paths = (t for t in found if _PATHS_OF_A_CASE.fullmatch("/".join(map(str, t.place))))
    source = with_texts(source, {t: followed(t.value) for t in paths if not t.is_key})
    usual = _usual_tape(path)
    has_tape = any(
        name.startswith(usual.removesuffix(TAPE_SUFFIX) + ".") for name in {*texts} - {path}
    )
    if not has_tape or not found or any(text.place == ("tape",) for text in found):
        return source
    tape = followed(posixpath.basename(usual))
    first = next((t for t in texts_in(source) if t.place == ("target",) and t.is_key), None)
    if tape == posixpath.basename(_usual_tape(path_then)) or first is None:
        return source
    gap = "\n" if source[: first.start].endswith("\n") or not first.start else ", "
    return f"{source[: first.start]}tape: {as_yaml(tape)}{gap}{source[first.start :]}"


def _usual_tape(case: str) -> str:
    return case.rpartition(".case.")[0] + TAPE_SUFFIX


def _is_case_of(path: str, source: str, flow_file: str) -> bool:
    named = (t.value for t in texts_in(source) if t.place == ("target", "flow") and not t.is_key)
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), next(named, "/")))
    return target in (flow_file, posixpath.dirname(flow_file) or ".")


def _bundle_of(path: str, texts: Texts) -> str:
    """Gives the folder of the innermost bundle around a file, with its last slash."""
    folder = posixpath.dirname(path)
    while folder and not any(f"{folder}/{name}" in texts for name in (FLOW_FILE, MANIFEST_FILE)):
        folder = posixpath.dirname(folder)
    return folder and f"{folder}/"


def _is_a_flow(text: str) -> bool:
    data = json_or_none(text)
    return isinstance(data, dict) and "nodes" in data and "edges" in data


def _parts(flow: Any, key: str) -> list[Data]:
    listed = flow.get(key) if isinstance(flow, dict) else None
    return [part for part in listed if isinstance(part, dict)] if isinstance(listed, list) else []


def _ports_into_joins(flow: Any, node: str) -> set[str]:
    joins = [part.get("id") for part in _parts(flow, "nodes") if part.get("type") == "Join"]
    edges = (e for e in _parts(flow, "edges") if e.get("source") == node)
    return {str(e["sourcePort"]) for e in edges if e.get("target") in joins and e.get("sourcePort")}


def _keeps_context(flow: Any, node: str, home: str, texts: Texts) -> bool:
    """Whether a node is a SubGraph that may carry something over to its next run."""
    found = next((part for part in _parts(flow, "nodes") if part.get("id") == node), {})
    if found.get("type") != "SubGraph" or not isinstance(config := found.get("config"), dict):
        return False
    if (keeps := config.get("keep_context")) is not None:
        return bool(keeps)
    child = config.get("bundle")
    starts = tuple(posixpath.normpath(f"{home}{folder}{child}") for folder in ("", "sub/"))
    inside = [text for path, text in texts.items() if path.startswith(starts)]
    return not inside or any(map(_NAMED_HISTORY.search, inside))


def _in_json(source: str, change: Callable[[str, str], str]) -> str:
    """Passes each string through `change`, with its key, and rewrites only those that differ."""

    def changed(found: re.Match[str]) -> str:
        key, old = found["key"] or "", json_or_none(found["text"])
        if old is None or key in _NOT_REFERENCES or (new := change(key, old)) == old:
            return found[0]
        return found[0].removesuffix(found["text"]) + json.dumps(new, ensure_ascii=False)

    return _JSON_TEXT.sub(changed, source)


def _settings_in(flow: str) -> str:
    """Blanks the ids, edges and labels of a flow, and keeps its lines."""

    def kept(found: re.Match[str]) -> str:
        key = found["key"]
        is_setting = key and key not in _NOT_REFERENCES and key != "default"
        return found[0] if is_setting or "{{" in found[0] else "\n" * found[0].count("\n")

    return _JSON_TEXT.sub(kept, flow)


def _mentions(path: str, text: str, pattern: str) -> Iterator[Data]:
    search = re.compile(pattern).search
    for number, line in enumerate(text.split("\n"), 1):
        if found := search(line):
            start = max(found.start() - _LONGEST_LINE // 2, 0)
            yield {
                "path": path,
                "line": number,
                "text": shorten(line[start:].strip(), _LONGEST_LINE),
            }


def _outcome(before: Texts, after: Texts, left: list[Data]) -> Data:
    changes = [
        {"path": path, "before": before[path], "after": text}
        for path, text in after.items()
        if text != before[path]
    ]
    return {"changes": changes, "left": left[:_MOST_LISTED], "moreLeft": len(left[_MOST_LISTED:])}
