"""Whatever is wrong with a file, the import either says so or writes cases and tapes that open."""

import json
import tempfile
from copy import deepcopy
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import AgenArcError
from agenarc.cases import import_cases, load_cases
from agenarc.tape import read_tape
from tests.importing import test_traces as traces
from tests.importing.test_transcripts import FORMS

SAMPLES = [
    *(form for form in FORMS.values() if not isinstance(form, bytes)),
    traces.otlp(*traces.pricing()),
    traces.otlp(*traces.pricing(traces.as_flat_keys)),
    traces.jaeger(*traces.pricing(traces.as_openinference)),
]
ODD = [None, True, -1, 1e400, 10**30, "", " ", "{{", "\ud83d", '{"a": NaN}', "[{}]", [], [[]], {}]


def places_in(data):
    keys = range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ()
    for key in keys:
        yield data, key
        yield from places_in(data[key])


@settings(max_examples=100)
@given(st.randoms(use_true_random=False))
def test_a_damaged_file_is_refused_or_gives_what_opens(random):
    data = json.loads(json.dumps(random.choice(SAMPLES)))
    for holder, key in random.sample(list(places_in(data)), random.randint(1, 2)):
        holder[key] = deepcopy(random.choice(ODD))
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "log.json")).write_text(json.dumps(data))
        try:
            imported = import_cases(file, scratch, target="a:b")
        except AgenArcError:
            assert list(file.parent.iterdir()) == [file]
            return
        assert all(read_tape(path).turns for path in file.parent.glob("*.tape.yaml"))
        if not any("Write it in" in lack for lack in imported.lacks):
            assert all(map(load_cases, imported.cases))
