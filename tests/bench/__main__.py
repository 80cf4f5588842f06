"""Measures devbox beside its peers, on a private machine, and prints Markdown."""

import argparse
import contextlib
import os
import re
import resource
import sys
import tempfile
import traceback
from pathlib import Path

from harness import World, machine, npm, vm
from harness.world import BINARY

from . import (clients, files, guarding, jobs, launching, operating, packages, proxying, reviewing,
               scanning)
from .peers import SRT_MODULES, Bench, Options

DEFAULT = [proxying.small, proxying.curl, proxying.download, proxying.upload, proxying.connections,
           proxying.first, proxying.latency, proxying.http2, proxying.tunnel, proxying.memory,
           guarding.guard, operating.operations, launching.launch, launching.shims, launching.image]
SLOW = [proxying.million, launching.scale, launching.commands, jobs.npm, jobs.git, jobs.build,
        jobs.cache, files.files, files.undo, files.bulk, files.tools, packages.packages,
        launching.vm, clients.clients, reviewing.logs, reviewing.chain, scanning.scan]
ROWS = {row.__name__: row for row in DEFAULT + SLOW}


def parse_arguments() -> tuple[list[str], Options]:
    default, slow = ([row.__name__ for row in rows] for rows in (DEFAULT, SLOW))
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=default,
                        help=f"by default {', '.join(default)}; also {', '.join(slow)}; or all")
    parser.add_argument("--rounds", type=int, default=3, help="samples of each contender (3)")
    parser.add_argument("--seconds", type=float, default=2, help="length of a timed sample (2)")
    parser.add_argument("--scale", type=float, default=1, help="factor on every size (1)")
    parser.add_argument("--mitmdump", default="mitmdump", help="another mitmproxy to run")
    parser.add_argument("--without", action="append", default=[], metavar="PEER",
                        help="a peer to leave out, by its name in the tables")
    arguments = vars(parser.parse_args())
    rows = arguments.pop("rows")
    if unknown := set(rows) - {*ROWS, "all"}:
        parser.error(f"no such row: {', '.join(unknown)}")
    return list(ROWS) if "all" in rows else rows, Options(**arguments)


def describe(bench: Bench) -> None:
    commands = {"devbox": "devbox --version", "Squid": "/usr/sbin/squid -v",
                "mitmproxy": f"{bench.options.mitmdump} --version", "nginx": "/usr/sbin/nginx -v",
                "HAProxy": "/usr/sbin/haproxy -v", "firejail": "firejail --version",
                "sandbox-runtime": f"{SRT_MODULES}/.bin/srt --version", "Node": "node --version",
                "bwrap": "bwrap --version", "OpenSSL": "openssl version", "Linux": "uname -r"}
    versions = [name + " " + re.findall(r"\d+\.[\d.]*\d", bench.world.sh(f"{line} 2>&1").stdout)[0]
                for name, line in commands.items()]
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(os.sched_getaffinity(0))} cores", *processor[:1], *versions, sep=", ", end=".\n")
    print(f"Medians of {bench.options.rounds} interleaved rounds, with their ranges. \"lead\" is "
          "how many times better the first row is.")


def main() -> int:
    rows, options = parse_arguments()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16384), most))
    shared = {SRT_MODULES: npm.install(Path(__file__).with_name("package.json")),
              machine.PROGRAMS / "bench-load": BINARY.with_name("bench-load"),
              **({vm.KERNEL: vm.install()} if "vm" in rows else {})}
    status = 0
    # Logs and projects lie on a real disk, as a user's do.
    with (tempfile.TemporaryDirectory(prefix="devbox-bench-", dir="/var/tmp") as home,
          contextlib.closing(World({machine.HOME: Path(home), **shared})) as world):
        bench = Bench(world, options)
        describe(bench)
        for row in rows:
            try:
                ROWS[row](bench)
            except AssertionError:
                print(f"\n### {row}: failed", flush=True)
                traceback.print_exc()
                status = 1
    return status


sys.exit(main())
