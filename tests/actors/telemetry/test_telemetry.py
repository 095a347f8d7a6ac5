import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from mnemobus.actors.client.startup import process_plans
from mnemobus.actors.telemetry.actor import Telemetry
from tests.support.runs import call
from tests.support.settings import quick_settings
from tests.support.system import running_system, say
from tests.support.waiting import until


@pytest.fixture
def receiver():
    """An OTLP/HTTP receiver on the protocol's own message classes."""
    spans, metrics = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                spans.extend(ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans)
            else:
                sent = ExportMetricsServiceRequest.FromString(body).resource_metrics[0].scope_metrics[0].metrics
                metrics.update({metric.name: metric.gauge.data_points[0].as_double for metric in sent})
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans, metrics
        server.shutdown()


@pytest.fixture(params=[False, True], ids=["without content", "with content"])
def content(request):
    return request.param


@pytest.fixture
async def exported(home, model, project, receiver, content):
    """The spans and the metrics of a turn whose one tool fails."""
    url, spans, metrics = receiver
    model.script = [[call("file-read", path="quokka.txt")], "It is missing."]
    telemetry = {"endpoint": url, "content": content, "interval_seconds": 0.2}
    async with (
        running_system(home, ["embedder"], model=model.settings, telemetry=telemetry) as bus,
        bus.running(Telemetry()),
    ):
        await say(bus, "read quokka.txt, password=hunter2x", session="s")
        await until(lambda: "agent_reply" in [span.name for span in spans] and metrics)
    return spans, metrics


async def test_a_turn_arrives_as_a_tree_of_spans(exported):
    spans, _ = exported
    named = {span.name: span for span in spans}
    root, chat, tool = (named[name] for name in ("invoke_agent mnemobus", "chat scripted", "execute_tool file-read"))
    attributes = {pair.key: pair.value.string_value or pair.value.int_value for pair in chat.attributes}

    assert tool.parent_span_id == root.span_id and {span.trace_id for span in spans} == {root.trace_id}
    assert tool.status.code == tool.status.STATUS_CODE_ERROR and root.end_time_unix_nano > chat.end_time_unix_nano
    assert (attributes["gen_ai.operation.name"], attributes["gen_ai.conversation.id"]) == ("chat", "s")
    assert attributes["gen_ai.usage.input_tokens"] == 11


async def test_spans_hold_masked_text_only_when_asked_to(exported, content):
    spans, _ = exported

    assert ("quokka" in str(spans)) == content and "hunter2x" not in str(spans)


async def test_the_monitor_arrives_as_metrics(exported):
    _, metrics = exported

    assert (metrics["mnemobus.success_rate"], metrics["mnemobus.tokens"]) == (1, 28)


def test_telemetry_runs_only_when_it_has_an_endpoint():
    plans = [process_plans(quick_settings(telemetry={"endpoint": url})) for url in ("", "http://127.0.0.1:4318")]

    assert ["telemetry" in str(plan) for plan in plans] == [False, True]
