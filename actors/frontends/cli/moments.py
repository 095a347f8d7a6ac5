"""Reads the days and times that flags take."""

from datetime import datetime, time


def parse_moment(text: str | None, flag: str) -> datetime | None:
    """A day means its start for --since, and otherwise its end."""
    if text is None:
        return None
    from mnemobus.actors.frontends.cli.importers.past_messages import parse_time
    from mnemobus.actors.lib.language.dates import find_dates

    spans = find_dates(text, datetime.now().astimezone().date())
    if len(spans) == 1 and spans[0].position == (0, len(text)):
        return datetime.combine(spans[0].start if flag == "--since" else spans[0].end, time()).astimezone()
    return parse_time(text, flag)
