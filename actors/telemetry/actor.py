"""The telemetry actor. It only listens, so a collector that is away holds nothing up and nothing back."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import anyio

from mnemobus.actors.telemetry.spans import describe, error_text
from mnemobus.bus import Actor, ConfigError, MnemobusError
from mnemobus.bus.errors import missing_extra
from mnemobus.schemas.graph import ExplainTurn, Node, ShowStats, Stats

try:
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.metrics import CallbackOptions, Observation
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
except ImportError as error:
    raise ConfigError(f"telemetry.endpoint is set. {missing_extra('telemetry', error)}") from error

_UNITS = {"share": "1", "ms": "ms", "tokens": "{token}"}
_SEND_SECONDS = 2.0
_SPAN_DELAY_MS = 500


class Telemetry(Actor):
    @property
    def runs_alone(self) -> bool:
        return True

    async def setup(self) -> None:
        settings, resource = self.bus.settings.telemetry, Resource.create({"service.name": "mnemobus"})
        url = settings.endpoint.rstrip("/")
        tracing = TracerProvider(resource=resource, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(f"{url}/v1/traces", timeout=_SEND_SECONDS)
        tracing.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=_SPAN_DELAY_MS))
        reader = PeriodicExportingMetricReader(
            OTLPMetricExporter(f"{url}/v1/metrics", timeout=_SEND_SECONDS), settings.interval_seconds * 1000
        )
        metering = MeterProvider([reader], resource, shutdown_on_exit=False)
        for provider in (tracing, metering):
            self.resources.callback(provider.shutdown)
        self._tracer, self._meter = tracing.get_tracer("mnemobus"), metering.get_meter("mnemobus")
        self._stats: dict[str, Stats] = {}
        self._users: set[str] = set()
        self._replies = await self.resources.enter_async_context(self.bus.listen("agent_reply"))
        self.spawn(self._trace_turns)
        self.spawn(self._keep_measuring)

    async def _trace_turns(self) -> None:
        async for reply in self._replies:
            self._users.add(user := reply.envelope.user)
            with suppress(MnemobusError):
                self._send((await self.ask(ExplainTurn(turn=reply.envelope.id), user=user)).nodes, user)

    def _send(self, nodes: Sequence[Node], user: str) -> None:
        contexts: dict[str | None, Context] = {}
        for node in nodes:
            name, attributes = describe(node, self.bus.settings)
            kind = trace.SpanKind.CLIENT if name.startswith("chat ") else trace.SpanKind.INTERNAL
            began = round(node.time.timestamp() * 1e9)
            span = self._tracer.start_span(
                name, contexts.get(node.parent, Context()), kind, {**attributes, "user.id": user}, start_time=began
            )
            if node.error:
                span.set_status(trace.StatusCode.ERROR, error_text(node, self.bus.settings))
            span.end(began + round((node.latency_ms or 0) * 1e6))
            contexts[node.id] = trace.set_span_in_context(span)

    async def _keep_measuring(self) -> None:
        while True:
            await anyio.sleep(self.bus.settings.telemetry.interval_seconds / 2)
            for user in list(self._users):
                with suppress(MnemobusError):
                    self._record_stats(user, await self.ask(ShowStats(days=1), user=user))

    def _record_stats(self, user: str, stats: Stats) -> None:
        is_first, self._stats = not self._stats, {**self._stats, user: stats}
        for measure in stats.measures if is_first else ():
            self._meter.create_observable_gauge(
                f"mnemobus.{measure.name}", [partial(self._observe, measure.name)], _UNITS[measure.unit], measure.label
            )

    def _observe(self, name: str, _: CallbackOptions) -> Iterator[Observation]:
        for user, stats in self._stats.items():
            for measure in stats.measures:
                if measure.name == name and measure.mean is not None:
                    yield Observation(measure.mean, {"user.id": user})
