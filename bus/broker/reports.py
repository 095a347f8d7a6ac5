"""What the broker tells operators."""

import os

from msgspec.structs import replace

from mnemobus.bus.broker.journal import Journal
from mnemobus.bus.broker.peers import Peers
from mnemobus.bus.protocol import matches
from mnemobus.schemas.operations import BrokerReport, SubscriberReport, TopicReport
from mnemobus.schemas.settings import BusSettings


def broker_report(journal: Journal, peers: Peers, warnings: tuple[str, ...]) -> BrokerReport:
    peers.probe_all()
    dead = journal.dead_counts()
    hosts = {lease.request.peer for lease in peers.leases.values()}
    return BrokerReport(
        pid=os.getpid(),
        journal_id=journal.id,
        journal_bytes=journal.used_bytes(),
        head=journal.head,
        clients=len(set(peers.connected.values()) - hosts),
        connections=peers.welcomed,
        subscribers=tuple(
            SubscriberReport(
                name=name,
                pid=peers.leases[name].pid if name in peers.leases else None,
                lag=journal.lag(name),
                dead_letters=dead.get(name, 0),
            )
            for name in sorted(journal.subscribers)
        ),
        warnings=warnings,
    )


def topic_reports(journal: Journal, peers: Peers) -> list[TopicReport]:
    def subscribers(report: TopicReport) -> tuple[str, ...]:
        if report.kind == "signal":
            listening = peers.listeners.values()
            return tuple(sorted({op.actor for op in listening if op.actor and matches(report.topic, op.topics)}))
        return tuple(
            name
            for name, subscriber in sorted(journal.subscribers.items())
            if matches(report.topic, subscriber.serves if report.kind == "query" else subscriber.topics)
        )

    return [replace(report, subscribers=subscribers(report)) for _, report in sorted(journal.topics.items())]


def backlog_warnings(journal: Journal, peers: Peers, settings: BusSettings, cutoff: float) -> tuple[str, ...]:
    """Name the subscribers that keep the journal from shrinking, and say when it is large."""
    megabytes = journal.used_bytes() / 2**20
    large = megabytes > settings.journal_warning_mb
    warnings = []
    for name, subscriber in journal.subscribers.items():
        oldest = journal.db.execute(
            "SELECT time FROM events WHERE seq > ? ORDER BY seq LIMIT 1", (subscriber.position,)
        ).fetchone()
        away = name not in peers.leases
        if oldest and (oldest[0] < cutoff or (large and away)) and (lag := journal.lag(name)):
            warnings.append(
                f"The subscriber {name!r} {'is not running and ' if away else ''}holds {lag:,} events in the "
                f"journal ({megabytes:,.1f} MB). Let it catch up, or run `mnemobus bus drop {name}`."
            )
    if large and not warnings:
        warnings.append(
            f"The journal takes {megabytes:,.1f} MB, over bus.journal_warning_mb. Lower bus.retention_hours."
        )
    return tuple(warnings)
