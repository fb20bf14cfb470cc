"""Tapes: scripted or recorded stand-ins for a model."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.tape.adapters.environment import PLACEHOLDER_KEY, no_proxies, placeholder_keys
    from agenarc.tape.adapters.interception import Interceptor, patches
    from agenarc.tape.adapters.scopes import LOOPBACK, AllowList, off_tape
    from agenarc.tape.adapters.server import serving
    from agenarc.tape.adapters.tools import raising, taped
    from agenarc.tape.api import (
        attached,
        backstop,
        ending,
        open_player,
        play,
        record,
        seal_kept_ready,
        sealed,
    )
    from agenarc.tape.blanks import has_played_a_blank
    from agenarc.tape.commands.accept import accept_drift, describe_accepted, runs_by_tape
    from agenarc.tape.commands.cassettes import read_cassette, write_cassette
    from agenarc.tape.commands.diff import TapeChange, TurnChange, diff_tapes
    from agenarc.tape.commands.leaks import is_stored_value, leaks_in, secrets_around
    from agenarc.tape.commands.prune import put_back, set_aside
    from agenarc.tape.commands.upgrade import upgrade_tape
    from agenarc.tape.commands.versions import changes_between, changes_since
    from agenarc.tape.dialects.base import Dialect, ProviderRequest
    from agenarc.tape.dialects.framing import Framing, JsonLines, ServerSentEvents
    from agenarc.tape.dialects.neutral import (
        ErrorReport,
        HostedCall,
        Message,
        Prompt,
        Reply,
        ToolCall,
        Usage,
    )
    from agenarc.tape.dialects.registry import dialect_named
    from agenarc.tape.dialects.stand_ins import (
        SCRIPTED_MODEL,
        TAPE_URL,
        embedding_of,
        estimate_tokens,
    )
    from agenarc.tape.failures import RecordingFailed
    from agenarc.tape.file.descriptions import (
        check_tape,
        describe_request,
        list_turns,
    )
    from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent
    from agenarc.tape.file.folder import tape_named, tapes_in, tapes_under, used_paths
    from agenarc.tape.file.format import Pattern, Tape, TapeFile, expand, read_tape
    from agenarc.tape.file.last_run import LastRun, NotAccepted, why_none_are_kept
    from agenarc.tape.file.store import unused_values
    from agenarc.tape.file.turns import JUDGE_HEADER, USER_DONE, USER_HEADER, ScriptedTurn
    from agenarc.tape.ledger import Call, Ledger, LedgerError
    from agenarc.tape.made_values import MADE_HEADER
    from agenarc.tape.matching.diffs import text_diff, word_diff
    from agenarc.tape.matching.results import results_in_call_order
    from agenarc.tape.player import Player
    from agenarc.tape.recording.options import RecordingOptions
    from agenarc.tape.recording.proof import Proof, SetAside, read_unproven
    from agenarc.tape.recording.recorder import Recorder
    from agenarc.tape.recording.saving import read_old, save_tape
    from agenarc.tape.recording.upstream import Upstream
    from agenarc.tape.relief import Relief
    from agenarc.tape.scrubber import Scrubber
    from agenarc.tape.seal.enclosure import Enclosure
    from agenarc.tape.seal.forks import ForkDoor, parents_player
    from agenarc.tape.seal.own_guard import guard_for_good, guard_this_process
    from agenarc.tape.seal.run import ALLOW_BY_OPTION, PATIENCE, Seal, late_calls, why_unfinished
    from agenarc.tape.seal.sentry import Sentry
    from agenarc.tape.seal.variables import child_environment
    from agenarc.tape.surroundings import Price, learn_surroundings, prices_for
    from agenarc.tape.understudy import CARRY_THE_REPLY, Cue, Lines, Understudy, is_final
    from agenarc.tape.wire import GoLive, Request, Response, Waiter, encode_error, encode_reply
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "ALLOW_BY_OPTION",
    "CARRY_THE_REPLY",
    "JUDGE_HEADER",
    "LOOPBACK",
    "MADE_HEADER",
    "PATIENCE",
    "PLACEHOLDER_KEY",
    "SCRIPTED_MODEL",
    "TAPE_URL",
    "TOOL_METHOD",
    "USER_DONE",
    "USER_HEADER",
    "AllowList",
    "Call",
    "Cue",
    "Dialect",
    "Enclosure",
    "ErrorReport",
    "Exchange",
    "ForkDoor",
    "Framing",
    "GoLive",
    "HostedCall",
    "Interceptor",
    "JsonLines",
    "LastRun",
    "Ledger",
    "LedgerError",
    "Lines",
    "Message",
    "NotAccepted",
    "Pattern",
    "Player",
    "Price",
    "Prompt",
    "Proof",
    "ProviderRequest",
    "Recorder",
    "RecordingFailed",
    "RecordingOptions",
    "Relief",
    "Reply",
    "Request",
    "Response",
    "ScriptedTurn",
    "Scrubber",
    "Seal",
    "Sent",
    "Sentry",
    "ServerSentEvents",
    "SetAside",
    "Tape",
    "TapeChange",
    "TapeFile",
    "ToolCall",
    "TurnChange",
    "Understudy",
    "Upstream",
    "Usage",
    "Waiter",
    "accept_drift",
    "attached",
    "backstop",
    "changes_between",
    "changes_since",
    "check_tape",
    "child_environment",
    "describe_accepted",
    "describe_request",
    "dialect_named",
    "diff_tapes",
    "embedding_of",
    "encode_error",
    "encode_reply",
    "ending",
    "estimate_tokens",
    "expand",
    "guard_for_good",
    "guard_this_process",
    "has_played_a_blank",
    "is_final",
    "is_stored_value",
    "late_calls",
    "leaks_in",
    "learn_surroundings",
    "list_turns",
    "no_proxies",
    "off_tape",
    "open_player",
    "parents_player",
    "patches",
    "placeholder_keys",
    "play",
    "prices_for",
    "put_back",
    "raising",
    "read_cassette",
    "read_old",
    "read_tape",
    "read_unproven",
    "record",
    "results_in_call_order",
    "runs_by_tape",
    "save_tape",
    "seal_kept_ready",
    "sealed",
    "secrets_around",
    "serving",
    "set_aside",
    "tape_named",
    "taped",
    "tapes_in",
    "tapes_under",
    "text_diff",
    "unused_values",
    "upgrade_tape",
    "used_paths",
    "why_none_are_kept",
    "why_unfinished",
    "word_diff",
    "write_cassette",
]  # fmt: skip
