"""Sends the graph and the monitor's figures to an OpenTelemetry collector."""

__all__: list[str] = []
