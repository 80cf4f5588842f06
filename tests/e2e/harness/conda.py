"""Programs from conda-forge that Debian lacks, installed once for each user and version."""

import fcntl
import functools
import os
import shutil
import subprocess
from pathlib import Path

from .npm import CACHE

OTLP_RECEIVER = "otel-tui=0.7.1"
GH = "gh=2.102.0"
RECENT_GIT = "git=2.56.0"
CURRENT_NODE = "nodejs=26.10.0"
AWS_CLI = "awscli=2.36.47"
S3_SERVER = "minio-server=2025.01.20.14.49.07"
# Each with whether it needs its dependencies. The others run on the machine's Java and C compiler.
CURRENT_TOOLS = {CURRENT_NODE: True, "pip=26.2.1": True, "uv=0.12.21": True,
                 "gradle=9.3.1": False, "maven=3.9.16": False, "go=1.26.3": False}


@functools.cache
def is_available() -> bool:
    """CI must run every test, so there a missing micromamba is an error."""
    return "CI" in os.environ or shutil.which("micromamba") is not None


@functools.cache
def install(package: str, dependencies: bool = True, *beside: str) -> Path:
    """The package's program. Needs the network only the first time, and is missing without it."""
    name, _, version = package.partition("=")
    prefix = CACHE / f"conda-{name}-{version}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "conda.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any((prefix / "conda-meta").glob(f"{name}-{version}-*.json")):
            subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
                            "--channel", "conda-forge", *([] if dependencies else ["--no-deps"]),
                            package, *beside],
                           stdin=subprocess.DEVNULL, umask=0o022, check=False)
    return prefix / "bin" / name


def install_podman() -> Path:
    """The prefix with podman, its helpers and Docker's clients."""
    return install("podman=5.8.2", True, "crun=1.27", "aardvark-dns=1.16.0", "docker-cli=29.5.2",
                   "docker-compose=5.5.1", "docker-buildx=0.34.1").parents[1]
