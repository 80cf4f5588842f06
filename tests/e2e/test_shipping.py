"""What an OTLP collector answers is heeded, and the way to it is the company's."""

import json
import time

from faults import Clock
from harness import Response, wait_until
from test_company_proxy import squid_log, start_squid
from test_logs import configure, log_directory, paths_in
from wire import Inside


def patient(world, *command):
    """An ending run gives a collector only two seconds."""
    return world.run(*Clock(world, slowness=20).prefix, "devbox", *command, check=True)


def test_rejected_records_are_reported_and_not_sent_again(world):
    reply = {"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}}
    collector = world.http("otel.example.org", lambda _: Response(json.dumps(reply)))
    configure(world, otlp="http://otel.example.org")
    said = patient(world, "run", "--proxy", "curl", "-s", "http://a.test/a").stderr
    assert "it rejected 1 record: too old" in said
    patient(world, "run", "true")
    assert paths_in(collector.requests) == ["/a"]
    assert world.devbox("logs", "--send").returncode == 2


def test_retry_after_is_waited_for_by_this_run_and_the_next(world):
    times = []

    def answer(_):
        times.append(time.time())
        if len(times) == 2:
            return Response("{}")
        return Response("", 429, headers={"Retry-After": "3" if len(times) == 1 else "3000"})
    world.http("otel.example.org", answer)
    configure(world, otlp="http://otel.example.org")
    run = Inside(world, "--proxy")
    wait_until(lambda: len(times) == 2)
    assert times[1] - times[0] > 2.99
    run.get("a.test")
    wait_until(lambda: list(world.home.glob(".local/state/devbox/unsent/otlp/.paused"))
               and len(times) == 3)
    run.finish()
    assert "asked for a pause" in world.devbox("run", "true", check=True).stderr
    assert len(times) == 3


def test_what_a_collector_missed_goes_out_with_the_next_run_and_so_does_the_head(world):
    configure(world, otlp="http://otel.example.org")
    world.address_of("otel.example.org")
    said = world.devbox("run", "--proxy", "--result", "result.json", "curl", "-s",
                        "http://a.test/a", check=True).stderr
    assert "the next run sends them" in said
    world.devbox("deny", "b.test", check=True)
    collector = world.http("otel.example.org", lambda _: Response("{}"))
    for _ in range(2):
        assert patient(world, "run", "true").stderr == ""
    assert paths_in(collector.requests) == ["/a"]
    sent = b"".join(call.body for call in collector.requests).decode()
    assert json.loads((world.project / "result.json").read_text())["log_head"] in sent
    assert "policy deny b.test: saved" in sent
    assert not list(world.home.glob(".local/state/devbox/unsent/*/*"))


def test_records_go_through_the_company_proxy_unless_the_collector_is_exempt(world):
    collector = world.https("otel.example.org", lambda _: Response("{}"))
    start_squid(world)
    configure(world, otlp="https://otel.example.org")
    patient(world, "run", "--proxy", "curl", "-s", "http://a.test/a")
    assert paths_in(collector.requests) == ["/a"]
    wait_until(lambda: "CONNECT otel.example.org:443" in squid_log())
    world.env["HTTPS_PROXY"] = "http://proxy.corp.example:1"
    assert world.devbox("logs", "--send").returncode == 2
    world.devbox("logs", "--send", env={"NO_PROXY": "*.example.org"}, check=True)
    assert paths_in(collector.requests) == ["/a", "/a"]


def test_a_log_that_is_removed_before_it_was_shipped_is_named(world):
    configure(world, otlp="http://otel.example.org")
    world.address_of("otel.example.org")
    world.devbox("run", "true", check=True)
    [log] = log_directory(world).glob("*.jsonl")
    log.unlink()
    world.http("otel.example.org", lambda _: Response("{}"))
    assert f"the log {log.stem} was removed before" in patient(world, "run", "true").stderr
    assert patient(world, "run", "true").stderr == ""
