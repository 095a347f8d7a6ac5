"""Kills a process at a chosen point of a three-tool turn."""

import json
import os
import signal
import threading
from collections import Counter
from typing import Any

from tests.support.installation import installation, wait_for
from tests.support.scripted_model import ScriptedModel

PROCESSES = ("broker", "agent", "skills", "embedder")
"""By an actor in each."""
POINTS = ("model 0", "tool 0", "model 1", "tool 1", "model 2", "tool 2", "model 3")
MANIFEST = """[[skill]]
name = "mark"
description = "Leave a mark, and wait while there is a file called hold."
effects = "write"
command = ["sh", "-c", "echo $0 >> marks; while [ -e hold$0 ]; do sleep 0.02; done", "{number}"]
parameters = { number = { type = "integer" } }
"""


def faults(kills: list[tuple[str, str]]) -> list[str]:
    """Run one turn for each kill, and return what went wrong."""
    found = []
    with (
        ScriptedModel() as model,
        installation(**{f"model__{name}": value for name, value in model.settings.items()}) as made,
    ):
        (made.cwd / "mark.toml").write_text(MANIFEST)
        made.env |= {"MNEMOBUS_SKILLS__PATHS": str(made.cwd / "mark.toml"), "MNEMOBUS_MEMORY__USE_MODEL": "false"}
        made.json("skill", "list")
        for number, (process, point) in enumerate(kills):
            found += [
                f"{process} at {point}: {fault}" for fault in _one_turn(made, model, process, point, f"s{number}")
            ]
    return found


def _one_turn(made: Any, model: ScriptedModel, process: str, point: str, session: str) -> list[str]:
    kind, at = point.split()[0], int(point.split()[1])
    asked, released = Counter[int](), threading.Event()
    marks, hold = made.cwd / "marks", made.cwd / f"hold{at}"
    marks.write_text("")
    if kind == "tool":
        hold.touch()

    def respond(request: Any) -> list[Any]:
        step = sum(message["role"] == "tool" for message in request["messages"])
        asked[step] += 1
        return [released] * (kind == "model" and step == at) + [
            ("mark", json.dumps({"number": step})) if step < 3 else "Finished"
        ]

    model.respond = respond
    wait_for(lambda: all(actor["state"] == "running" for actor in made.actors().values()))
    victim = made.actors()[process]["pid"]
    client = made.start("ask", "Leave three marks", "--session", session, "--mode", "auto", "--json")
    wait_for(lambda: asked[at] if kind == "model" else str(at) in marks.read_text())
    os.kill(victim, signal.SIGKILL)
    released.set()
    hold.unlink(missing_ok=True)
    reply = json.loads(client.communicate(timeout=120)[0])
    replies = [record for record in made.json("history", "--session", session)["records"] if record["role"] != "user"]
    # A model call that was under way is not a finished one.
    expected = {step: (1, 2) if (kind, step, process) == ("model", at, "agent") else (1,) for step in range(4)}
    statuses = ["unknown" if (kind, step, process) == ("tool", at, "skills") else "ok" for step in range(3)]
    checks = {
        f"the reply is {reply}": reply.get("text") == "Finished" and len(replies) == 1,
        f"the model was asked {dict(asked)}": all(asked[step] in times for step, times in expected.items()),
        f"the marks are {marks.read_text().split()}": marks.read_text().split() == ["0", "1", "2"],
        "a step has the wrong status": [step["status"] for step in reply.get("steps", ())] == statuses,
    }
    return [fault for fault, is_right in checks.items() if not is_right]
