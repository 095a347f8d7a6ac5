"""Asks for what a plan lacks, and reads the answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.skills.running.rights import check_types
from mnemobus.bus import InputError
from mnemobus.schemas.plans import OUTPUT_OF, TEXT_OF, PlannedStep, Question
from mnemobus.schemas.skills import Parameter, SkillInfo

_WANTED = {
    "path": ("a path", "路径"),
    "email": ("an email address", "邮箱地址"),
    "url": ("a URL", "网址"),
    "date": ("a date", "日期"),
    "dates": ("a date or a range", "日期或时间段"),
    "integer": ("a whole number", "整数"),
    "number": ("a number", "数字"),
    "boolean": ("yes or no", "是或否"),
}
_SHOWN_CHOICES = 20


def is_reference(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(is_reference, value))
    return isinstance(value, dict) and len(value) == 1 and (OUTPUT_OF in value or TEXT_OF in value)


def first_question(
    request: str,
    steps: Sequence[PlannedStep],
    skills: Mapping[str, SkillInfo],
    files: Mapping[tuple[int, str], Sequence[str]],
) -> Question | None:
    """All is asked before anything runs, so that a chain never stops halfway for want of an address."""
    chinese = has_cjk(request)
    for number, step in enumerate(steps):
        info = skills[step.skill]
        lacks_any = bool(info.needs_any) and not any(map(step.arguments.get, info.needs_any))
        for parameter in info.parameters:
            name, problem = parameter.name, ""
            if name in step.arguments and not is_reference(step.arguments[name]):
                try:
                    check_types(info, {name: step.arguments[name]}, complete=False)
                except InputError as error:
                    problem = f"{error} "
            if problem or (
                name not in step.arguments and (parameter.required or (lacks_any and name == info.needs_any[0]))
            ):
                choices = tuple(files.get((number, name), ()) or map(str, parameter.choices))[:_SHOWN_CHOICES]
                return Question(
                    text=problem + _worded(info, parameter, choices, chinese),
                    step=number,
                    parameter=name,
                    choices=choices,
                )
    return None


def _worded(info: SkillInfo, parameter: Parameter, choices: Sequence[str], chinese: bool) -> str:
    if choices and parameter.kind == "path":
        return (
            "有几个文件都可能是，要用哪一个？" if chinese else "Several files could be meant. Which one?"
        ) + _listed(choices)
    if parameter.hint.finds and not parameter.hint.writes:
        endings = ", ".join(parameter.hint.finds)
        return (
            f"这个文件夹里没有找到 {endings} 文件。要用哪个文件？"
            if chinese
            else f"I found no file here that ends in {endings}. Which file?"
        )
    wanted = _WANTED.get(
        parameter.kind, ("text", "文字") if parameter.kind == "string" else (parameter.type_name,) * 2
    )[chinese]
    names = " / ".join(info.needs_any) if parameter.name in info.needs_any else parameter.name
    asked = (
        f"{info.name} 还需要 {names}（{wanted}），请告诉我。"
        if chinese
        else f"{info.name} needs {names!r} ({wanted}). What should it be?"
    )
    return asked + _listed(choices)


def which_skill(request: str, tied: Sequence[SkillInfo]) -> Question:
    opening = (
        "有两个技能都合适，你指的是哪一个？"
        if has_cjk(request)
        else "Two skills fit about equally. Which did you mean?"
    )
    return Question(
        text=opening + _listed([f"{info.name}: {info.description}" for info in tied]),
        choices=tuple(info.name for info in tied),
    )


def _listed(choices: Sequence[str]) -> str:
    return "".join(f"\n{number}. {choice}" for number, choice in enumerate(choices, 1))
