"""Data that arrives together with an HTTP/2 head that is refused goes nowhere."""

import h2.events
from test_proxy_http2 import HOST, Client, scripted_origin
from wire import Inside

TOO_MANY = [("x", "1")] * 300


def test_a_request(world):
    origin = world.https(HOST)
    client = Client(Inside(world, "--allow", HOST))
    stream = client.start("/refused", "POST", TOO_MANY, end=False)
    client.h2.send_data(stream, b"body", end_stream=True)
    assert client.status(stream) == "431"
    assert client.status(client.start("/next")) == "200"
    assert [request.path for request in origin.requests] == ["/next"]


def test_a_reply(world):
    def answer(peer, stream, _):
        peer.send_headers(stream, [(":status", "200"), *TOO_MANY])
        peer.send_data(stream, b"stray", end_stream=True)
    scripted_origin(world, answer)
    client = Client(Inside(world, "--allow", HOST))
    stream = client.start("/")
    assert client.status(stream) == "502"
    assert b"stray" not in client.wait(stream, h2.events.DataReceived).data
