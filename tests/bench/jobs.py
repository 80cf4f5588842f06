"""Rows that time everyday work with and without a sandbox, on every core."""

import functools
import json
import os
import random
import time
from pathlib import Path

from harness import registries, servers
from harness.origins import Handler, Response
from harness.world import Argument

from .peers import DEVBOX, Bench
from .table import Sample, interleave, show


def _time(bench: Bench, project: Path, clean: str, script: str, *sandbox: Argument) -> Sample:
    bench.world.sh(f"rm -rf {clean}; sync -f .", cwd=project)
    start = time.monotonic()
    bench.world.run(*sandbox, "sh", "-ec", script, cwd=project, check=True, timeout=600,
                    env={"NODE_EXTRA_CA_CERTS": str(bench.origin_authority)})
    return {"seconds": time.monotonic() - start}


def _compare(bench: Bench, title: str, project: Path, clean: str, script: str) -> None:
    measure = functools.partial(_time, bench, project, clean, script)
    show(title, "within 10% of no sandbox", interleave(
        {"devbox": functools.partial(measure, *DEVBOX), "no sandbox": measure},
        bench.options.rounds))


def put_at_a_distance(bench: Bench, name: str, behind: str, *megabits: str) -> None:
    """Makes `name` a way to port 443 of the address `behind`, with 20 ms of round trip."""
    world = bench.world
    relay = world.write("/tmp/distance.py", Path(__file__).with_name("distance.py").read_text())
    address = world.address_of(name)
    world.serve(address, 443, "python3", relay, address, behind, *megabits)


def distant_origin(bench: Bench, name: str, handler: Handler, *megabits: str) -> None:
    world = bench.world
    behind = world.https(f"behind.{name}", handler, tls=world.authority.server_context(name))
    put_at_a_distance(bench, name, behind.address, *megabits)


def npm(bench: Bench) -> None:
    host, project = "npm.bench.example", bench.world.home / "npm"
    names = [f"package-{n}" for n in range(bench.options.scaled(500))]
    distant_origin(bench, host, registries.static(registries.npm_files(host, names)))
    manifest = {"name": "project", "dependencies": dict.fromkeys(names, "1.0.0")}
    bench.world.write(project / "package.json", json.dumps(manifest))
    _compare(bench, f"npm install of {len(names)} small packages, 20 ms away", project,
             "node_modules package-lock.json cache",
             f"npm install --registry https://{host}/ --cache cache --no-update-notifier")


def cache(bench: Bench) -> None:
    host, world = "registry.npmjs.org", bench.world
    chance = random.Random(1)
    # Most packages are small, and a few carry most of the bytes.
    sizes = {f"package-{n}": int(chance.lognormvariate(9.5, 2))
             for n in range(bench.options.scaled(500))}
    files: dict[str, Response] = {}
    for name, size in sizes.items():
        content = {f"package/{n}.js": chance.randbytes(size // 12).hex() for n in range(12)}
        files |= registries.npm_files(host, [name], content)
    distant_origin(bench, host, registries.static(files), "100")
    first, second = world.home / "first", world.home / "second"
    world.write(first / "package.json", json.dumps({"dependencies": dict.fromkeys(sizes, "1")}))
    world.run(*DEVBOX, "npm", "install", cwd=first, check=True, timeout=600)
    world.sh(f"mkdir {second}; cp {first}/package*.json {second}")
    megabytes = sum(sizes.values()) // 10**6
    measure = functools.partial(_time, bench, second, "node_modules /tmp/npm-cache")
    install = "npm ci --no-audit --no-update-notifier --cache /tmp/npm-cache"
    world.https("near.bench.example", registries.static(files))
    inside = functools.partial(measure, install, *DEVBOX, "--allow", "@npm")
    show(f"npm ci of {len(sizes)} packages, {megabytes} MB, in a second project, 20 ms away at "
         "100 Mbit/s", "twice as fast as no sandbox", interleave({
             "devbox": inside, "no sandbox": functools.partial(measure, install),
             "devbox --direct": functools.partial(inside, "--direct"),
             "no sandbox, with the registry next door":
                 functools.partial(measure, f"{install} --registry https://near.bench.example/")},
             bench.options.rounds))


def git(bench: Bench) -> None:
    host, project, root = "git.bench.example", bench.world.home / "git", Path("/tmp/git")
    megabytes = bench.options.scaled(200)
    for n in range(megabytes * 10):
        bench.world.write(root / f"repo/{n // 50}/{n}", os.urandom(100_000))
    bench.world.sh(f"git init -q; git config core.compression 0; git add .; {servers.GIT} commit "
                   "-qm First; git repack -qadb --window=0", cwd=root / "repo")
    distant_origin(bench, host, servers.git_http(root))
    project.mkdir()
    _compare(bench, f"git clone of {megabytes} MB, 20 ms away", project, "repo",
             f"git clone -q https://{host}/repo")


def build(bench: Bench) -> None:
    project, count = bench.world.home / "build", bench.options.scaled(24)
    for n in range(count):
        bench.world.write(project / f"unit{n}.cpp", f"""#include <map>
            #include <string>
            int count{n}(std::map<std::string, int>& words) {{ return ++words["{n}"]; }}""")
    _compare(bench, f"A C++ build of {count} files", project, "*.o",
             'ls *.cpp | xargs -n 1 -P "$(nproc)" g++ -O2 -c')
