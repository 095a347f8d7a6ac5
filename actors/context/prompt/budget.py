"""The presets, and how tokens move between layers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from msgspec.structs import asdict

from mnemobus.bus import ConfigError
from mnemobus.schemas.context import Layer, Move
from mnemobus.schemas.settings import PresetChanges, RequestType

LAYERS: tuple[Layer, ...] = ("instruction", "memory", "knowledge")
"""In the order in which they are served, so knowledge is the first to be compressed."""
_SHARES = (*LAYERS, "reserved")


@dataclass(frozen=True)
class Preset:
    instruction: float
    knowledge: float
    memory: float
    reserved: float
    top_k: int
    window: int
    temperature: float


_PRESETS: dict[RequestType, Preset] = {
    "knowledge_heavy": Preset(0.10, 0.50, 0.15, 0.25, 15, 5, 0.1),
    "conversation": Preset(0.10, 0.10, 0.50, 0.30, 3, 20, 0.7),
    "task_execution": Preset(0.25, 0.20, 0.20, 0.35, 8, 10, 0.2),
    "creative": Preset(0.15, 0.15, 0.20, 0.50, 5, 8, 0.9),
    "default": Preset(0.15, 0.30, 0.25, 0.30, 10, 10, 0.5),
}


def presets_with(changes: Mapping[RequestType, PresetChanges]) -> dict[RequestType, Preset]:
    """The shares that a change leaves alone are scaled, so that all four still make a whole."""
    presets = dict(_PRESETS)
    for name, change in changes.items():
        given = {key: value for key, value in asdict(change).items() if value is not None}
        left = 1 - sum(given.get(key, 0) for key in _SHARES)
        rest = {key: getattr(presets[name], key) for key in _SHARES if key not in given}
        if left < -1e-9 or (left < 0.01 and "reserved" in rest):
            raise ConfigError(
                f"The shares in context.presets.{name} leave nothing for the reply. They must come to at most 1."
            )
        scaled = {key: left * share / sum(rest.values()) for key, share in rest.items()}
        presets[name] = replace(presets[name], **given, **scaled)
    return presets


def shares_of(preset: Preset, room: int) -> dict[Layer, int]:
    whole = sum(getattr(preset, layer) for layer in LAYERS) or 1
    return {layer: int(room * getattr(preset, layer) / whole + 1e-6) for layer in LAYERS}


def allocate(
    given: Mapping[Layer, int], least: Mapping[Layer, int], wanted: Mapping[Layer, int]
) -> tuple[dict[Layer, int], list[Move]]:
    """Move only what is needed: first what a layer must have, and then what others leave unused."""
    budget, moves = dict(given), list[Move]()

    def move(taker: Layer, up_to: int, keeps: Mapping[Layer, int]) -> None:
        for giver in reversed(LAYERS):
            tokens = min(up_to - budget[taker], budget[giver] - keeps[giver])
            if giver != taker and tokens > 0:
                budget[giver] -= tokens
                budget[taker] += tokens
                moves.append(Move(giver=giver, taker=taker, tokens=tokens))

    for layer in LAYERS:
        move(layer, least[layer], wanted)
        move(layer, least[layer], least)
    for layer in LAYERS:
        move(layer, wanted[layer], wanted)
    return budget, moves
