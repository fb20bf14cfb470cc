"""YAML that `yaml_reader` reads back as the same data."""

import json
import math
import re
from typing import Any

import yaml

from agenarc._base.documents.yaml_reader import NUMBER


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    if re.search("[\x85\u2028\u2029]", text):  # line breaks to libyaml, unless escaped
        style = '"'
    elif "\n" in text:
        style = "|"
    else:
        style = "'" if NUMBER.fullmatch(text) else ""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def format_yaml(data: Any) -> str:
    """Writes YAML with its keys in order and no line folded, so that diffs stay small."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)


def fits_yaml(data: Any) -> bool:
    """Says whether JSON data survives writing. What does not has to be stored as JSON text."""
    if isinstance(data, dict):
        return all(key != "<<" and fits_yaml(key) and fits_yaml(v) for key, v in data.items())
    if isinstance(data, list):
        return all(map(fits_yaml, data))
    if isinstance(data, str):
        return not re.search("[\ud800-\udfff]", data)
    if isinstance(data, float) and not math.isfinite(data):
        return False
    return data is None or isinstance(data, bool) or bool(NUMBER.fullmatch(json.dumps(data)))
