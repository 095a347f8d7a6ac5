"""The broker: one process that journals durable events and passes on the rest."""
