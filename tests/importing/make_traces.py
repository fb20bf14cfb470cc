"""Runs the tea agent under each real instrumentation, and saves what a collector would write."""

import base64
import importlib
import json
import os
import sys
from pathlib import Path

import tea_agent
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


def with_hex_ids(data):
    """OTLP's JSON writes ids in hex, where protobuf's has base64."""
    if isinstance(data, list):
        return [with_hex_ids(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: base64.b64decode(value).hex() if key.endswith("Id") else with_hex_ids(value)
        for key, value in data.items()
    }


def trace(name, module, function, capture, questions):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = capture
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracer, logger = TracerProvider(), LoggerProvider()
    tracer.add_span_processor(SimpleSpanProcessor(spans))
    logger.add_log_record_processor(SimpleLogRecordProcessor(logs))
    instrumentor = importlib.import_module(module).OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=tracer, logger_provider=logger)
    tea_agent.history.clear()
    for question in questions:
        getattr(tea_agent, function)(question)
    instrumentor.uninstrument()
    batches = encode_logs(logs.get_finished_logs()), encode_spans(spans.get_finished_spans())
    lines = (json.dumps(with_hex_ids(MessageToDict(batch))) for batch in batches)
    Path(f"{name}.jsonl").write_text("\n".join(lines))


if __name__ == "__main__":
    for run in json.loads(sys.argv[1]):
        trace(*run)
