from datetime import date

import pytest

from mnemobus.actors.lib.language.entities import find_entities


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("上个月的数据", "date", {"start": "2026-04-01", "end": "2026-04-30"}),
        ("sales last quarter", "date", {"start": "2026-01-01", "end": "2026-03-31"}),
        ("from 2026-03-01 to 2026-03-09", "date", {"start": "2026-03-01", "end": "2026-03-09"}),
        ("分析一下华东 销售.csv吧", "path", "华东 销售.csv"),
        ('read "my notes/a b.txt"', "path", "my notes/a b.txt"),
        ("发给li.lei@example.com。", "email", "li.lei@example.com"),
        ("销量前五", "number", 5),
        ("做成Excel", "format", "xlsx"),
    ],
)
def test_an_entity_is_found_with_its_value(text, kind, value):
    found = find_entities(text, date(2026, 5, 20), lambda name: name == "华东 销售.csv")

    assert [(entity.type, entity.value) for entity in found] == [(kind, value)]
