"""Skills as the planner knows them."""

from mnemobus.schemas.skills import Hint, Parameter, SkillInfo


def parameter(name, kind, type_name=None, **fields):
    return Parameter(name=name, kind=kind, type_name=type_name or kind, **fields)


def skill_info(name, *parameters, effects="read", **fields):
    return SkillInfo(name=name, description=f"Does {name}.", effects=effects, parameters=parameters, **fields)


LOAD = skill_info("load", parameter("path", "path"), output="Table")
REPORT = skill_info(
    "report",
    parameter("table", "structure", "Table"),
    parameter("format", "string", required=False, choices=("pdf", "xlsx")),
    parameter("output", "path", required=False, hint=Hint(writes=True, new_name="report.{format}")),
    effects="write",
    output="path",
)
MAIL = skill_info(
    "mail",
    parameter("to", "email"),
    effects="external",
    schema={"properties": {"to": {"type": "string", "format": "email"}}},
)
SKILLS = {info.name: info for info in (LOAD, REPORT, MAIL)}
