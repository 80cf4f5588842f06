"""Rows that time whole commands: launches, and devbox's other commands."""

import functools
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import vm as guest
from harness.images import Layer, busybox, write_image
from harness.world import Argument

from .peers import DEVBOX, HOSTS, Bench
from .proxying import request_rate
from .route import Route
from .table import Sample, Samples, interleave, show

_BWRAP = ("bwrap --unshare-user --unshare-pid --unshare-ipc --unshare-uts --ro-bind / / "
          "--dev /dev --proc /proc --tmpfs /tmp --die-with-parent").split()


def time_command(bench: Bench, command: Sequence[Argument], cwd: Path | None = None) -> Sample:
    """The median of as many runs as fit into half a sample's time, and at least three."""
    results = Path("/tmp/hyperfine.json")

    def runs(count: int) -> dict[str, float]:
        bench.world.run("hyperfine", "--shell=none", "--runs", count, "--export-json", results,
                        shlex.join(map(str, command)), cwd=cwd, check=True, timeout=600)
        figures: dict[str, float] = json.loads(results.read_text())["results"][0]
        return figures
    figures = runs(max(3, int(bench.options.seconds / 2 / runs(1)["median"])))
    return {"ms": figures["median"] * 1e3, "CPU ms": (figures["user"] + figures["system"]) * 1e3}


def _time_each(bench: Bench, commands: Mapping[str, Sequence[Argument]]) -> Samples:
    return interleave({name: functools.partial(time_command, bench, command)
                       for name, command in commands.items()}, bench.options.rounds)


def _bare_tools(bench: Bench, *command: str) -> tuple[Path, list[str], list[str]]:
    """The ruleset, and pasta's and bwrap's arguments, of a run, less what only devbox can give."""
    plan = bench.world.devbox("run", "--dry-run", *command, check=True).stdout
    _, ruleset, *pasta, bwrap = plan.split("\n\n")
    needs_devbox = re.compile(r"--(file|ro-bind-data|as-pid-1)|^ *-- |/homes/")
    lines = [line for line in bwrap.splitlines() if not needs_devbox.search(line)]
    return (bench.world.write("/tmp/ruleset", ruleset + "\n"),
            shlex.split(re.sub(r"--netns \S+ --no-netns-quit", "", "".join(pasta))),
            shlex.split(" ".join(lines)))


def launch(bench: Bench) -> None:
    ruleset, pasta, bwrap = _bare_tools(bench, *DEVBOX[2:], "true")
    bare = f"/usr/sbin/nft -f {ruleset} && exec {shlex.join(bwrap)} true"
    show("Launch with a filtered network",
         "15x sandbox-runtime, 2x firejail, within 1.25x of the bare tools", _time_each(bench, {
             "devbox run --proxy true": [*DEVBOX, "true"],
             "sandbox-runtime": [*bench.sandbox_runtime(False), "true"],
             "sandbox-runtime with TLS termination": [*bench.sandbox_runtime(True), "true"],
             "firejail, no filter": ["firejail", "--quiet", "true"],
             "bare pasta, nft and bwrap": [*pasta, "--", "sh", "-c", bare]}))
    ruleset, _, bwrap = _bare_tools(bench, "true")
    bare = f"/usr/sbin/nft -f {ruleset} && exec {shlex.join(bwrap)} true"
    show("Launch with no network", "within 2x of bare bwrap", _time_each(bench, {
        "devbox run true": ["devbox", "run", "true"],
        "bare bwrap, three mounts": [*_BWRAP, "--unshare-net", "true"],
        "bare bwrap, devbox's mounts": [*bwrap, "--unshare-net", "true"],
        "bare unshare, nft and bwrap": ["unshare", "-Urn", "sh", "-c", bare]}))


def vm(bench: Bench) -> None:
    config = guest.configure(bench.world, "bwrap")
    line = "devbox run --backend vm true"
    # devbox does not reap QEMU, so the CPU time would leave that out.
    show("Launch in a VM, under emulation", "1,150 ms", interleave(
        {line: lambda: {"ms": time_command(bench, line.split())["ms"]}}, bench.options.rounds),
         compare=False)
    config.unlink()


