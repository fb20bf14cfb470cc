"""The made-up provider's client, on the toy library, and an agent that uses it."""

import json
import struct
import zlib

import toyhttp


class AstroError(Exception):
    pass


def ask(url, *dialogue, model="star-1", stream=False, **settings):
    """Gives the reply's words and the skills that it uses."""
    items = [{"who": "user", "words": d} if isinstance(d, str) else d for d in dialogue]
    body = json.dumps({"dialogue": items, **settings}).encode()
    action = "askStream" if stream else "ask"
    status, _, chunks = toyhttp.post(f"{url}/models/{model}:{action}", body, {})
    content = b"".join(chunks)
    if status != 200:
        raise AstroError(status, json.loads(content)["trouble"])
    events = list(_packets(content)) if stream else [json.loads(content)]
    return "".join(e["words"] for e in events), [use for e in events for use in e["uses"]]


def _packets(content):
    while content:
        size, checksum = struct.unpack(">II", content[:8])
        data, content = content[8 : 8 + size], content[8 + size :]
        assert zlib.crc32(data) == checksum
        yield json.loads(data)


def agent(text):
    dialogue = [text]
    while True:
        words, uses = ask("http://astro.invalid", *dialogue, skills={"refund": ["order"]})
        if not uses:
            return words
        dialogue.append({"who": "model", "words": words, "uses": uses})
        dialogue += [{"resultOf": use["skill"], "words": "done"} for use in uses]
