import pytest

from mnemobus.actors.context.prompt.budget import allocate, presets_with, shares_of
from mnemobus.bus import ConfigError
from mnemobus.schemas.settings import PresetChanges


def layers(instruction, memory, knowledge):
    return {"instruction": instruction, "memory": memory, "knowledge": knowledge}


def test_a_changed_preset_still_adds_up():
    changed = presets_with({"creative": PresetChanges(memory=0.6, temperature=1.2)})["creative"]

    assert (changed.memory, changed.reserved, changed.temperature) == (0.6, pytest.approx(0.25), 1.2)


def test_shares_that_exceed_the_whole_are_refused():
    with pytest.raises(ConfigError, match="at most 1"):
        presets_with({"default": PresetChanges(memory=0.7, knowledge=0.7)})


def test_the_room_is_divided_by_the_presets_shares():
    assert shares_of(presets_with({})["default"], 700) == layers(150, 250, 300)


def test_memory_is_served_before_knowledge_from_unused_tokens():
    assert allocate(layers(100, 100, 100), layers(0, 0, 0), layers(40, 150, 150))[0] == layers(40, 150, 110)


def test_what_a_layer_must_have_is_taken_from_knowledge_first():
    assert allocate(layers(100, 100, 100), layers(160, 0, 0), layers(160, 100, 100))[0] == layers(160, 100, 40)
