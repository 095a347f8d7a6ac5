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
            is_needed = parameter.required or (lacks_any and name == info.needs_any[0])
            if problem or (is_needed and name not in step.arguments):
                choices = tuple(files.get((number, name), ()) or map(str, parameter.choices))[:_SHOWN_CHOICES]
                text = problem + _question_text(info, parameter, choices, chinese)
                return Question(text=text, step=number, parameter=name, choices=choices)
    return None


def _question_text(info: SkillInfo, parameter: Parameter, choices: Sequence[str], chinese: bool) -> str:
    if choices and parameter.kind == "path":
        opening = "有几个文件都可能是，要用哪一个？" if chinese else "Several files could be meant. Which one?"
        return opening + _numbered_list(choices)
    if parameter.hint.finds and not parameter.hint.writes:
        endings = ", ".join(parameter.hint.finds)
        if chinese:
            return f"这个文件夹里没有找到 {endings} 文件。要用哪个文件？"
        return f"I found no file here that ends in {endings}. Which file?"
    fallback = ("text", "文字") if parameter.kind == "string" else (parameter.type_name,) * 2
    wanted = _WANTED.get(parameter.kind, fallback)[chinese]
    names = " / ".join(info.needs_any) if parameter.name in info.needs_any else parameter.name
    if chinese:
        return f"{info.name} 还需要 {names}（{wanted}），请告诉我。" + _numbered_list(choices)
    return f"{info.name} needs {names!r} ({wanted}). What should it be?" + _numbered_list(choices)


def which_skill(request: str, tied: Sequence[SkillInfo]) -> Question:
    chinese = has_cjk(request)
    opening = "有两个技能都合适，你指的是哪一个？" if chinese else "Two skills fit about equally. Which did you mean?"
    options = _numbered_list([f"{info.name}: {info.description}" for info in tied])
    return Question(text=opening + options, choices=tuple(info.name for info in tied))


def _numbered_list(choices: Sequence[str]) -> str:
    return "".join(f"\n{number}. {choice}" for number, choice in enumerate(choices, 1))
