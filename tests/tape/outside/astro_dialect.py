"""A made-up protocol: the model and streaming are in the URL, and streams are binary."""

import json
import struct
import zlib

from agenarc.tape import Dialect, Framing, Message, ProviderRequest, Reply, ToolCall, Usage


class Packets(Framing):
    """Each event follows its length and its checksum."""

    content_type = "application/x-astro-packets"

    def split(self, stream):
        frames = []
        while stream:
            end = 8 + int.from_bytes(stream[:4])
            frames.append(stream[:end])
            stream = stream[end:]
        return frames

    def unframe(self, frame):
        return json.loads(frame[8:]) if len(frame) == 8 + int.from_bytes(frame[:4]) else None

    def frame(self, event):
        data = json.dumps(event).encode()
        return struct.pack(">II", len(data), zlib.crc32(data)) + data


class Astro(Dialect):
    path_end = (":ask", ":askStream")
    history_key = "dialogue"
    system_key = "rules"
    framing = Packets()
    delta_keys = frozenset({"words"})
    address_variable = "ASTRO_URL"
    key_variables = ("ASTRO_PASS",)

    def model_of(self, request):
        return request.url.rpartition("/")[2].partition(":")[0]

    def wants_stream(self, request):
        return request.url.endswith(":askStream")

    def tools_of(self, request):
        return [(name, frozenset(args)) for name, args in request.body.get("skills", {}).items()]

    def read_item(self, item, place):
        if "resultOf" in item:
            return [Message("tool", item["words"], call_id=item["resultOf"])]
        role = "assistant" if item["who"] == "model" else "user"
        return [Message(role, item["words"], self.read_reply(item).calls)]

    def read_reply(self, body):
        calls = tuple(ToolCall(u["skill"], u["skill"], u["with"]) for u in body.get("uses", []))
        usage = Usage(*body.get("cost", []))
        return Reply((body["words"],), calls=calls, usage=usage, finish=body.get("end"))

    def write_reply(self, reply, request):
        uses = [{"skill": call.name, "with": call.arguments} for call in reply.calls]
        cost = [reply.usage.input, reply.usage.output]
        return {"words": reply.text, "uses": uses, "cost": cost, "end": reply.finish}

    def write_error(self, status, message):
        return {"trouble": message}

    def write_request(self, prompt):
        body = {"rules": prompt.system, "dialogue": [{"who": "user", "words": prompt.user}]}
        return ProviderRequest(f"/models/{prompt.model}:ask", body, {})

    def authorise(self, headers, key):
        headers["x-astro-auth"] = key
