"""The row that weighs packages.min_age."""

import functools
import gzip
import json
import random
import time

from harness import Response, releases

from .jobs import distant_origin
from .peers import DEVBOX, Bench
from .table import Sample, interleave, show

HOST = "packages.bench.example"


def _large_packument(versions: int) -> bytes:
    """As of a package with nightly builds: 10 kB a version, and the last few young."""
    chance = random.Random(1)
    ages = {f"1.{number}.0": 24 * (versions - number) - 1 for number in range(versions)}
    return json.dumps({
        "dist-tags": {"latest": [*ages][-1]},
        "time": {version: releases.date(age) for version, age in ages.items()},
        "versions": {version: {
            "devDependencies": {f"some-dependency-{n}": f"^{n}.0.0" for n in range(290)},
            "dist": {"tarball": f"https://{HOST}/large/-/large-{version}.tgz",
                     "signature": chance.randbytes(300).hex()}} for version in ages}}).encode()


def packages(bench: Bench) -> None:
    world, project = bench.world, bench.world.home / "packages"
    names = [f"package-{n}" for n in range(bench.options.scaled(500))]
    small = releases.npm(f"https://{HOST}", dict.fromkeys(names, {"1.0.0": 9000}))
    text = _large_packument(bench.options.scaled(3000))
    large = Response(gzip.compress(text), 200, {"Content-Encoding": "gzip"})
    distant_origin(bench, HOST, lambda seen: large if seen.path == "/large" else small(seen))
    world.write(project / "package.json", json.dumps({"dependencies": dict.fromkeys(names, "1")}))
    flags = f"--registry https://{HOST}/ --cache cache --no-update-notifier --no-audit"

    def measure(script: str, age: str) -> Sample:
        world.write(world.home / ".config/devbox/config.json", json.dumps({"projects": {
            str(project): {"packages": {"min_age": age, "registries": [f"npm:https://{HOST}"]}}}}))
        world.sh("rm -rf node_modules cache", cwd=project)
        start = time.monotonic()
        world.run(*DEVBOX, "sh", "-ec", script, cwd=project, check=True, timeout=600)
        return {"seconds": time.monotonic() - start}

    measure(f"npm install {flags}", "0")
    fetch = f"curl -fsS --compressed -o /dev/null https://{HOST}/large"
    for title, script in [(f"npm ci of {len(names)} small packages", f"npm ci {flags}"),
                          (f"A packument of {len(text) // 10**6} MB", fetch)]:
        show(f"{title}, 20 ms away", "", interleave(
            {f"min_age {age}": functools.partial(measure, script, age) for age in ("48h", "0")},
            bench.options.rounds))
