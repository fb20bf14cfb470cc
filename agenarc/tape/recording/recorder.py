"""The recorder: a player that goes live for what its tape lacks."""

import codecs
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, plural
from agenarc.errors import AgenArcError, RunFailed
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.file.last_run import forget
from agenarc.tape.ledger import Call, Ledger, LedgerError
from agenarc.tape.matching.jsonrpc import is_answered
from agenarc.tape.player import Player
from agenarc.tape.recording.reconciling import Reconciler
from agenarc.tape.recording.saving import RecordingJournal, back_up, save_tape
from agenarc.tape.recording.upstream import Upstream, as_kept
from agenarc.tape.rewrite import rewrite_exchange
from agenarc.tape.wire import MAX_BODY_BYTES, Request, Response, Take, decode_reply

_MOST_MISHAPS = 5
_LONGEST_FAILURE = 200


class RecordingFailed(RunFailed):
    """The recording is of no use, so the tape was left as it was."""


class Recorder(Player):
    """A player that sends calls live, and writes the tape when it is closed.

    With `missing`, it plays what the tape and any unfinished recording already hold.
    """

    is_recording = True

    def __init__(
        self,
        path: Path,
        *,
        missing: bool = False,
        upstream: Upstream | None = None,
        note: str | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self._old = read_tape(path) if path.exists() else Tape()
        self._missing = missing
        self.upstream = upstream
        self._router = upstream or Upstream()
        """The provider that was named for the recording, if any."""
        self._note = note
        self._journal = RecordingJournal(path)
        self._journal.check_writable()
        self._takes: dict[Take, Call] = {}
        self._is_closed = False
        self._hop = f"1.1 agenarc-{uuid4().hex}"
        self._mishaps: dict[str, None] = {}
        playable = replace(self._old, turns=[])
        if missing:
            rescued = self._journal.read()
            turns, now = [*rescued.turns, *self._old.turns], [*rescued.now, *self._old.now]
            # Rescued turns are newer, but ahead of a script they would hold it up.
            turns = [*self._old.turns, *rescued.turns] if self._old.has_script else turns
            playable = replace(self._old, turns=turns, now=now)
        super().__init__(playable, path, secrets=secrets)

    @property
    def model(self) -> tuple[str, str] | None:
        upstream = self.upstream
        return (upstream.dialect, upstream.model) if upstream and upstream.model else super().model

    @property
    def ledger(self) -> Ledger:
        with self.playback.lock:
            secrets = self.playback.scrubber.secrets
            return Ledger(str(self.path), list(self.calls), {}, secrets, remarks=self.remarks)

    def rewind(self, kept: int) -> None:
        raise RecordingFailed(
            f"{self.path} is being recorded, and live calls cannot be taken back."
        )

    def close(self, failed: bool = False) -> None:
        """Writes the tape, unless the run `failed`; its calls then stay in the journal."""
        with self.playback.lock:
            self._is_closed = True
            self.playback.scrubber.catch_up()
            for take in list(self._takes):
                take.end("closed")
            paid = [call for call in self.ledger.of("recorded") if call.response.is_success]
            self.outcome = f"{self.path} is unchanged." + bool(paid) * (
                f" {plural(len(paid), 'answer')} stayed in {self._journal.path.name}: "
                "record only the missing turns to use them."
            )
            self.outcome = self._with_mishaps(self.outcome)
            if self.ledger.faults:
                raise LedgerError(self.ledger)
            if not failed:
                self._check_worth_keeping()
                self._save()
                self._journal.discard()
                forget(self.path)

    def answer(self, request: Request) -> Response | Take:
        try:
            outgoing = self._outgoing(request)
        except AgenArcError as error:
            return self.refuse(request, str(error))
        request = as_kept(request, outgoing)
        if self._is_closed:
            return self.refuse(request, "the recording has ended, so nothing goes live any more.")
        if not request.over_limit():  # now, while its times are still the present
            self.playback.cursor.clock.present_in(self.playback.cursor.view(request)[1].times())
        if offer := self.playback.cursor.find(request):
            self.calls.append(call := self.playback.cursor.advance(offer))
            return call.response
        call = Call(request, Response(None), "recorded")
        take = Take(outgoing, self._keep)
        if self.upstream and self.upstream.passes_over(outgoing):
            mishap = f"Calls to {_host_of(outgoing)} went there, and not to the named provider."
            self._mishaps[mishap] = None
        self.calls.append(call)
        self._takes[take] = call
        return take

    def _outgoing(self, request: Request) -> Request:
        if request.headers.get("via") == self._hop:
            raise AgenArcError(
                "the provider's address is this tape's own. Unset the base-URL variable where the "
                "tape is served, or name the upstream."
            )
        if not (self.upstream or request.any_host):
            return request
        outgoing = self._router.redirect(request)
        if outgoing is request:
            return request
        self.playback.scrubber.learn(replace(outgoing, content=b""))
        return replace(outgoing, headers={**outgoing.headers, "via": self._hop})

    def _keep(self, take: Take, response: Response) -> None:
        with self.playback.lock:
            call = self._takes.pop(take)
            try:
                call.response = response = _as_ended(response, call.request)
                self.playback.scrubber.learn_response(response, call.request.dialect)
                self._note_failure(take, response)
                is_whole = response.is_success and not take.is_over_limit
                cleaned = self._cleaned(call) if is_whole else None
            except Exception as error:
                self.refuse(*self.playback.grounds_to_refuse(call.request, error))
                return
            if take.is_over_limit:
                call.outcome = "refusal"
                call.detail = f"the response is over the limit of {MAX_BODY_BYTES // 2**20} MiB."
            elif cleaned:
                kept = rewrite_exchange(cleaned, self.playback.cursor.index.bindings.to_tape())
                self._journal.append(kept, self.playback.cursor.clock.present)

    def _note_failure(self, take: Take, response: Response) -> None:
        """Notes why a provider gave no answer. Its client may see only a dropped connection."""
        sent, secrets = take.outgoing, self.playback.scrubber.secrets
        if response.breaks and take.failure:
            problem = f"failed: {secrets.shorten(take.failure, _LONGEST_FAILURE)}"
        elif (response.status or 0) >= 400 and (sent.dialect or sent.is_for_provider):
            said = " ".join(response.content.decode(errors="replace").split())
            problem = f"got {response.status} {secrets.shorten(said, _LONGEST_FAILURE)}"
        else:
            return
        mishap = f"{sent.method} {_host_of(sent)}{sent.path} {problem.rstrip('. ')}."
        if len(self._mishaps) < _MOST_MISHAPS:
            self._mishaps[escape_controls(mishap)] = None

    def _with_mishaps(self, outcome: str) -> str:
        return self.playback.scrubber.secrets.text(" ".join([outcome, *self._mishaps]))

    def _cleaned(self, call: Call) -> Exchange:
        return self.playback.scrubber.clean_exchange(call.request, call.response)

    def _check_worth_keeping(self) -> None:
        had_success = any(turn.response.is_success for turn in self._old.exchanges.values())
        was_good = had_success or self._old.has_script
        if not self.calls and (self._old.turns or not self._old.digest):
            raise RecordingFailed(
                f"No call was made, so {self.outcome} Clients built on httpx, aiohttp, urllib3 or "
                "http.client are recorded; for any other, use `agenarc tape run --record`."
            )
        live = self.ledger.of("recorded")
        if was_good and live and not any(call.response.is_success for call in self.calls):
            last = live[-1].response
            raise RecordingFailed(
                f"Every call failed (the last with {last.status or last.breaks}), so "
                f"{self.outcome} Check the provider's address and key. To record only errors, "
                "delete the tape first."
            )

    def _save(self) -> None:
        reconciler = Reconciler(self._old, self.playback.cursor.clock)
        # Cleaned again: a later call may have shown that some text is a secret.
        for call in self.calls:
            if call.turn and not isinstance(self.tape.turns[call.turn - 1], Exchange):
                reconciler.pass_scripted(call.turn - 1)
            else:
                reconciler.add(self._cleaned(call), was_live=call.outcome == "recorded")
        turns = reconciler.turns(keep_script=self._missing)
        old_turns = set(map(id, self._old.turns))
        kept = sum(id(turn) in old_turns for turn in turns)
        self.outcome = self._with_mishaps(
            f"{self.path}: {plural(len(turns), 'turn')} ({len(turns) - kept} new, {kept} kept, "
            f"{len(old_turns) - kept} removed)."
        )
        if kept == len(turns) == len(old_turns):
            return
        if self._old.has_script:
            self.outcome += f" The hand-written tape is kept as {back_up(self.path).name}."
        now = [*self._old.now, *self.playback.cursor.clock.present]
        note = self._note or self._old.note
        save_tape(replace(self._old, turns=turns, now=now, note=note), self.path)


def _host_of(request: Request) -> str:
    return urlsplit(request.url).netloc.rpartition("@")[2]


def _as_ended(response: Response, request: Request) -> Response:
    """Drops a break after the last event, where SDKs close a stream, or a character it split."""
    if response.breaks == "closed":
        reply = decode_reply(response, request.dialect)
        is_done = (reply and reply.finish) or is_answered(request, response)
        if is_done or response.content.rstrip().endswith(b"[DONE]"):
            return replace(response, breaks=None)
    if response.breaks:
        with suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder("utf-8")().decode(response.content)
            return replace(response, chunks=[text.encode()] if text else [])
    return response
