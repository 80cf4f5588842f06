"""The row that weighs the search for secrets."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path

from .peers import Bench
from .table import Sample, interleave, show


def _milliseconds(bench: Bench, command: Sequence[str], project: Path) -> float:
    start = time.perf_counter()
    bench.world.run(*command, cwd=project, check=True, timeout=600)
    return (time.perf_counter() - start) * 1e3


def scan(bench: Bench) -> None:
    world, files = bench.world, bench.options.scaled(200_000)
    small, large = (world.write(world.home / name / ".env", "KEY=value").parent
                    for name in ("scan-small", "scan-large"))
    for n in range(files):
        world.write(large / f"src/{n // 2000}/{n // 20}/file{n}.c", "")

    def added(first: bool) -> Sample:
        for index in world.home.glob(".local/state/devbox/projects/*/tree") if first else []:
            index.unlink()
        small_ms, large_ms = (_milliseconds(bench, ["devbox", "run", "true"], project)
                              for project in (small, large))
        return {"ms": large_ms - small_ms}
    added(first=True)
    show(f"Time that a tree of {files:,} files adds to a run, at launch and exit together",
         "2x find", interleave({
             "devbox": functools.partial(added, False),
             "devbox, first run": functools.partial(added, True),
             "find": lambda: {"ms": _milliseconds(bench, ["find", "-name", "*.pem"], large)},
         }, bench.options.rounds))
