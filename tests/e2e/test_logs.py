"""`devbox logs`, `devbox report`, capture, retention and shipping."""

import csv
import gzip
import io
import json
import os
import threading
from pathlib import Path

import pytest

from browser import Page
from faults import Clock
from harness import Response, wait_until
from wire import Inside

FIXTURE = (Path(__file__).parent / "fixtures/log-version-1.jsonl").read_text()
FIELDS = ["time", "run", "decision", "rule", "reason", "protocol", "method", "host", "port", "path",
          "address", "status", "bytes_up", "bytes_down", "duration_ms", "process", "head_bytes_up"]


def configure(world, **log):
    world.write(world.home / ".config/devbox/config.json", json.dumps({"log": log}))


def log_directory(world):
    [directory] = (world.home / ".local/state/devbox").glob("**/logs")
    return directory


@pytest.fixture
def stored(world):
    world.devbox("run", "true", check=True)
    return world.write(log_directory(world) / "20270102-070000-3fa9c1.jsonl", FIXTURE)


def test_a_request_has_the_documented_fields_and_no_secret(world):
    world.https("example.com")
    world.devbox("run", "--allow", "example.com", "curl", "-sf", "-HX-A: hunter2", "-dhunter2",
                 "https://example.com/a?key=hunter2", check=True)
    [record] = world.logs()
    assert list(record) == FIELDS
    assert (record["path"], record["status"], record["bytes_up"]) == ("/a?key=", 200, 7)
    assert "hunter2" not in next(log_directory(world).glob("*.jsonl")).read_text()


def test_the_first_format_still_opens_whole(world, stored):
    records = world.logs()
    assert all(list(record)[:17] == FIELDS for record in records)
    assert [(record["host"], record["status"], record["duration_ms"]) for record in records] == [
        ("example.com", 201, 3050), ("evil.example", 403, 0.12), ("example.org", None, None),
        ("203.0.113.9", None, 0)]
    assert world.logs("-n", "1", "--status", "2xx") == records[:1]
    assert [(group["decision"], group["requests"]) for group in world.logs("--by", "decision")] == [
        ("deny", 251), ("allow", 2)]


def test_the_second_format_opens_whole_and_verifies_beside_the_first(world, stored):
    second = (Path(__file__).parent / "fixtures/log-version-2.jsonl").read_text()
    stored.with_stem("20270102-080000-4b0d2e").write_text(second)
    assert [(record["host"], record["status"], record["head_bytes_up"], record["bytes_up"])
            for record in world.logs("--run", "4b0d2e")] == [
        ("example.com", 201, 120, 2500), ("example.org", None, 0, 9000)]
    verdicts = world.devbox("logs", "--verify", check=True).stdout
    assert "3fa9c1  unknown" in verdicts and "4b0d2e  intact  7:" in verdicts


def test_hostile_text_is_inert_and_a_torn_line_is_reported(world, stored):
    stored.write_text(FIXTURE + '{"id":5,"ti')
    for flags in ([], ["--json"], ["--csv"], ["--by", "process"]):
        result = world.devbox("logs", *flags, check=True)
        assert result.stdout.isascii() and "\x1b" not in result.stdout
        assert "damaged line" in result.stderr
    rows = list(csv.DictReader(io.StringIO(world.devbox("logs", "--csv").stdout)))
    assert len(rows) == 4 and rows[1]["command"] == "'=HYPERLINK(\"x\")"


def test_following_shows_later_runs_and_requests_that_stay_open(world):
    release = threading.Event()
    world.https("example.com", lambda _: release.wait() and Response("late"))
    table = world.start("devbox", "logs", "-f")
    lines = world.start("devbox", "logs", "-f", "--json", "--status", "200")
    run = world.start("devbox", "run", "--allow", "example.com", "curl", "https://example.com")
    table.wait_for(" open ")
    assert [record["duration_ms"] for record in world.logs()] == [None]
    release.set()
    table.wait_for(" 200 ")
    lines.wait_for("\n")
    assert run.wait() == 0 and json.loads(lines.stdout)["bytes_down"] == 4


