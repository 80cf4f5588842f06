"""Rows that time traffic through a running proxy."""

import functools
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.process import proxy_pid

from .peers import DEVBOX, FILES, ORIGIN, PLAIN_PORT, Bench
from .route import Route
from .table import Sample, Samples, interleave, median, show

INTERCEPTING = ["devbox", "Squid", "mitmproxy", "sandbox-runtime"]
HTTP1 = [*INTERCEPTING, "nginx"]
RELAY = "HAProxy as a bare TCP relay"


def _sample(bench: Bench, names: Sequence[str], measure: Callable[[Route], Sample]) -> Samples:
    contenders = {name: functools.partial(measure, bench.route(name))
                  for name in bench.options.chosen(names)}
    return interleave(contenders, bench.options.rounds)


def _rate(requests: int, seconds: float, cpu: float) -> Sample:
    return {"requests/s": requests / seconds, "CPU s per 10k": cpu / requests * 1e4}


def _throughput(size: int, seconds: float, cpu: float) -> Sample:
    return {"MB/s": size / 1e6 / seconds, "CPU s per GiB": cpu / size * 2**30}


def request_rate(bench: Bench, route: Route, mode: str = "kept-alive", count: int = 32) -> Sample:
    figures = route.load(mode, count, bench.options.seconds)
    return _rate(figures["requests"], figures["seconds"], figures["cpu"])


def small(bench: Bench) -> None:
    show("1 KiB HTTPS requests on 32 kept-alive connections",
         "3x Squid's rate and a third of its CPU; 50x mitmproxy; CPU within 1.1x of nginx",
         _sample(bench, [*HTTP1, RELAY], lambda route: request_rate(bench, route)))
    print()
    for name in bench.options.chosen(HTTP1):
        print(f"- {name}: {bench.route(name).load('kept-alive', 1)['tls']}")


def curl(bench: Bench) -> None:
    count = bench.options.scaled(20_000)

    def measure(route: Route) -> Sample:
        start = time.monotonic()
        output, cpu = route.measure("curl -fsSZ --parallel-max 32 --no-progress-meter "
                                    f"'https://{ORIGIN}/small?[1-{count}]' | wc -c")
        assert int(output) == count * 1024
        seconds = time.monotonic() - start
        return _rate(count, seconds, 0 if route is bench.route("direct") else cpu)
    show("1 KiB HTTPS requests by curl, 32 at a time", "3x Squid's rate and a third of its CPU",
         _sample(bench, ["devbox", "Squid", "direct"], measure))


def _transfer(bench: Bench, direction: str, size: int) -> None:
    def measure(route: Route) -> Sample:
        figures = route.load(direction, size)
        if direction == "upload":
            assert (FILES / "upload").stat().st_size == size
            (FILES / "upload").unlink()
        return _throughput(size, figures["seconds"], figures["cpu"])
    show(f"One {direction} of {size >> 20:,} MiB", "2x Squid and mitmproxy, by CPU",
         _sample(bench, HTTP1, measure))


def download(bench: Bench) -> None:
    _transfer(bench, "download", bench.large)


def upload(bench: Bench) -> None:
    _transfer(bench, "upload", bench.large)


def connections(bench: Bench) -> None:
    show("A new TLS connection for each request, 8 at a time", "half of Squid's CPU",
         _sample(bench, [*HTTP1, "nginx, answering by itself"],
                 lambda route: request_rate(bench, route, "reconnecting", 8)))
    show("The same, resuming a TLS session", "",
         _sample(bench, ["devbox", "Squid"],
                 lambda route: request_rate(bench, route, "resuming", 8)))


def first(bench: Bench) -> None:
    hosts = bench.options.scaled(40)
    show("The first request to a new host", "half the time of the best intercepting peer",
         _sample(bench, [*INTERCEPTING, "direct"],
                 lambda route: {"ms": route.load("new-hosts", hosts)["p50"] * 1e3}))


def latency(bench: Bench) -> None:
    def measure(route: Route) -> Sample:
        figures = route.load("kept-alive", 1, bench.options.seconds / 2)
        return {f"{rank}, µs": figures[rank] * 1e6 for rank in ("p50", "p99")}
    samples = _sample(bench, [*HTTP1, RELAY, "direct"], measure)
    direct = samples.pop("direct")
    show("Latency added to a direct request, on one connection", "half of Squid's", {
        name: [{column: sample[column] - median(direct, column) for column in sample}
               for sample in own] for name, own in samples.items()})


