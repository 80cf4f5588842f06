"""Servers that record what reaches them, each connection on a thread of the test's process."""

import contextlib
import gzip
import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import h11


class Origin:
    """Hands each connection to `serve`, after the handshake if there is a `tls` context."""

    def __init__(self, address: str, port: int, serve: Callable[[socket.socket], object],
                 tls: ssl.SSLContext | None = None) -> None:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        # Room for the largest crowd, so that no dial's time limit waits for this process.
        self._listener = socket.create_server((address, port), family=family, backlog=4096)
        self._serve = serve
        self._tls = tls
        self.address = address
        self.port: int = self._listener.getsockname()[1]
        self.connections = 0
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def assert_untouched(self) -> None:
        assert self.connections == 0, f"{self.address}:{self.port} was contacted"

    def close(self) -> None:
        if self._thread.is_alive():
            self._listener.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        # A peer that hangs up or sends nonsense is for the test to judge.
        with contextlib.suppress(OSError, h11.RemoteProtocolError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection:
                self._serve(connection)


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # by lower-case name; repeated fields are joined with commas
    body: bytes = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def json(self) -> Any:
        zipped = self.headers.get("content-encoding") == "gzip"
        return json.loads(gzip.decompress(self.body) if zipped else self.body)


@dataclass
class Response:
    """A body that is an iterable of bytes goes out chunked, each piece as it is produced."""

    body: bytes | str | Iterable[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def json(value: object, status: int = 200) -> "Response":
        return Response(json.dumps(value), status, {"Content-Type": "application/json"})


Handler = Callable[[Request], Response]


def greet(request: Request) -> Response:
    return Response(f"hello from {request.headers.get('host')}{request.target}\n")


class HttpOrigin(Origin):
    """HTTP/1.1 with keep-alive. A request is in `requests` as soon as its head has arrived."""

    def __init__(self, address: str, port: int, handler: Handler,
                 tls: ssl.SSLContext | None = None) -> None:
        self.requests: list[Request] = []
        self.handler = handler
        super().__init__(address, port, self._converse, tls)

    def _converse(self, connection: socket.socket) -> None:
        parser = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
        while request := self._read(parser, connection):
            for event in _response_events(request, self.handler(request)):
                connection.sendall(parser.send(event) or b"")
            if parser.our_state is not h11.DONE:
                return
            parser.start_next_cycle()

    def _read(self, parser: h11.Connection, connection: socket.socket) -> Request | None:
        head = _next_event(parser, connection)
        if not isinstance(head, h11.Request):
            return None
        request = Request(head.method.decode(), head.target.decode(), {})
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode("latin-1")
            earlier = request.headers.get(name)
            request.headers[name] = value if earlier is None else f"{earlier}, {value}"
        self.requests.append(request)
        if parser.they_are_waiting_for_100_continue:
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        pieces = []
        while isinstance(event := _next_event(parser, connection), h11.Data):
            pieces.append(event.data)
        request.body = b"".join(pieces)
        return request


def _next_event(parser: h11.Connection, connection: socket.socket) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(connection.recv(1 << 16))
    return event


def _response_events(request: Request, response: Response) -> Iterator[h11.Event]:
    body = response.body.encode() if isinstance(response.body, str) else response.body
    headers = list(response.headers.items())
    if isinstance(body, bytes):
        headers.append(("Content-Length", str(len(body))))
        body = [body]
    yield h11.Response(status_code=response.status, headers=headers,
                       reason=HTTPStatus(response.status).phrase)
    if request.method != "HEAD":
        yield from (h11.Data(data=piece) for piece in body if piece)
    yield h11.EndOfMessage()
