"""The rows that weigh the view: work on files, beside no sandbox and other FUSE file systems."""

import functools
import json
import os
import random
import shlex
from pathlib import Path

from harness import World, registries, servers
from harness.world import Argument

from .peers import Bench
from .table import Sample, interleave, show

_MOUNTS = {
    "bindfs": "bindfs --no-allow-other . ../mount",
    "fuse-overlayfs": "fuse-overlayfs -o lowerdir=../empty,upperdir=.,workdir=../work ../mount"}


def _contenders(bench: Bench) -> dict[str, list[Argument]]:
    """Prefixes for a command. Each mounts anew, so that its first step finds nothing cached."""
    bench.world.sh("mkdir -p mount empty work", cwd=bench.world.home)
    plain = bench.world.write(bench.world.home / "plain/devbox/config.json",
                              '{"undo": {"max_size": 0}}').parents[1]
    prefixes: dict[str, list[Argument]] = {
        "devbox": ["devbox", "run", "--quiet"], "no sandbox": [],
        "devbox without undo": ["env", f"XDG_CONFIG_HOME={plain}", "devbox", "run", "--quiet"],
        "devbox --direct": ["devbox", "run", "--quiet", "--direct"]}
    for name, mount in _MOUNTS.items():
        script = f'{mount} 2>/dev/null; (cd ../mount; "$@"); umount ../mount'
        prefixes[name] = ["unshare", "-Urm", "sh", "-ec", script, "sh"]
    return {name: prefixes[name] for name in bench.options.chosen(list(prefixes))}


def _time_steps(world: World, project: Path, steps: dict[str, str], prepare: str,
                prefix: list[Argument]) -> Sample:
    world.sh(f"{prepare}\nsync -f .", cwd=project)
    script = "".join(f"a=$EPOCHREALTIME; eval {shlex.quote(step)} >/dev/null; "
                     "echo $a $EPOCHREALTIME\n" for step in steps.values())
    lines = world.run(*prefix, "bash", "-ec", script, cwd=project, check=True, timeout=600).stdout
    spans = [[float(time) for time in line.split()] for line in lines.splitlines()]
    return {f"{name}, ms": (end - start) * 1000 for name, (start, end) in zip(steps, spans) if name}


def _compare(bench: Bench, title: str, goal: str, project: Path, steps: dict[str, str],
             prepare: str = "") -> None:
    measure = functools.partial(_time_steps, bench.world, project, steps, prepare)
    show(title, goal, interleave({name: functools.partial(measure, prefix) for name, prefix
                                  in _contenders(bench).items()}, bench.options.rounds))


def _source(chance: random.Random) -> str:
    """Sizes as in source trees: a median of 2 KB, and a long tail."""
    lines = int(chance.lognormvariate(4, 1.1)) + 1
    return "".join(f"export const v{n} = '{chance.getrandbits(64):x}';\n" for n in range(lines))


def _tree(bench: Bench, name: str, count: int) -> Path:
    project, chance = bench.world.home / name, random.Random(1)
    for n in range(count):
        file = bench.world.write(project / f"src/{n // 400}/{n // 16}/f{n}.ts", _source(chance))
        os.utime(file, (1e9, 1e9))
    return project


def files(bench: Bench) -> None:
    count = bench.options.scaled(20_000)
    project = _tree(bench, "files", count)
    bench.world.sh(f"git init -q; git config gc.auto 0; git add .; {servers.GIT} commit -qm First; "
                   "tar cf .git/src.tar src", cwd=project)
    status, search = "git --no-optional-locks status", "! rg absent src"
    _compare(bench, f"git status, {count:,} files", "warm within 1.5x of no sandbox", project,
             {"cold": status, "": status, "warm": status})
    _compare(bench, f"rg, {count:,} files", "warm within 3x of no sandbox", project,
             {"cold": search, "": search, "warm": search})
    _compare(bench, f"Unpacking and removing {count:,} files", "tar within 3x of no sandbox",
             project, {"tar x": "mkdir x; tar xf .git/src.tar --no-same-owner -C x",
                       "rm -r": "rm -r x"}, "rm -rf x")


def undo(bench: Bench) -> None:
    world, count = bench.world, bench.options.scaled(100_000)
    project = _tree(bench, "undo", count)
    world.sh("mv src ../undo-source", cwd=project)
    edit = "for f in src/[0-9]/*/*; do echo new >$f; done"
    _compare(bench, "Overwriting 4,000 files that were there, and removing 8,000", "", project,
             {"overwrite": edit, "rm -r": "rm -r src/1?/ src/2?/"},
             "rm -rf src; mkdir src; cp -a ../undo-source/[0-9] ../undo-source/[12][0-9] src")

    def measure(command: str) -> Sample:
        world.sh("devbox clean undo; rm -rf src; cp -a ../undo-source src; "
                 "devbox run --quiet rm -r src; sync -f .", cwd=project, timeout=600)
        return _time_steps(world, project, {"restoring": command}, "", [])

    show(f"Bringing back {count:,} removed files", "within 2x of cp -a", interleave(
        {"devbox": functools.partial(measure, "devbox undo --yes"),
         "cp -a": functools.partial(measure, "cp -a ../undo-source src")}, bench.options.rounds))


def bulk(bench: Bench) -> None:
    project, size = bench.world.home / "bulk", bench.options.scaled(1024)
    project.mkdir()
    write = "dd if=/dev/zero of=large status=none"
    _compare(bench, f"One file of {size} MiB", "writes within 1.5x of no sandbox", project,
             {"write": f"{write} bs=1M count={size}", "read": "cat large", "": "rm large",
              "write and sync": f"{write} bs=1M count={size} conv=fsync"}, "rm -f large")


def tools(bench: Bench) -> None:
    world, count = bench.world, bench.options.scaled(2000)
    project = _tree(bench, "tsc", count)
    world.write(project / "tsconfig.json", '{"compilerOptions": {"rootDir": "src", "outDir": "o"}}')
    _compare(bench, f"tsc, {count:,} files", "within 10% of no sandbox", project,
             {"cold": "tsc", "warm": "tsc"}, "rm -rf o")

    project, chance = world.home / "ci", random.Random(2)
    names = [f"p{n}" for n in range(bench.options.scaled(200))]
    for name in names:
        content = {f"package/lib/{n // 10}/{n}.js": _source(chance) for n in range(40)}
        content["package/package.json"] = json.dumps({"name": name, "version": "1.0.0"})
        world.write(project / f"packs/{name}.tgz", registries.tarball(content))
    world.write(project / "package.json", json.dumps(
        {"name": "ci", "dependencies": {name: f"file:packs/{name}.tgz" for name in names}}))
    flags = "--offline --no-audit --no-update-notifier --cache /tmp/npm-cache"
    world.sh(f"npm install {flags}", cwd=project)
    _compare(bench, f"npm ci, {len(names)} packages of 40 files", "within 25% of no sandbox",
             project, {"": "rm -rf /tmp/npm-cache", "npm ci": f"npm ci {flags}"},
             "rm -rf node_modules")
