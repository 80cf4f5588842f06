"""The log says what each process did to the project's files, among its requests."""

import csv
import json
from pathlib import Path

import pytest

from browser import Page
from harness import wait_until
from projects import SECRET, Live, inside

JOB = """cat .env >/dev/null; curl -s https://example.com/a >/dev/null; cp old new; mv new moved
    rm old; echo x | tee .envrc >/dev/null
    mkdir -p node_modules/a; touch node_modules/a/{1..50}"""


@pytest.fixture
def logged(world):
    world.https("example.com")
    world.policy({"network": {"allow": ["example.com"]}})
    world.write(".env", f"KEY={SECRET}\n")
    world.write("old", "old\n")
    inside(world, JOB)
    return world


def brief(records):
    return [(each.get("action", "request"), each["path"], each["process"]["command"].split()[0])
            for each in records]


def test_files_and_requests_share_one_timeline(logged):
    records = logged.logs("--files")
    listed = [each for each in records if "count" not in each]
    assert brief(listed) == [
        ("read_stand_in", ".env", "cat"), ("request", "/a", "curl"), ("write", "new", "cp"),
        ("rename", "moved", "mv"), ("remove", "old", "rm"), ("hold", ".envrc", "tee")]
    assert listed[3]["from"] == "new"
    counted = [each for each in records if "count" in each]
    assert {each["path"] for each in counted} == {"node_modules"}
    assert 50 <= sum(each["count"] for each in counted) <= 52

    table = logged.devbox("logs", "--files", check=True).stdout
    assert "read stand-in .env\n" in table and "rename new -> moved\n" in table
    assert " files in node_modules/\n" in table
    rows = list(csv.DictReader(logged.devbox("logs", "--files", "--csv").stdout.splitlines()))
    assert [(row["action"], row["from"], row["decision"]) for row in rows[1:4]] == [
        ("", "", "allow"), ("write", "", ""), ("rename", "new", "")]


def test_without_the_flag_the_log_is_of_requests_alone(logged):
    for flags in [], ["-n", "5"]:
        assert brief(logged.logs(*flags)) == [("request", "/a", "curl")]
    plain = logged.devbox("logs", "--csv", check=True)
    assert plain.stderr == "" and plain.stdout.splitlines()[0].endswith(",project,operation")
    assert [each["requests"] for each in logged.logs("--summary")] == [1]


def test_filters_select_files(logged):
    def paths(*flags, **options):
        return [each["path"] for each in logged.logs(*flags, **options)]
    assert paths("--action", "remove,HOLD") == ["old", ".envrc"]
    logged.sh("git init -q")
    assert paths("--path", "../new", cwd=logged.project / "node_modules") == ["new", "moved"]
    assert set(paths("--path", "node_modules/a/1")) == {"node_modules"}
    assert paths("--files", "--process", "cat") == [".env"]
    assert paths("--files", "--host", "example.com") == ["/a"]
    assert paths("--action", "rename", "--action", "remove", "-n", "1") == ["old"]
    for flags in ("--action burn", "--path old --denied", "--files --summary", "--files --send"):
        assert logged.devbox("logs", *flags.split()).returncode == 2


def test_a_run_without_a_network_is_followed_and_chained(world):
    follower = world.start("devbox", "logs", "-f", "--files")
    live = Live(world)
    live.run(r"touch $'a\033[2J\nb'")
    follower.wait_for(r"write a\x1b[2J\x0ab")
    live.run("touch last")
    live.end()
    assert [each["path"] for each in world.logs("--files")] == ["a\033[2J\nb", "last"]
    assert "intact" in world.devbox("logs", "--verify", check=True).stdout

    [log] = world.home.glob(".local/state/devbox/projects/*/logs/*.jsonl")
    log.write_text(log.read_text().replace('"last"', '"lost"'))
    assert "line 3 was edited" in world.devbox("logs", "--verify").stdout


def test_a_flood_of_writes_costs_no_request_and_hides_no_stand_in(world):
    world.https("example.com")
    world.policy({"network": {"allow": ["example.com"]}})
    world.write(world.home / ".config/devbox/config.json", '{"log": {"max_run_size": "1M"}}')
    world.write(".env", f"KEY={SECRET}\n")
    inside(world, """touch $(printf %0200d 0){1..4000}; cat .env
                     curl -sf 'https://example.com/[1-20]'""")

    assert [each["path"] for each in world.logs()] == [f"/{number}" for number in range(1, 21)]
    assert [each["path"] for each in world.logs("--action", "read_stand_in")] == [".env"]
    writes = world.logs("--action", "write")
    assert sum(each.get("count", 1) for each in writes) == 4000 and writes[-1]["path"] is None
    [log] = world.home.glob(".local/state/devbox/projects/*/logs/*.jsonl")
    assert log.stat().st_size < (1 << 20) // 8


def test_collectors_get_no_file_record(world):
    collector = world.http("collector.example.com")
    world.write(world.home / ".config/devbox/config.json",
                '{"log": {"otlp": "http://collector.example.com"}}')
    said = inside(world, "touch private-name").stderr
    sent = b"".join(request.body for request in collector.requests)
    assert said == "" and b"devbox.chain" in sent and b"private-name" not in sent
    assert [each["path"] for each in world.logs("--files")] == ["private-name"]


def test_the_report_lists_files_among_the_requests(logged):
    inside(logged, "touch '<img src=x onerror=alert(1)>'")
    page = Page(logged, Path(logged.devbox("report", check=True).stdout.strip()))

    def rows():
        return json.loads(page.evaluate("""JSON.stringify(
            [...document.querySelectorAll('#requests .mono')].map(cell => cell.innerText))"""))
    wait_until(rows)
    assert rows()[0] == "write <img src=x onerror=alert(1)>"
    assert rows()[-3:] == ["write new", "GET https://example.com/a", "read stand-in .env"]
    assert page.text("#totals dd") == "1" and page.text("#hosts td") == "example.com"
    assert page.evaluate("[...document.querySelectorAll('#timeline .file')]"
                         ".some(part => part.offsetHeight > 0)")

    page.evaluate("location.hash = 'decision=file&search=tee'")
    wait_until(lambda: rows() == ["hold .envrc"])
    page.click("#requests tr")
    assert "process  tee" in page.text(".facts")
    assert "Runtime.exceptionThrown" not in [event["method"] for event in page.events]
