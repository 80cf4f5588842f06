"""A world with real MCP and GraphQL servers, and a client that sends them anything."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import npm
from harness.world import World

PROGRAMS = Path("/usr/local/lib/apis")

_SEND = """
import http.client, json, sys
for method, host, target, fields, body in json.load(sys.stdin):
    connection = http.client.HTTPSConnection(host)
    connection.putrequest(method, target, skip_accept_encoding=True)
    for field in [*fields, ["Content-Length", len(body) // 2]]:
        connection.putheader(*field)
    connection.endheaders(bytes.fromhex(body))
    reply = connection.getresponse()
    print(json.dumps([reply.status, reply.getheader("X-Devbox-Reason"), reply.read().decode()]))
"""


def world_with_apis(shared: Mapping[Path, Path] = {}) -> World:
    programs = {PROGRAMS / file.name: file for file in npm.APIS.parent.glob("*.mjs")}
    return World({PROGRAMS / "node_modules": npm.install(npm.APIS), **programs, **shared})


class Server:
    """One of the servers of tools/apis, at https://`host`."""

    def __init__(self, world: World, program: str, host: str, mode: str, **where: Any) -> None:
        self._record = world.write(f"/tmp/{host}/record", "")
        certificate = world.write(f"/tmp/{host}/server.pem", world.authority.issue(host))
        address = world.address_of(host)
        world.serve(address, 443, "node", PROGRAMS / program, address, certificate, self._record,
                    mode, **where)

    def take(self) -> list[str]:
        """What it has run since the last call."""
        lines = self._record.read_text().splitlines()
        self._record.write_text("")
        return [json.loads(line) for line in lines]


def case(url: str, body: object = b"", *fields: tuple[str, str], method: str = "POST",
         kind: str | None = "application/json") -> list[object]:
    """A request for `send`. A body that is neither bytes nor text goes as JSON."""
    text = body if isinstance(body, (bytes, str)) else json.dumps(body)
    host, slash, path = url.partition("/")
    return [method, host, slash + path, [*fields, *([("Content-Type", kind)] if kind else [])],
            (text.encode() if isinstance(text, str) else text).hex()]


def send(world: World, cases: list[list[object]], *flags: str) -> list[list[Any]]:
    """The status, devbox's reason and the body of each reply. Without flags there is no sandbox."""
    wrapper = ["devbox", "run", *flags] if flags else []
    result = world.run(*wrapper, "python3", "-c", _SEND, input=json.dumps(cases), check=True)
    return [json.loads(line) for line in result.stdout.splitlines()]
