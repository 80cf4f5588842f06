"""Projects and running sandboxes, for the tests of the view."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.process import named_child
from harness.world import Result, World

SECRET = "hunter2-0123456789"
PLANT = "touch /tmp/planted-code-ran"
PLANTED = Path("/tmp/planted-code-ran")


def make_repository(world: World, script: str = "") -> None:
    """Makes the project a repository, and commits what `script` leaves there."""
    world.write(world.home / ".gitconfig", "[user]\nname = Tess\nemail = tess@example.com\n"
                "[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
    world.sh(f"git init -q; echo one >file\n{script}\ngit add -A; git commit -qm first")


def inside(world: World, script: str, *flags: str | Path, **options: Any) -> Result:
    """Runs a bash script in a sandbox. Unless `check=False`, it must succeed."""
    return world.devbox("run", *flags, "bash", "-ec", script, **{"check": True, **options})


def held(world: World, *flags: str) -> dict[str, str]:
    """The state of each held change, by its path in the project."""
    lines = world.devbox("changes", "--json", "--held", *flags, check=True).stdout.splitlines()
    return {str(Path(change["path"]).relative_to(world.project)): change["state"]
            for change in map(json.loads, lines)}


class Live:
    """A sandbox that stays up and runs one script after another."""

    def __init__(self, world: World, *flags: str | Path, prefix: Sequence[str] = ()) -> None:
        self.process = world.start(*prefix, "devbox", "run", *flags, "bash")
        self._world = world
        self._count = 0
        self.run("true")

    @property
    def server(self) -> int:
        """The process that serves its view."""
        return named_child(self.process.pid, "devbox-view")

    def settle(self) -> None:
        """Returns once the sandbox sees all that the host has done so far, as `exec` promises."""
        runs = map(json.loads, self._world.devbox("ps", "--json", check=True).stdout.splitlines())
        run = next(run["run"] for run in runs if run["pid"] == self.process.pid)
        self._world.devbox("exec", "--run", run, "true", check=True)

    def run(self, script: str) -> str:
        """Returns what the script printed, errors included."""
        self._count += 1
        start, mark = len(self.process.stdout), f"<done {self._count}>"
        self.process.send(f"eval {shlex.quote(script)} 2>&1 </dev/null; echo '{mark}'\n")
        self.process.wait_for(mark + "\n")
        return self.process.stdout[start:].partition(mark)[0]

    def end(self) -> str:
        """Returns all that devbox said."""
        assert self.process.wait() == 0, self.process.stderr
        return self.process.stderr


def unmounted(code: str) -> str:
    """A command that runs Python where nothing is mounted, with the project open as `project`."""
    program = f"import os; project = dict(src_dir_fd=5, dst_dir_fd=5); {code}"
    return ("bwrap --unshare-user --ro-bind /usr /usr --symlink usr/lib /lib "
            f"--symlink usr/lib64 /lib64 /usr/bin/python3 -c {shlex.quote(program)} 5<.")
