import subprocess
from pathlib import Path


def files_holding(folder, *texts):
    """Names of the files under a folder whose bytes hold any of the texts."""
    # In another process, since closing a database's file here would drop this process's locks on it.
    patterns = [part for text in texts for part in ("-e", text)]
    done = subprocess.run(
        ["grep", "-rlaFs", "-D", "skip", *patterns, folder], capture_output=True, text=True, env={"LC_ALL": "C"}
    )
    assert Path(folder).is_dir() and not done.stderr
    return sorted(Path(line).name for line in done.stdout.splitlines())
