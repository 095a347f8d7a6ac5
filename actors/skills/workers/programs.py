"""Runs a manifest's program. Its arguments are a list, and no shell reads them."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from mnemobus.actors.skills.api.decorator import SkillError
from mnemobus.schemas.skills import Call, CallOutcome

PLACEHOLDER = re.compile(r"\{\{\w+\}\}|(?<!\$)\{([^\W\d]\w*)\}")
"""Doubled braces, and a shell's ${NAME}, are the program's own."""
_STDERR_BYTES = 1500


def command_line(template: Sequence[str], arguments: Mapping[str, Any]) -> list[str]:
    """Fill in the placeholders. A word whose value is None is left out, and a list gives several words."""
    words: list[str] = []
    for word in template:
        names = [name for name in PLACEHOLDER.findall(word) if name in arguments]
        if any(arguments[name] is None for name in names):
            continue
        spread = next((name for name in names if isinstance(arguments[name], list)), None)
        for values in [{**arguments, spread: item} for item in arguments[spread]] if spread else [arguments]:
            filled = _fill_placeholders(word, values)
            is_text = any(isinstance(values[name], str) for name in names)
            if filled.startswith("-") and not word.startswith("-") and is_text and "--" not in words:
                raise SkillError(
                    f'{filled!r:.60} would be read as an option. Give another value, or put "--" before '
                    f"{word} in the manifest's command."
                )
            words.append(filled)
    return words


def _fill_placeholders(word: str, values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return str(value).lower() if isinstance(value, bool) else str(value)

    return PLACEHOLDER.sub(lambda match: text(values[match[1]]) if match[1] else match[0][1:-1], word)


def run_program(template: Sequence[str], call: Call) -> CallOutcome:
    words = command_line(template, call.arguments)
    with tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                words,
                cwd=call.working_directory,
                env=os.environ | call.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except (OSError, ValueError) as error:
            raise SkillError(f"Cannot start {words[0]}: {error}. Install it, or mend the manifest.") from error
        with process:
            assert process.stdout is not None
            printed = process.stdout.read(call.max_output_bytes)
            # The rest is read and dropped: stopping the program would leave its work half done.
            truncated = sum(map(len, iter(partial(process.stdout.read, 1 << 16), b""))) > 0
        text = printed.decode(errors="replace").rstrip("\r\n")
        if process.returncode:
            stderr.seek(max(0, stderr.seek(0, 2) - _STDERR_BYTES))
            message = stderr.read().decode(errors="replace").strip() or text[-_STDERR_BYTES:]
            raise SkillError(
                f"{words[0]} ended with status {process.returncode}" + (f": {message}" if message else ".")
            )
    return CallOutcome(output=text, text=text, truncated=truncated)