def http2(bench: Bench) -> None:
    def measure(route: Route) -> Sample:
        output, cpu = route.measure(
            f"h2load -c4 -m8 -D {round(bench.options.seconds * 1e3)}ms https://{ORIGIN}/small"
            " ${REVERSE_PROXY:+--connect-to=$REVERSE_PROXY}")
        codes = re.search(r"status codes: (\d+) 2xx, 0 3xx, 0 4xx, 0 5xx", output)
        assert codes and "Application protocol: h2" in output, output
        return _rate(int(codes[1]), bench.options.seconds, cpu)
    show("1 KiB HTTP/2 requests, 8 streams on each of 4 connections",
         "40x mitmproxy; CPU within 1.25x of HAProxy",
         _sample(bench, ["devbox", "mitmproxy (h2)", "HAProxy"], measure))


def tunnel(bench: Bench) -> None:
    def measure(route: Route, host: str) -> Sample:
        output, cpu = route.measure(
            "curl -fsS --noproxy '*' -o /dev/null -w '%{size_download} %{time_total}' "
            f"http://{host}:{PLAIN_PORT}/large")
        size, seconds = output.split()
        return _throughput(int(size), float(seconds), cpu)
    devbox = Route(bench.world, ["devbox", "run", "--quiet", "--proxy",
                                 "--allow", f"tcp://{ORIGIN}:{PLAIN_PORT}"])
    pasta = Route(bench.world, ["pasta", "--quiet", "--foreground", "--config-net", "--"])
    show(f"{bench.large >> 20:,} MiB through a tcp:// tunnel", "faster than pasta",
         interleave({"devbox": lambda: measure(devbox, ORIGIN),
                     "pasta": lambda: measure(pasta, bench.address)}, bench.options.rounds))
    devbox.close()
    pasta.close()


def mebibytes(pid: int, file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.M)
    return int(found[1]) / 1024 if found else 0


def memory(bench: Bench) -> None:
    count = bench.options.scaled(500)

    def measure(name: str) -> Sample:
        route = bench.new_route(name)
        route.load("kept-alive", 1)
        proxy = proxy_pid(route.pid) if name == "devbox" else route.pid
        sample = {
            "idle, MiB": mebibytes(proxy, "status", "VmRSS"),
            "idle launcher": mebibytes(route.pid, "status", "VmRSS") if proxy != route.pid else 0,
            "idle with helpers (PSS)": sum(mebibytes(pid, "smaps_rollup", "Pss")
                                           for pid in route.processes())}
        route.load("download", bench.large)
        sample["peak after a download"] = mebibytes(proxy, "status", "VmHWM")
        route.run(f"coproc bench-load hold {count} 0; read -ru ${{COPROC[0]}}")
        sample[f"at {count} connections"] = mebibytes(proxy, "status", "VmRSS")
        route.run("kill $COPROC_PID")
        route.close()
        return sample
    show("Resident memory of a fresh proxy",
         "under 15 MiB idle and 64 MiB at 500 connections, flat under any body size",
         interleave({name: functools.partial(measure, name)
                     for name in bench.options.chosen(HTTP1)}, bench.options.rounds))


def million(bench: Bench) -> None:
    count = bench.options.scaled(1_000_000)
    project = bench.world.home / "million"
    project.mkdir()
    route = Route(bench.world, DEVBOX, cwd=project)
    sample = {}
    for column, share in ("after a tenth, MiB", count // 10), ("after all", count - count // 10):
        output = route.run(f"h2load --h1 -c32 -n{share} https://{ORIGIN}/small")
        assert f"status codes: {share} 2xx" in output, output
        sample[column] = mebibytes(proxy_pid(route.pid), "status", "VmHWM")
    route.close()
    records = bench.world.sh("""devbox logs --json | grep -cE '"status": ?200'""", cwd=project)
    sample["records"] = int(records.stdout)
    show(f"Peak memory over {count:,} HTTPS requests", "flat, with a record for each",
         {"devbox": [sample]}, compare=False)
    assert sample["records"] == count
