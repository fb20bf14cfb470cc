"""Reads the spans of OTLP's JSON and of Jaeger's, with their events and log records."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agenarc._base.lenient import field as _field
from agenarc._base.lenient import mapping, objects, string
from agenarc.cases.importing.messages import Json

_SPAN_BATCHES = ("resourceSpans", "resource_spans", "batches")
_LOG_BATCHES = ("resourceLogs", "resource_logs")
_HEX_ID = re.compile(r"[0-9a-fA-F]+")
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")


class Event(NamedTuple):
    """An event of a span, or a log record that names the span."""

    name: str
    attributes: Json
    body: Any = None
    time: int = 0


@dataclass(eq=False)
class TraceSpan:
    """One operation. Its times are in nanoseconds."""

    trace: str
    id: str
    parent_id: str = ""
    start: int = 0
    end: int = 0
    attributes: Json = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    resource: Json = field(default_factory=dict)
    scope: str = ""
    """The instrumentation that made it."""
    failure: str | None = None
    """What its status says, if that is an error."""
    has_dropped: bool = False
    """It had more attributes or events than were kept."""
    is_missing: bool = False
    """Only its log records are in the file."""
    parent: "TraceSpan | None" = field(default=None, repr=False)

    def ancestors(self) -> Iterator["TraceSpan"]:
        """Lists its parent and those above, even if a damaged file makes them a circle."""
        seen, span = {self}, self.parent
        while span and span not in seen:
            yield span
            seen.add(span)
            span = span.parent


def read_spans(documents: list[Any]) -> list[TraceSpan] | None:
    """Gives each span once, the earliest first, or None if the values are not traces."""
    exports = [export for document in documents for export in _exports_in(document)]
    if not exports:
        return None
    spans: dict[tuple[str, str], TraceSpan] = {}
    for export in exports:
        for span in (*_otlp_spans(export), *_jaeger_spans(export)):
            spans.setdefault((span.trace, span.id or str(len(spans))), span)
    logs = {repr(log): log for export in exports for log in _otlp_logs(export)}  # sent again
    for trace, span_id, event in sorted(logs.values(), key=lambda log: log[2].time):
        if (trace, span_id) not in spans:
            spans[trace, span_id] = TraceSpan(trace, span_id, "", event.time, is_missing=True)
        spans[trace, span_id].events.append(event)
    for span in spans.values():
        span.parent = spans.get((span.trace, span.parent_id)) if span.parent_id else None
        span.end = max(span.start, span.end)
    return sorted(spans.values(), key=lambda span: (span.start, -span.end, span.id))


def _exports_in(data: Any, depth: int = 2) -> Iterator[Json]:
    """Finds OTLP's requests and Jaeger's traces, also in the wrappers of a query's answer."""
    for item in objects(data if isinstance(data, list) else [data]):
        is_jaeger = any("spanID" in span for span in objects(item.get("spans")))
        scoped = (key for batch in objects(item.get("batches")) for key in batch)
        is_tempo = any(key.lower().endswith("spans") for key in scoped)
        if is_jaeger or is_tempo or item.keys() & {*_SPAN_BATCHES[:2], *_LOG_BATCHES}:
            yield item
        elif depth:
            for key in ("data", "trace", "result"):
                yield from _exports_in(item.get(key), depth - 1)


def _scopes(export: Json, batch_keys: tuple[str, ...], kind: str) -> Iterator[tuple[Json, Json]]:
    """Gives the attributes of each resource, with what each instrumentation made for it."""
    for batch in (batch for key in batch_keys for batch in objects(export.get(key))):
        resource = _attributes(mapping(batch.get("resource")).get("attributes"))
        made = _field(batch, f"scope{kind}") or _field(batch, f"instrumentationLibrary{kind}")
        yield from ((resource, scope) for scope in objects(made))


