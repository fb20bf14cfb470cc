"""An airline's agent on the openai SDK, and the benchmark's rule for grading a run of it."""

import json
from typing import TYPE_CHECKING, Any

from airline_data import Database, Tables
from airline_tools import SCHEMAS, use
from openai import OpenAI

if TYPE_CHECKING:
    from agenarc.cases import Run

MOST_MODEL_CALLS = 30


class Agent:
    """One conversation with a customer, on a database of its own."""

    def __init__(self, policy: str, client: OpenAI | None = None) -> None:
        self._client, self._db = client or OpenAI(), Database()
        self._history: list[Any] = [{"role": "system", "content": policy}]
        self._calls_left = MOST_MODEL_CALLS

    def reply(self, text: str) -> str | None:
        """Answers the customer, or gives None once a person has taken over."""
        self._history.append({"role": "user", "content": text})
        while self._calls_left:
            self._calls_left -= 1
            answer = self._client.chat.completions.create(
                model="gpt-4o", messages=self._history, tools=SCHEMAS, temperature=0
            )
            said = answer.choices[0].message
            self._history.append(said.to_dict())
            if not said.tool_calls:
                return said.content
            for call in said.tool_calls:
                result = use(self._db, call.function.name, call.function.arguments)
                self._history.append({"role": "tool", "tool_call_id": call.id, "content": result})
                if call.function.name == "transfer_to_human_agents":
                    return None
        raise RuntimeError(f"The conversation is not over after {MOST_MODEL_CALLS} model calls.")

    def changes(self) -> Tables:
        """Gives the records that the conversation has added or changed."""
        return self._db.changes()


def database_is_right(run: "Run") -> None:
    """The database is what the task's own actions make of it."""
    from agenarc.cases import assert_same

    right = Database()
    for action in run.row["actions"]:
        use(right, action["name"], json.dumps(action["kwargs"]))
    changed = run.state, right.changes()
    assert_same(Database(run.state).part(changed), right.part(changed))


def outputs_are_said(run: "Run") -> None:
    """Each of the task's outputs is in a reply, whatever its capitals and commas."""
    replies = [reply.lower().replace(",", "") for reply in run.replies]
    unsaid = [o for o in run.row["outputs"] if not any(o.lower() in reply for reply in replies)]
    assert not unsaid, f"no reply says {', '.join(unsaid)}"
