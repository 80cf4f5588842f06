"""Programs from npm, installed once for each user and each version of their list."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "devbox-dev")
TEST_TOOLS = Path(__file__).resolve().parents[1] / "tools/package.json"
CURRENT_TOOLS = TEST_TOOLS.parent / "current/package.json"
AGENTS = TEST_TOOLS.parent / "agents/package.json"
APIS = TEST_TOOLS.parent / "apis/package.json"


@functools.cache
def install(manifest: Path) -> Path:
    """The node_modules directory for a package.json. Needs the network only the first time."""
    prefix = CACHE / f"npm-{hashlib.sha256(manifest.read_bytes()).hexdigest()[:16]}"
    prefix.mkdir(parents=True, exist_ok=True)
    with open(prefix / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            shutil.copy(manifest, prefix)
            subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"],
                           cwd=prefix, stdin=subprocess.DEVNULL, umask=0o022, check=True)
            (prefix / "complete").touch()
    return prefix / "node_modules"