def shims(bench: Bench) -> None:
    world, project = bench.world, bench.world.home / "shims"
    world.write(project / ".devbox.json", "{}")
    world.write(project / "tools/go", "#!/bin/sh\n", 0o755)
    path = f"PATH={project}/tools:{world.env['PATH']}"
    world.run("env", path, "devbox", "setup", "--yes", check=True)
    lines = {"devbox run": "devbox run go", "devbox auto": "devbox auto go",
             "a shim": f"{world.home}/.local/state/devbox/shims/go"}
    show("Launch through a shim or auto", "under 3 ms more than devbox run", interleave(
        {name: functools.partial(time_command, bench, ["env", path, *line.split()], project)
         for name, line in lines.items()}, bench.options.rounds))
    world.devbox("setup", "--undo", "--yes", check=True)


def image(bench: Bench) -> None:
    archive = Path("/tmp/image.tar")
    write_image(archive, "bench", busybox(), Layer().programs("/usr/bin/true"))
    bench.world.devbox("run", "--image", archive, "true", check=True)
    show("Launch in a cached image", "under 5 ms more than devbox run", _time_each(bench, {
        "devbox run --image": ["devbox", "run", "--image", archive, "true"],
        "devbox run": ["devbox", "run", "true"]}))


def _project(bench: Bench, name: str, rules: int = 0, files: int = 0, runs: int = 0) -> Path:
    """A trusted project with one run behind it, and as many more things as asked."""
    world, project = bench.world, bench.world.home / name
    allow = [f"GET host{n}.example.org/{n}/**" if n % 2 else f"*.zone{n}.example.org"
             for n in range(rules)]
    world.write(project / ".devbox.json", json.dumps({"network": {"allow": [*allow, HOSTS]}}))
    for n in range(files):
        world.write(project / f"src/{n // 2000}/{n // 20}/file{n}.c", "")
    world.devbox("trust", "--yes", cwd=project, check=True)

    state = world.home / ".local/state/devbox"
    earlier = set(state.rglob("*.jsonl"))
    world.devbox("run", "bench-load", "new-hosts", 10, 0, cwd=project, check=True)
    (log,) = set(state.rglob("*.jsonl")) - earlier
    for n in range(runs):
        past = f"{log.stem[:9]}000000-{n:06x}"
        log.with_stem(past).write_text(log.read_text().replace(log.stem, past))
    return project


def scale(bench: Bench) -> None:
    rules, files, runs = map(bench.options.scaled, (10_000, 200_000, 10_000))
    projects = {"small": _project(bench, "scale-small"),
                f"{rules:,} rules": _project(bench, "scale-rules", rules=rules),
                f"{files:,} files": _project(bench, "scale-files", files=files),
                f"{runs:,} past runs": _project(bench, "scale-runs", runs=runs)}

    def measure(project: Path) -> Sample:
        launched = time_command(bench, ["devbox", "run", "true"], project)
        route = Route(bench.world, ["devbox", "run", "--quiet"], cwd=project)
        rate = request_rate(bench, route)
        route.close()
        return {"launch, ms": launched["ms"], **rate}
    show("Large projects", "within 10% of the small one, apart from the scan for secrets",
         interleave({name: functools.partial(measure, project)
                     for name, project in projects.items()}, bench.options.rounds))


def commands(bench: Bench) -> None:
    rules, files, runs = map(bench.options.scaled, (10_000, 200_000, 10_000))
    projects = {"small": _project(bench, "commands-small", files=10),
                "large": _project(bench, "commands-large", rules, files, runs)}
    for project in projects.values():
        bench.world.devbox("run", "--fork=trial", "--fork-project", "sh", "-c",
                           "echo change >src/0/0/file0.c", cwd=project, check=True)

    def measure(line: str) -> Sample:
        return {f"{size}, ms": time_command(bench, ["devbox", *line.split()], project)["ms"]
                for size, project in projects.items()}
    lines = ["logs", "logs --json", "logs -n 1000", "logs --run last", "logs --summary", "report",
             "doctor", "fork diff trial", "allow example.net"]
    show(f"Other commands. Large: {rules:,} rules, {files:,} files and {runs:,} past runs", "",
         interleave({line: functools.partial(measure, line) for line in lines},
                    bench.options.rounds), compare=False)
