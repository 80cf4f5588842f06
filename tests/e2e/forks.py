"""Steps that the tests of forks share. The fork is named `try`."""

import os
from pathlib import Path
from typing import Any

from harness.world import Result, World


def forked(world: World, script: str, project: bool = True, **options: Any) -> Result:
    flags = ["--fork-project"] if project else []
    return world.devbox("run", "--fork=try", *flags, "bash", "-ec", script, check=True, **options)


def diff(world: World, *arguments: str, **options: Any) -> str:
    return world.devbox("fork", "diff", "try", *arguments, check=True, **options).stdout


def names(world: World) -> list[str]:
    return diff(world, "--names").splitlines()


def apply(world: World, *flags: str, **options: Any) -> Result:
    return world.devbox("fork", "apply", "try", *flags, check=True, **options)


def fork_directory(world: World) -> Path:
    [state] = (world.home / ".local/state/devbox/projects").iterdir()
    return state / "forks/try"


def tree_of(root: Path) -> dict[str, tuple[int, bytes | str | None]]:
    """The mode and the content of everything below `root`."""
    def content(path: Path) -> bytes | str | None:
        return os.readlink(path) if path.is_symlink() else (
            path.read_bytes() if path.is_file() else None)
    paths = [Path(directory, name) for directory, inner, files in os.walk(root)
             for name in inner + files]
    return {str(path.relative_to(root)): (path.lstat().st_mode, content(path)) for path in paths}
