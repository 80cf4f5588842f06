"""The row that weighs operation rules."""

import functools

from .peers import ORIGIN, Bench
from .proxying import request_rate
from .route import Route
from .table import interleave, show


def operations(bench: Bench) -> None:
    command = ["devbox", "run", "--quiet", "--allow"]
    plain = Route(bench.world, [*command, ORIGIN])
    ruled = Route(bench.world, [*command, f"{ORIGIN}/mcp tool:list_*",
                                "--allow", f"GET {ORIGIN}/small"])
    contenders = {"call under a tool: rule": (ruled, "tool-calls"),
                  "call without a rule": (plain, "tool-calls"),
                  "plain POST": (plain, "posts")}
    show("MCP calls on 32 kept-alive connections", "80% of the plain rate",
         interleave({name: functools.partial(request_rate, bench, route, mode)
                     for name, (route, mode) in contenders.items()}, bench.options.rounds))
    plain.close()
    ruled.close()
