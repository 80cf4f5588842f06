"""Raw connections that start inside a sandbox and are driven by the test."""

import contextlib
import http.client
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness import World
from harness.process import TIMEOUT
from harness.world import as_user

PROXY = ("198.19.0.1", 3128)

# Standard input is a socket: it brings addresses in, and takes connected descriptors out.
_CONNECTOR = """
import os, socket
test = socket.socket(fileno=0)
test.send(open(os.environ["NODE_EXTRA_CA_CERTS"], "rb").read())
while line := test.recv(4096):
    host, port = line.decode().split()
    with socket.socket() as connection:
        connection.connect_ex((host, int(port)))
        socket.send_fds(test, [b"."], [connection.fileno()])
"""


class Inside:
    """A live run with the given flags."""

    def __init__(self, world: World, *flags: str, env: dict[str, str] = {},
                 wrapper: Sequence[str] = ()) -> None:
        self._world = world
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Or the run would end as soon as a test keeps only a connection.
        world.at_close(self._control.close)
        self._control.settimeout(TIMEOUT)
        command = as_user(*wrapper, "devbox", "run", *flags, "python3", "-Sc", _CONNECTOR)
        with theirs:
            self.process = subprocess.Popen(command, stdin=theirs.fileno(), cwd=world.project,
                                            env={**world.env, **env}, start_new_session=True)
        self.authority = self._control.recv(65536).decode()
        assert self.authority, "the run did not start"

    def tcp(self, host: str, port: int) -> socket.socket:
        self._control.send(f"{host} {port}".encode())
        connection = socket.socket(fileno=socket.recv_fds(self._control, 1, 1)[1][0])
        connection.settimeout(TIMEOUT)
        return connection

    def wrap(self, connection: socket.socket, name: str, alpn: str = "http/1.1") -> ssl.SSLSocket:
        context = ssl.create_default_context(cadata=self.authority)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        context.set_alpn_protocols([alpn])
        return context.wrap_socket(connection, server_hostname=name, suppress_ragged_eofs=False)

    def tls(self, host: str, port: int = 443, alpn: str = "http/1.1") -> ssl.SSLSocket:
        return self.wrap(self.tcp(host, port), host, alpn)

    def through_connect(self, target: str) -> socket.socket:
        connection = self.tcp(*PROXY)
        connection.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
        assert read_head(connection).startswith(b"HTTP/1.1 200")
        return connection

    def get(self, host: str, target: str = "/", port: int = 443) -> "Reply":
        with self.tls(host, port) as connection:
            return ask(connection, request(host, target))

    def finish(self) -> list[dict[str, Any]]:
        """Ends the run and returns the project's records."""
        self._control.close()
        assert self.process.wait(TIMEOUT) == 0
        return self._world.logs()


def request(host: str, target: str = "/", method: str = "GET", fields: str = "") -> bytes:
    return f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n{fields}\r\n".encode("latin-1")


class Reply:
    def __init__(self, connection: socket.socket, method: str = "GET") -> None:
        response = http.client.HTTPResponse(connection, method=method)
        response.begin()
        self.status = response.status
        self.headers = response.headers
        self.reason = response.headers["X-Devbox-Reason"]
        self.body = response.read()
        self.text = self.body.decode(errors="replace")


def ask(connection: socket.socket, data: bytes) -> Reply:
    connection.sendall(data)
    return Reply(connection, data.partition(b" ")[0].decode())


def read_until(connection: socket.socket, end: bytes) -> bytes:
    """Takes nothing past `end`."""
    data = b""
    while not data.endswith(end):
        if not (byte := connection.recv(1)):
            raise ConnectionError(f"closed after {data!r}")
        data += byte
    return data


def read_head(connection: socket.socket) -> bytes:
    return read_until(connection, b"\r\n\r\n")


def read_rest(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def replying(answer: bytes) -> Callable[[socket.socket], None]:
    """A raw origin that reads one head, sends `answer` and closes."""
    def serve(connection: socket.socket) -> None:
        read_head(connection)
        connection.sendall(answer)
    return serve


def reset(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    connection.close()


@contextlib.contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    yield
    thread.join(TIMEOUT)
