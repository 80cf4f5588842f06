"""Records reach the OpenTelemetry Collector's own receiver, which otel-tui embeds."""

import contextlib
import json
import socket

from harness import World, conda, wait_until
from harness.machine import PROGRAMS


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 4318)) == 0


def test_a_real_receiver_takes_the_records_and_checks_the_token():
    with contextlib.closing(World({PROGRAMS / "otel-tui": conda.install(conda.OTLP_RECEIVER)})) \
            as world:
        def send(token):
            log = {"otlp": "http://127.0.0.1:4318", "otlp_headers": {"Authorization": token}}
            world.write(world.home / ".config/devbox/config.json", json.dumps({"log": log}))
            return world.devbox("logs", "--send")

        def shows(*texts):
            """A capture can catch the screen half drawn, so one has to hold them all."""
            def shown():
                screen = world.run("tmux", "capture-pane", "-p", check=True).stdout
                return all(text in screen for text in texts)
            return wait_until(shown, repr(texts))

        world.https("example.com")
        world.devbox("run", "--allow", "example.com", "curl", "-s", "https://example.com/a",
                     "https://example.org/b", check=True)
        world.run("tmux", "new-session", "-d", "-x", "220", "-y", "70", "AUTH_TOKEN=k otel-tui "
                  "--host 127.0.0.1 --disable-internal-metrics", check=True)
        wait_until(is_listening)
        shows("Tab to switch")
        world.run("tmux", "send-keys", "Tab", "Tab", check=True)
        shows("Logs (o)")
        assert "status 401" in send("Bearer wrong").stderr
        assert send("Bearer k").returncode == 0
        shows("deny GET https://example.org/b")
        world.run("tmux", "send-keys", "Down", "Up", check=True)
        assert shows("url.path: /a", "service.name: devbox", "severity: INFO (9)",
                     "server.address: example.com", "http.response.status_code: 200",
                     "process.command: curl")