def _otlp_spans(export: Json) -> Iterator[TraceSpan]:
    for resource, made in _scopes(export, _SPAN_BATCHES, "Spans"):
        scope = mapping(made.get("scope") or _field(made, "instrumentationLibrary"))
        for span in objects(made.get("spans")):
            status = mapping(span.get("status"))
            dropped = (_field(span, f"dropped{kind}Count") for kind in ("Attributes", "Events"))
            yield TraceSpan(
                _id(_field(span, "traceId")),
                _id(_field(span, "spanId")),
                _id(_field(span, "parentSpanId")),
                start=whole_number(_field(span, "startTimeUnixNano")),
                end=whole_number(_field(span, "endTimeUnixNano")),
                attributes=_attributes(span.get("attributes")),
                events=[
                    Event(string(event.get("name")), _attributes(event.get("attributes")))
                    for event in objects(span.get("events"))
                ],
                resource=resource,
                scope=string(scope.get("name")),
                failure=string(status.get("message")) if status.get("code") in _FAILED else None,
                has_dropped=any(map(whole_number, dropped)),
            )


def _otlp_logs(export: Json) -> Iterator[tuple[str, str, Event]]:
    for _, made in _scopes(export, _LOG_BATCHES, "Logs"):
        for log in objects(_field(made, "logRecords")):
            attributes = _attributes(log.get("attributes"))
            name = string(_field(log, "eventName") or attributes.get("event.name"))
            time = whole_number(_field(log, "timeUnixNano"))
            time = time or whole_number(_field(log, "observedTimeUnixNano"))
            if name.startswith("gen_ai.") and (span_id := _id(_field(log, "spanId"))):
                event = Event(name, attributes, _value(log.get("body")), time)
                yield _id(_field(log, "traceId")), span_id, event


def _jaeger_spans(trace: Json) -> Iterator[TraceSpan]:
    for span in objects(trace.get("spans")):
        tags, start = _tags(span.get("tags")), whole_number(span.get("startTime")) * 1000
        references = sorted(
            objects(span.get("references")), key=lambda one: one.get("refType") != "CHILD_OF"
        )
        process = mapping(trace.get("processes")).get(string(span.get("processID")))
        has_failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") in _FAILED
        logs = (_tags(log.get("fields")) for log in objects(span.get("logs")))
        yield TraceSpan(
            _id(span.get("traceID")),
            _id(span.get("spanID")),
            _id(references[0].get("spanID") if references else span.get("parentSpanID")),
            start=start,
            end=start + whole_number(span.get("duration")) * 1000,
            attributes=tags,
            events=[Event(string(fields.get("event")), fields) for fields in logs],
            resource=_tags(mapping(process or span.get("process")).get("tags")),
            scope=string(tags.get("otel.scope.name") or tags.get("otel.library.name")),
            failure=string(tags.get("otel.status_description")) if has_failed else None,
            has_dropped=bool(whole_number(tags.get("otel.dropped_attributes_count"))),
        )


def whole_number(value: Any) -> int:
    """Reads a count or a time, which protobuf's JSON writes as text. Anything else is 0."""
    with suppress(TypeError, ValueError, OverflowError):
        return max(int(value), 0)
    return 0


def _id(written: Any) -> str:
    """Gives an id in hex, as OTLP writes it. Protobuf's own JSON has base64."""
    text = string(written)
    with suppress(ValueError):
        text = text if _HEX_ID.fullmatch(text) else base64.b64decode(text, validate=True).hex()
    return text.lower() if text.strip("0") else ""


def _tags(tags: Any) -> Json:
    return {string(tag.get("key")): tag.get("value") for tag in objects(tags)}


def _attributes(pairs: Any) -> Json:
    if isinstance(pairs, dict):
        return pairs
    return {key: _value(value) for key, value in _tags(pairs).items()}


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    for kind, value in typed.items():
        if kind.startswith("array"):
            return [_value(item) for item in objects(mapping(value).get("values"))]
        if kind.startswith("kvlist"):
            return _attributes(mapping(value).get("values"))
        with suppress(TypeError, ValueError, OverflowError):
            return int(value) if kind.startswith("int") else value
    return None
