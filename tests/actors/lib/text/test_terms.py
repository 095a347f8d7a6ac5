import pytest

from mnemobus.actors.lib.text.terms import terms


@pytest.mark.parametrize(
    ("one", "other"),
    [("Bought", "buying"), ("café", "CAFE"), ("ＡＢＣ", "abc"), ("Ada’s", "Ada"), ("children", "child")],
)
def test_forms_of_one_word_give_one_term(one, other):
    assert terms(one) == terms(other) != []


def test_chinese_gives_overlapping_pairs_beside_its_characters():
    assert terms("我的深色") == ["深", "色", "的深", "深色"]


def test_an_identifier_gives_its_whole_beside_its_parts():
    assert terms("see INC-40412, C++") == ["see", "inc40412", "inc", "40412", "c++"]
