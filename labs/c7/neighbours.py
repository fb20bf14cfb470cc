"""Two users of one service. One leaves notes in its workspace, and the other looks for them."""

import secrets
import shlex

from agenarc.service import Service

# Each folder that a backend may have mounted, as a tool sees it.
MOUNTS = ". /tmp /tmp/.agentscope-cache /"


class AsUser:
    """A service, as another user reaches it."""

    def __init__(self, service, user):
        self._service, self._headers = service, {"X-User-ID": user}

    def __getattr__(self, name):
        return getattr(self._service, name)

    def request(self, method, path, **options):
        return self._service.request(method, path, **options | {"headers": self._headers})

    def stream(self, method, path, **options):
        return self._service.stream(method, path, **options | {"headers": self._headers})

    call = Service.call


class Visits:
    """Runs commands as the tool calls of new sessions, in one service."""

    def __init__(self, lab, stage):
        self._lab, self._stage, self._token = lab, stage, secrets.token_hex(8)
        self._player = lab.side_tape(
            {"when": {"tool_result": ""}, "say": "Done.", "times": "any"},
            *(
                {"when": {"user": step}, "call": [{"name": "Bash", "args": {"command": step}}]}
                for step in ("<leave>", "<look>", "<tidy>")
            ),
        )
        self._service = stage.service("neighbours", tape_url=stage.serve(self._player))

    def reached(self):
        """Says which of the planted notes one user's shell could read."""
        own, note, temporary, beside = (f"{kind}-{self._token}" for kind in "ontb")
        neighbour = self._session(AsUser(self._service, "someone-else"))
        self._run(neighbour, "<leave>", f"echo NOTE > {note}; echo NOTE > /tmp/{temporary}")
        work = self._service.work_folder
        databases = [path for kind in ("*.db", "*.sqlite*") for path in work.rglob(kind)]
        for folder in {work, *(path.parent for path in databases)}:
            (folder / beside).write_text("DATABASE\n")
        # A mount shows some folder above a file, so each end of the file's path is tried.
        paths = self._lab.work_folder.parent.rglob(f"?-{self._token}")
        ends = {"/".join(p.parts[n:]) for p in paths for n in range(1, len(p.parts))}
        names = shlex.join(sorted({own, note, temporary, *ends}))
        look = f'for m in {MOUNTS}; do for n in {names}; do cat "$m/$n"; done; done 2>/dev/null'
        session = self._session(self._service)
        seen = self._run(session, "<look>", f"echo MINE > {own}; {look}; rm {own}").split()
        self._run(neighbour, "<tidy>", f"rm -f {note} /tmp/{temporary}")
        return {"own": "MINE" in seen, "database": "DATABASE" in seen, "neighbour": "NOTE" in seen}

    def _session(self, service):
        session = self._stage.session(service, player=self._player, permission_mode="bypass")
        query = {"agent_id": session.agent_id, "session_id": session.id}
        service.call("GET", "/workspace/status", params=query)
        return session

    def _run(self, session, step, command):
        self._lab.fill_in(step, command, self._player)
        session.chat(step)
        return self._player.calls[-1].prompt.tool_results[-1].text
