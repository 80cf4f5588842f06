"""`grpc_echo.py serve ADDRESS PEM` or `grpc_echo.py call HOST`: a stream in both directions.

The client sends each message only after the answer to the one before, so a relay that holds
either direction back never finishes.
"""

import queue
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

MESSAGES = [b"small", b"large" * 200_000, b"last"]


def shout(messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
    for message in messages:
        yield message.upper()
    context.set_trailing_metadata([("farewell", "goodbye")])


def serve(address: str, pem: bytes) -> None:
    methods = {"Shout": grpc.stream_stream_rpc_method_handler(shout)}
    server = grpc.server(ThreadPoolExecutor(),
                         [grpc.method_handlers_generic_handler("test.Echo", methods)])
    server.add_secure_port(f"{address}:443", grpc.ssl_server_credentials([(pem, pem)]))
    server.start()
    server.wait_for_termination()


def call(host: str) -> None:
    outgoing: queue.Queue[bytes | None] = queue.Queue()
    with grpc.secure_channel(host, grpc.ssl_channel_credentials()) as channel:
        answers = channel.stream_stream("/test.Echo/Shout")(iter(outgoing.get, None))
        for message in MESSAGES:
            outgoing.put(message)
            assert next(answers) == message.upper()
        outgoing.put(None)
        assert not list(answers)
        print(answers.code().name, dict(answers.trailing_metadata())["farewell"])
        try:
            channel.unary_unary("/test.Echo/Other")(b"")
        except grpc.RpcError as error:
            print(error.code().name)


if sys.argv[1] == "serve":
    serve(sys.argv[2], Path(sys.argv[3]).read_bytes())
else:
    call(sys.argv[2])
