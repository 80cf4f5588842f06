"""A way to the origin: a shell whose commands' traffic passes one contender."""

import contextlib
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import World
from harness.process import descendants, process_status
from harness.world import Argument, as_user

# The contender has a core to itself. On two cores, client and origin share the other.
_CORES = sorted(os.sched_getaffinity(0))
CLIENT_CORE, ORIGIN_CORE, PROXY_CORE = _CORES[0], _CORES[(len(_CORES) - 1) // 2], _CORES[-1]

_SHELL = ["bash", "-s", "client-shell"]
_DONE = "done with status "


class Route:
    """`sandbox` is a command that the shell runs under; `server` is the id of a running proxy."""

    def __init__(self, world: World, sandbox: Sequence[Argument] = (), server: int | None = None,
                 env: Mapping[str, str] = {}, cwd: Path | None = None) -> None:
        self._shell = subprocess.Popen(
            as_user("taskset", "-c", PROXY_CORE, *sandbox, *_SHELL), stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True, cwd=cwd or world.project, env={**world.env, **env},
            start_new_session=True)
        self.pid = server or self._shell.pid
        self.run(f"taskset -pc {CLIENT_CORE} $$; export OPENSSL_CONF={world.env['OPENSSL_CONF']}")

    def run(self, script: str) -> str:
        assert self._shell.stdin and self._shell.stdout
        self._shell.stdin.write(f"{{ {script}\n}} </dev/null; printf '\\n{_DONE}%s\\n' $?\n")
        self._shell.stdin.flush()
        output = ""
        for line in self._shell.stdout:
            if line.startswith(_DONE):
                assert line == f"{_DONE}0\n", f"{script}, in {self._shell.args!r}: {output}"
                return output
            output += line
        raise AssertionError(f"{self._shell.args!r} ended")

    def load(self, mode: str, count: int, seconds: float = 0) -> dict[str, Any]:
        """The client's figures, and the contender's "cpu" seconds meanwhile."""
        output, cpu = self.measure(f"bench-load {mode} {count} {seconds}")
        return {**json.loads(output), "cpu": cpu}

    def measure(self, script: str) -> tuple[str, float]:
        before = self._cpu_seconds()
        output = self.run(script)
        return output, self._cpu_seconds() - before

    def processes(self) -> list[int]:
        """The contender's own, without the shell and what that runs."""
        everything = {self.pid: [""], **descendants(self.pid)}
        shells = [pid for pid, words in everything.items()
                  if [os.path.basename(words[0]), *words[1:]] == _SHELL]
        clients = {*shells, *(pid for shell in shells for pid in descendants(shell))}
        return [pid for pid in everything if pid not in clients]

    def _cpu_seconds(self) -> float:
        """User and system time, with that of children that have ended."""
        ticks = 0
        for pid in self.processes():
            with contextlib.suppress(OSError):
                ticks += sum(map(int, process_status(pid)[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        self._shell.communicate()
