"""The least that a dialect can say. This one streams NDJSON."""

from agenarc.tape import Dialect, JsonLines, Message, Reply


class Lines(Dialect):
    path_end = "/api/talk"
    history_key = "messages"
    framing = JsonLines()

    def read_item(self, item, place):
        return [Message(item["role"], item["content"])]

    def read_reply(self, body):
        return Reply((body["response"],), finish="stop" if body["done"] else None)

    def write_reply(self, reply, request):
        return {"response": reply.text, "done": reply.finish is not None}