def test_following_ends_when_its_reader_has_had_enough(world):
    world.devbox("run", "--proxy", "curl", "https://example.com")
    assert "example.com" in world.sh("devbox logs -f | grep -m1 deny").stdout


def test_capture_is_decoded_and_redacted(world):
    body = gzip.compress(b'{"access_token": "hunter2", "ok": true}')
    world.https("example.com", lambda _: Response(body, headers={"Content-Encoding": "gzip"}))
    configure(world, capture_headers=True, capture_body="1K")
    world.policy({"network": {"allow": ["example.com"]},
                  "secrets": {"WORD": {"hosts": ["example.org"]}}})
    world.devbox("run", "curl", "-s", "-uann:hunter2", "-duser=ann&password=hunter2",
                 "https://example.com", env={"WORD": "unusual words"}, check=True)
    world.devbox("run", "curl", "-s", "-dsay unusual words", "https://example.com",
                 env={"WORD": "unusual words"})
    capture, leak = (record["capture"] for record in world.logs())
    assert ["authorization", "[redacted]"] in capture["request"]["headers"]
    assert capture["request"]["body"] == "user=ann&password=[redacted]"
    assert json.loads(capture["response"]["body"]) == {"access_token": "[redacted]", "ok": True}
    assert "unusual" not in json.dumps(leak)


def test_retention_removes_old_logs_at_a_launch(world, stored):
    os.utime(stored, (0, 0))
    os.utime(stored.with_name(".retention"), (0, 0))
    world.devbox("run", "true", check=True)
    assert not stored.exists() and len(list(stored.parent.glob("*.jsonl"))) == 2


def test_a_size_without_its_unit_removes_no_log(world, stored):
    before = world.logs()
    world.write(world.home / ".config/devbox/config.json", '{"log": {"keep_size": 500}}')
    result = world.devbox("run", "true")
    assert result.returncode == 125 and "give a unit" in result.stderr
    assert before and world.logs() == before


def test_the_report_works_offline_and_keeps_hostile_text_inert(world, stored):
    page = Page(world, Path(world.devbox("report", check=True).stdout.strip()))
    assert page.text("#totals").split()[:4] == ["Requests", "253", "Denied", "251"]
    assert page.text("#hosts").startswith("example.com")
    assert "devbox allow evil.example" in page.text("#denials")
    page.type("#search", "EVIL onerror")
    wait_until(lambda: page.text("#shown").endswith("of 1"))
    page.click("#requests tr")
    assert r"/</script><img src=x onerror=alert(1)>\x1b[2J\xe2\x80\xae" in page.text(".facts")
    assert page.evaluate("document.images.length") == 0
    page.click("#reset")
    page.click("#timeline button")
    assert page.text("#shown").endswith("of 1") and "/a?key=" in page.text("#requests")
    events = [event["method"] for event in page.events]
    assert events.count("Network.requestWillBeSent") == 1
    assert "Runtime.exceptionThrown" not in events and "Log.entryAdded" not in events


@pytest.mark.parametrize("transport", ["udp", "tcp", "unix"])
def test_records_reach_rsyslog(world, transport):
    home = world.home
    config = world.write(home / "rsyslog.conf", f"""
        module(load="imuxsock" SysSock.Use="off") input(type="imuxsock" Socket="{home}/log")
        module(load="imudp") input(type="imudp" address="127.0.0.1" port="5514")
        module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="5514")
        template(name="t" type="string" string="%programname% %syslogseverity-text% %msg%\\n")
        if $programname == "devbox" then action(type="omfile" file="{home}/got" template="t")""")
    world.serve("127.0.0.1", 5514, "/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", config)
    configure(world, syslog=f"{transport}://" + (f"{home}/log" if transport == "unix"
                                                 else "127.0.0.1:5514"))
    world.devbox("run", "--proxy", "curl", "-s", "https://a.example/", "https://b.example/")
    got = home / "got"
    wait_until(lambda: got.exists() and got.read_text().count("\n") == 4)
    lines = [line.split(maxsplit=2) for line in got.read_text().splitlines()]
    assert sorted(line[:2] for line in lines) == [["devbox", "info"]] * 2 + [
        ["devbox", "warning"]] * 2
    records = sorted((json.loads(line[2]) for line in lines), key=lambda record: record["chain"])
    start, end = world.logs("--events")
    stored = next(log_directory(world).glob("*.jsonl")).read_text().splitlines()
    assert records == [
        {**record, "user": world.env["USER"], "project": str(world.project),
         "chain": json.loads(line)["chain"]}
        for record, line in zip([start, *world.logs(), end], stored, strict=True)]


