"""The rows that time the log: queries over a large one and over many, and its hash chain."""

import functools
import hashlib
import json
import random
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from browser import Page

from .launching import time_command
from .peers import HOSTS, Bench
from .proxying import request_rate
from .route import Route
from .table import Sample, interleave, show

_HOSTS = ["api.example.com", "packages.example.org", *(f"cdn{n}.example.net" for n in range(40))]
_COMMANDS = ["claude", "npm install", "node install.js in node_modules/sharp", "git", "curl"]
_JQ_SUMMARY = "reduce (inputs | .host // empty) as $host ({}; .[$host] += 1)"


def chained(lines: Iterable[str]) -> Iterator[str]:
    digest = ""
    for number, line in enumerate(lines, 1):
        start = f'{line[:-2]},"chain":"{number}:'
        digest = hashlib.sha256((digest + start).encode()).hexdigest()[:32]
        yield f'{start}{digest}"}}\n'


def log_lines(run: str, count: int) -> Iterator[str]:
    """A day's log as a run writes it: 2% denials, and 32 requests in flight."""
    chance = random.Random(1)
    start, waiting = time.time() - 86_400, []
    yield f'{{"devbox_log":2,"run":"{run}","time":"2020-01-01T00:00:00.000Z","command":"sh"}}\n'
    for number in range(1, count + 1):
        start += chance.expovariate(count / 80_000) * (0.2 if number * 9 // count % 2 else 1.6)
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(start))
        denied = chance.random() < 0.02
        host = _HOSTS[int(len(_HOSTS) * chance.random() ** 4)]
        decision = ('"deny","reason":"no_rule"' if denied
                    else f'"allow","rule":"{host}","reason":"allow_rule"')
        attempt = (f'{{"id":{number},"time":"{stamp}.{int(start % 1 * 1000):03}Z",'
                   f'"decision":{decision},"protocol":"https","method":"GET",'
                   f'"host":"{"up." * denied}{host}","port":443,"path":"/items/{number:x}?page=",'
                   f'"process":{{"pid":{7 + number % 5},"command":"{_COMMANDS[number % 5]}"}}')
        if denied:
            yield attempt + ',"status":403,"duration_ms":0.120}\n'
            continue
        yield attempt + "}\n"
        waiting.append(f'{{"end":{number},"address":"203.0.113.7","status":200,"head_bytes_up":210,'
                       f'"bytes_up":{chance.randrange(900)},"bytes_down":{chance.randrange(9**5)},'
                       f'"duration_ms":{chance.random() * 300:.3f}}}\n')
        if len(waiting) > 32:
            yield waiting.pop(chance.randrange(32))
    yield from waiting
    yield '{"event":"end","exit":0}\n'


def _project(bench: Bench, records: int) -> tuple[Path, Path]:
    project = bench.world.home / f"logs-{records}"
    project.mkdir()
    state = bench.world.home / ".local/state/devbox"
    earlier = set(state.rglob("*.jsonl"))
    bench.world.devbox("run", "true", cwd=project, check=True)
    (log,) = set(state.rglob("*.jsonl")) - earlier
    with log.open("w") as file:
        file.writelines(chained(log_lines(log.stem, records)))
    return project, log


def logs(bench: Bench) -> None:
    world, records = bench.world, bench.options.scaled(1_000_000)
    small, _ = _project(bench, 100)
    large, log = _project(bench, records)

    def measure(line: str) -> Sample:
        script = f"exec /usr/bin/time -f '%e %M' {line} >/dev/null"
        seconds, kibibytes = map(float, world.sh(script, cwd=large).stderr.split()[-2:])
        return {"seconds": seconds, "MiB": kibibytes / 1024}

    def compare(title: str, flags: str, jq: str) -> None:
        show(f"{title} {records:,} records", "20x jq, in under 100 MiB", interleave({
            f"devbox logs {flags}": functools.partial(measure, f"devbox logs {flags}"),
            "jq": functools.partial(measure, f"jq {jq} {log}")}, bench.options.rounds))
    compare("Filtering", "--denied --json", """-c 'select(.decision == "deny")'""")
    compare("Summarising", "--summary", f"-n '{_JQ_SUMMARY}'")
    world.devbox("logs", "--verify", cwd=large, check=True)
    show(f"Verifying {records:,} records", "a second for a million", interleave(
        {"devbox logs --verify": functools.partial(measure, "devbox logs --verify")},
        bench.options.rounds), compare=False)
    last = ["devbox", "logs", "-n", "50"]
    show("devbox logs -n 50", "the same at any size", interleave({
        "100 records": functools.partial(time_command, bench, last, small),
        f"{records:,} records": functools.partial(time_command, bench, last, large)},
        bench.options.rounds))

    written = measure("devbox report -o /tmp/report.html")["seconds"]
    began = time.monotonic()
    page = Page(world, Path("/tmp/report.html"))
    opened = time.monotonic() - began
    search = json.dumps("#search=sharp+/items/a")
    searched = page.evaluate(f"""const began = performance.now();
        history.pushState(null, "", {search});
        dispatchEvent(new Event("popstate")); performance.now() - began""")
    show(f"The report of {records:,} records", "usable", {"seconds": [{
        "to write": written, "to start Chromium and open": opened, "to search": searched / 1000}]},
        compare=False)


def chain(bench: Bench) -> None:
    """Verifying hashes what the writer did, and also reads the file: an upper bound on its cost."""
    project, _ = _project(bench, 0)

    def measure() -> Sample:
        route = Route(bench.world, ["devbox", "run", "--quiet", "--allow", HOSTS], cwd=project)
        serving = request_rate(bench, route)["CPU s per 10k"]
        route.close()
        [totals] = bench.world.logs("--run", "last", "--by", "run", cwd=project)
        used = bench.world.sh("TIMEFORMAT=%3U; time devbox logs --run last --verify", cwd=project)
        hashing = float(used.stderr) / totals["requests"] * 1e4
        return {"% of a small request's CPU": 100 * hashing / serving}
    show("The hash chain", "under 3%", interleave({"devbox": measure}, bench.options.rounds),
         compare=False)
