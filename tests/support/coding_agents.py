"""Runs the real coding agents against a scripted model, each with a throwaway HOME and no other environment."""

import json
import os
import shutil
import subprocess
from pathlib import Path

_ARGUMENTS = {
    "claude": ["-p"],
    "codex": ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"],
    "gemini": ["--model", "gemini-2.5-flash", "-p"],
}
_CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
}


def program_of(client):
    """Only from CODING_AGENTS_BIN, so that nobody's own installation is run."""
    folder = os.environ.get("CODING_AGENTS_BIN")
    return folder and shutil.which(client, path=folder)


class CodingAgents:
    def __init__(self, home: Path, model):
        url = f"http://127.0.0.1:{model.server_port}"
        for name, text in {
            ".codex/config.toml": _CODEX_SETTINGS.format(url=url),
            ".gemini/settings.json": json.dumps(_GEMINI_SETTINGS),
        }.items():
            (home / name).parent.mkdir(parents=True)
            (home / name).write_text(text)
        self.env = {
            "HOME": str(home),
            "PATH": os.pathsep.join([str(Path(shutil.which("node") or "/usr/bin/node").parent), "/usr/bin", "/bin"]),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_AUTH_TOKEN": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "scripted",
        }

    def prompt(self, client, text, cwd, *flags):
        command = [program_of(client), *_ARGUMENTS[client], text, *flags]
        done = subprocess.run(
            command, env=self.env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done