def paths_in(calls):
    return [attribute["value"]["stringValue"] for call in calls if call.body
            for record in call.json()["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
            for attribute in record["attributes"] if attribute["key"] == "url.path"]


def test_otlp_goes_over_tls_and_is_retried(world):
    statuses = iter([503])
    collector = world.https("otel.example.org", lambda call: Response(
        "{}", next(statuses, 200) if paths_in([call]) else 200))
    configure(world, otlp="https://otel.example.org", otlp_headers={"Authorization": "Bearer k"})
    run = Inside(world, "--proxy")
    run.get("example.com", "/a")
    wait_until(lambda: len(paths_in(collector.requests)) == 2)
    run.get("example.com", "/b")
    # An ending run gives a collector only two seconds.
    wait_until(lambda: len(paths_in(collector.requests)) == 3)
    run.finish()
    assert paths_in(collector.requests) == ["/a", "/a", "/b"]
    call = collector.requests[0]
    assert (call.target, call.headers["authorization"]) == ("/v1/logs", "Bearer k")


def test_a_collector_with_the_wrong_certificate_gets_nothing(world):
    collector = world.https("otel.example.org", tls=world.authority.server_context("other.example"))
    configure(world, otlp="https://otel.example.org")
    # An ending run gives a collector only two seconds.
    result = world.run(*Clock(world, slowness=20).prefix, "devbox", "run", "--proxy", "curl", "-s",
                       "https://example.com", check=True)
    assert "subject name" in result.stderr and not collector.requests


def test_a_collector_that_hangs_holds_nothing_up_and_can_be_sent_to_later(world):
    world.https("example.com")
    release = threading.Event()
    collector = world.http("otel.example.org", lambda _: release.wait() and Response("{}"))
    configure(world, otlp="http://otel.example.org")
    run = world.start("devbox", "run", "--allow", "example.com", "sh", "-c",
                      "curl -s https://example.com/1; read line; curl -sf https://example.com/2")
    wait_until(lambda: collector.requests)
    assert run.wait() == 0 and "the next run sends them" in run.stderr
    release.set()
    world.devbox("logs", "--run", "last", "--send", check=True)
    assert paths_in(collector.requests[-1:]) == ["/1", "/2"]


def test_a_flood_of_late_refusals_is_counted_and_the_first_thousand_are_whole(world):
    private = world.http("a.test", address="private")
    world.http("b.test")
    world.devbox("run", "--allow", "a.test", "--allow", "b.test", "sh", "-c",
                 "h2load --h1 -n20000 http://a.test/ && curl -sf http://b.test/", check=True)
    private.assert_untouched()
    records = world.logs("--denied")
    assert sum(record.get("count", 1) for record in records) == 20000 and len(records) < 3000
    assert {record["reason"] for record in records[:1000]} == {"private_address"}
    assert records[-1]["reason"] == "too_many_refusals"


def test_a_denied_connection_that_sends_one_word_is_refused_before_any_time_out(world):
    run = Inside(world, "--proxy")
    connection = run.tcp("db.example.com", 5432)
    connection.settimeout(25)
    with pytest.raises(ConnectionError):
        connection.sendall(b"hello")
        connection.recv(1)
    assert [(record["protocol"], record["reason"]) for record in run.finish()] == [
        ("tcp", "no_rule")]
