"""Sends the graph and the monitor's figures to an OpenTelemetry collector."""
