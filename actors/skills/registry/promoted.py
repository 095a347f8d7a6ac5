"""Each user's promoted skills: chains of other skills, which look like one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from msgspec.structs import replace

from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.skills import sql
from mnemobus.actors.skills.registry.catalogue import Registry, tool_name
from mnemobus.bus import InputError, NotFoundError
from mnemobus.schemas.skills import Effects, Parameter, Recipe, SkillInfo

_NAME = re.compile(r"\w[\w.-]{0,127}")


@dataclass(frozen=True)
class Composite:
    info: SkillInfo
    recipe: Recipe
    inputs: Mapping[str, tuple[int, str]]
    """For each of its parameters, the step and the parameter that it is."""


class Promoted:
    def __init__(self, db: Database, registry: Registry) -> None:
        self._db = db
        self._registry = registry

    async def all_skills(self, user: str) -> dict[str, SkillInfo]:
        own = {each.info.name: each.info for each in await self._usable(user)}
        return self._registry.infos | own if own else self._registry.infos

    async def named(self, user: str, name: str) -> Composite | None:
        return next((each for each in await self._usable(user) if name in (each.info.name, tool_name(each.info))), None)

    async def define(self, user: str, entry_id: str, recipe: Recipe) -> SkillInfo:
        skills, held = self._registry.infos, await sql.recipes(self._db, user)
        if missing := [step.skill for step in recipe.steps if step.skill not in skills]:
            raise InputError(
                f"The pattern calls {missing[0]!r}, which is not a skill here. Add a skill of that name first."
            )
        if not _NAME.fullmatch(recipe.name):
            raise InputError(f"{recipe.name!r:.60} cannot name a skill. Use letters, digits, dots and dashes.")
        others = [each.recipe.name for each in held if each.recipe.pattern_id != recipe.pattern_id]
        if recipe.name in (*skills, *others):
            raise InputError(f"A skill is named {recipe.name!r} already. Choose another name.")
        recipe = _without_passing_values(recipe, skills)
        await sql.keep(self._db, user, [sql.RecipeEntry(id=entry_id, recipe=recipe)])
        await sql.drop_recipes(
            self._db, user, [each.id for each in held if each.recipe.name not in others and each.id != entry_id]
        )
        # The reply is journaled, and a bare example names no turn that forgetting could follow.
        return composed(replace(recipe, examples=()), skills).info

    async def remove(self, user: str, name: str) -> None:
        doomed = [each.id for each in await sql.recipes(self._db, user) if each.recipe.name == name]
        if not doomed:
            raise NotFoundError(f"No promoted skill is named {name!r}. Any other is removed from skills.paths.")
        await sql.drop_recipes(self._db, user, doomed)

    async def _usable(self, user: str) -> list[Composite]:
        """One whose step has gone waits for it to come back."""
        skills = self._registry.infos
        recipes = [each.recipe for each in await sql.recipes(self._db, user) if each.recipe.name not in skills]
        return [composed(each, skills) for each in recipes if all(step.skill in skills for step in each.steps)]


def _without_passing_values(recipe: Recipe, skills: Mapping[str, SkillInfo]) -> Recipe:
    """Three runs on one day share a date and a new file's name, which are no part of the habit."""
    steps = []
    for step in recipe.steps:
        lasting = {
            each.name: step.constants[each.name]
            for each in skills[step.skill].parameters
            if step.constants.get(each.name, each.default) != each.default
            and each.kind not in ("date", "dates", "request")
            and not each.hint.new_name
        }
        steps.append(replace(step, constants=lasting))
    return replace(recipe, steps=tuple(steps), sources=recipe.sources if any(step.constants for step in steps) else ())


def composed(recipe: Recipe, skills: Mapping[str, SkillInfo]) -> Composite:
    """Its parameters are those of its steps that nothing is wired to."""
    infos = [skills[step.skill] for step in recipe.steps]
    inputs: dict[str, tuple[int, str]] = {}
    parameters: list[Parameter] = []
    properties: dict[str, Any] = {}
    for number, (step, info) in enumerate(zip(recipe.steps, infos, strict=True)):
        for each in (each for each in info.parameters if each.name not in step.wires):
            name = f"{each.name}_{number + 1}" if each.name in inputs else each.name
            default = {"default": step.constants[each.name]} if each.name in step.constants else {}
            inputs[name], properties[name] = (number, each.name), info.schema["properties"][each.name] | default
            parameters.append(replace(each, name=name, required=each.required and not default, **default))
    shared = {name: schema for info in infos for name, schema in info.schema.get("$defs", {}).items()}
    required = [each.name for each in parameters if each.required]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    info = SkillInfo(
        name=recipe.name,
        description=" Then: ".join(each.description for each in infos)[:1000],
        effects=max((each.effects for each in infos), key=get_args(Effects).index),
        examples=tuple(each.text for each in recipe.examples),
        parameters=tuple(parameters),
        schema=schema | ({"$defs": shared} if shared else {}),
        output=infos[-1].output,
        repeatable=all(each.repeatable for each in infos),
        source=f"pattern {recipe.pattern_id}",
        steps=tuple(each.name for each in infos),
    )
    return Composite(info, recipe, inputs)
