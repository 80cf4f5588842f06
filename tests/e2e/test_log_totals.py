"""The log counts all that left, keeps it within reach, and shows what matters first."""

import hashlib
import json
import signal
from pathlib import Path

import pytest

from browser import Page
from harness import Response, wait_until
from projects import inside, make_repository
from test_logs import configure, log_directory
from watching import Watch
from wire import Inside, read_rest, request

WORD = "correct-horse-battery-staple"


def totals(world, *flags):
    groups = world.logs("--summary", *flags)
    return [sum(group[key] for group in groups) for key in ("requests", "denied", "bytes_sent")]


def test_a_killed_upload_keeps_its_count_and_the_next_run_ships_it(world):
    world.tcp("example.com", 80, read_rest)
    collector = world.http("otel.example.org", lambda _: Response("{}"))
    configure(world, otlp="http://otel.example.org")
    run = Inside(world, "--allow", "example.com")
    upload = run.tcp("example.com", 80)
    upload.sendall(request("example.com", "/big", "POST", "Content-Length: 99000000\r\n"))
    upload.sendall(bytes(40_000_000))
    wait_until(lambda: world.logs("--min-sent", "40MB"))
    watch = Watch(world)
    assert "1 request, 0 denied, 40 MB sent" in watch.wait_for("! large upload: 40 MB")
    watch.tmux("kill-server")
    run.process.send_signal(signal.SIGKILL)
    wait_until(lambda: not world.processes())

    [record] = world.logs()
    assert (record["bytes_up"], record["duration_ms"]) == (40_000_000, None)
    assert world.logs("-n", "1") == world.logs("--host", "example.com") == [record]
    assert " cut      40 MB " in world.devbox("logs").stdout
    assert "was cut off" in world.devbox("logs", "--verify", check=True).stdout

    def shipped():
        return sum(call.body.count(b'"intValue":"40000000"') for call in collector.requests)
    assert shipped() == 0
    other = world.write(world.home / "other/file", "").parent
    later = world.start("devbox", "run", "cat", cwd=other)
    wait_until(shipped)
    assert later.wait() == 0
    world.devbox("run", "true", check=True)
    assert shipped() == 1


def test_a_host_port_has_a_running_count_too(world):
    world.tcp("local.test", 8080, read_rest, address="127.0.0.1")
    run = Inside(world, "--proxy", "--host-port", "8080")
    with run.tcp("127.0.0.1", 8080) as connection:
        connection.sendall(bytes(5000))
        [record] = wait_until(lambda: world.logs("--min-sent", "5k"))
    assert (record["reason"], record["duration_ms"]) == ("host_port", None)


def test_heads_count_as_sent(world):
    world.https("example.com")
    padding = "a" * 6000
    said = inside(world, f"curl -s -H 'X-Note: {padding}' 'https://example.com/[1-50]?q={padding}'",
                  "--allow", "example.com").stderr
    requests, _, sent = totals(world)
    assert requests == 50 and 600_000 < sent < 610_000
    assert f"50 requests, {round(sent / 1000)} kB sent" in said
    assert {record["bytes_up"] for record in world.logs()} == {0}
    assert len(world.logs("--min-sent", "12k")) == 50 and not world.logs("--min-sent", "12.5 kB")
    assert world.logs("--min-received", "6k") and not world.logs("--min-received", "7KiB")
    assert "give a size" in world.devbox("logs", "--min-sent", "lots").stderr


def test_watch_has_the_totals_of_the_whole_log(world):
    world.http("example.com")
    inside(world, """head -c 3000000 /dev/zero | curl -s --data-binary @- http://example.com/up
                     curl -s http://example.org/; h2load --h1 -n2100 http://example.com/""",
           "--allow", "example.com")
    requests, denied, sent = totals(world)
    assert (requests, denied) == (2102, 1)
    assert world.devbox("logs").stdout.count("\n") == 2103
    table = world.terminal("devbox", "logs").read()
    assert table.count("GET http://") == 1000 and "only the last 1000 records" in table
    watch = Watch(world)
    watch.wait_for(f"2102 requests, 1 denied, {sent / 1e6:.1f} MB sent")
    watch.tmux("kill-server")
    wait_until(lambda: not world.processes())
    Watch(world, "--all --reason no_rule").wait_for("all projects: 0 live runs, 1 request, 1 den")


def test_logs_outlive_a_work_tree_a_rename_and_a_new_clone(world):
    def hosts(*flags, cwd=None):
        return [record["host"][:-5] for record in world.logs(*flags, cwd=cwd)]

    make_repository(world)
    world.sh("git worktree add -q ../side; git clone -q . ../upstream")
    for name in "project", "side", "upstream":
        inside(world, f"curl -s http://{name}.test", "--proxy", cwd=world.home / name)
    assert hosts() == hosts(cwd=world.home / "side") == ["project", "side"]
    stranger = world.write(world.home / "stranger/.git", (world.home / "side/.git").read_text())
    assert hosts(cwd=stranger.parent) == []
    world.sh("git worktree remove --force ../side")
    assert [record.get("project") for record in world.logs()] == [None, str(world.home / "side")]
    assert hosts("--project", "~/side", cwd=world.home) == ["side"]
    assert hosts("--project", "../upstream") == ["upstream"]
    assert hosts("--all", cwd=world.home) == ["project", "side", "upstream"]
    assert len(world.logs("--all", "--by", "project")) == 3
    assert "upstream.test" in world.devbox("report", "--all", "-o", "-", check=True).stdout
    assert "--all" in world.devbox("logs", cwd=world.home).stderr

    world.sh("mv project renamed", cwd=world.home)
    assert hosts(cwd=world.home / "renamed") == ["project", "side"]
    world.sh("rm -rf renamed; git clone -q upstream project", cwd=world.home)
    assert hosts() == ["project"]
    assert world.devbox("policy", "suggest", "--denied", check=True).stdout == ""


def test_a_blocked_secret_comes_first_everywhere(world):
    world.https("example.com")
    world.policy({"network": {"allow": ["example.com"]},
                  "secrets": {"WORD": {"hosts": ["example.org"]}}})
    said = inside(world, f"""curl -s 'https://routine[1-8].test/'
                             curl -s 'https://example.com/[1-3]' -d{WORD}""",
                  env={"WORD": WORD}).stderr
    finding = "blocked a secret on its way to example.com (curl): the request holds the secret WORD"
    assert said.splitlines()[0] == f"devbox: {finding} (3x)" and "more:" not in said
    assert world.devbox("logs", "--summary").stdout.startswith(f"! {finding}")
    assert Watch(world).wait_for(finding).splitlines()[2].startswith(f"! {finding}")
    page = Page(world, Path(world.devbox("report", check=True).stdout.strip()))
    assert page.text("#findings").startswith(finding) and "secret leak" in page.text("#denials li")
    page.click(".finding")
    assert page.text("#shown").endswith("of 3")
    assert len(world.logs("--reason", "secret_leak")) == 3


def test_uploads_odd_names_install_scripts_and_new_hosts_are_findings(world):
    world.http("example.com")
    world.write("node_modules/left/go.sh", "curl -s http://stats.test/")
    said = inside(world, """
        for n in $(seq 12); do curl -s http://$(echo $n | md5sum | head -c 20).drop.co.uk; done
        (cd node_modules/left; sh go.sh)
        head -c 11000000 /dev/zero | curl -s --data-binary @- http://example.com/""",
                  "--allow", "example.com").stderr.splitlines()
    assert said[0] == "devbox: large upload: 11 MB to example.com (curl)"
    assert said[1].startswith("devbox: 12 odd names below drop.co.uk")
    assert said[2:4] == [
        "devbox: an install script tried to call stats.test: curl in node_modules/left",
        "devbox: new to this project: example.com"]
    assert world.devbox("logs", "--summary").stdout.splitlines()[:4] == [
        line.replace("devbox:", "!") for line in said[:4]]
    routine = inside(world, "curl -s http://example.com/", "--allow", "example.com").stderr
    assert routine.startswith("devbox: 1 request") and routine.count("\n") == 1


def test_a_run_cannot_fill_the_disk_and_what_is_folded_is_counted(world):
    origin = world.http("example.com")
    world.http("example.org")
    configure(world, max_run_size="400K")
    inside(world, "h2load --h1 -n3000 http://example.com/; curl -sf -dx http://example.org/late",
           "--allow", "example.com", "--allow", "example.org")
    records = world.logs()
    assert totals(world, "--host", "example.com") == [3000, 0, 3000 * records[0]["head_bytes_up"]]
    assert len(origin.requests) == 3000 and len(records) < 1500
    assert [record["path"] for record in world.logs("--host", "example.org")] == ["/late"]

    configure(world, max_run_size="64K")
    result = inside(world, "curl -s 'http://n[1-1500].test/' >/dev/null; curl -s example.com",
                    "--allow", "example.com")
    assert "log.max_run_size" in result.stdout and len(origin.requests) == 3000
    assert totals(world, "--run", "last")[:2] == [1501, 1501]
    assert max(log_directory(world).glob("*.jsonl")).stat().st_size < 300_000
    world.devbox("logs", "--verify", check=True)


def test_a_full_log_still_counts_an_upload_that_is_killed(world):
    world.tcp("example.com", 80, read_rest)
    configure(world, max_run_size="64K")
    run = Inside(world, "--allow", "example.com")
    upload = run.tcp("example.com", 80)
    upload.sendall(request("example.com", "/big", "POST", "Content-Length: 99000000\r\n"))
    wait_until(world.logs)
    for number in range(400):
        run.get(f"n{number}.test")
    assert run.get("example.com").reason == "log_full"
    upload.sendall(bytes(3_000_000))
    wait_until(lambda: world.logs("--min-sent", "3MB") and totals(world)[1] == 401)
    run.process.send_signal(signal.SIGKILL)
    wait_until(lambda: not world.processes())
    assert world.logs()[0]["bytes_up"] == 3_000_000 and totals(world)[1] == 401


def test_a_run_ends_when_its_log_has_no_room_left_for_counts(world):
    configure(world, max_run_size="64K")
    names = ".".join(["n" * 60] * 3) + "[1-900].test"
    result = inside(world, f"while :; do curl -s 'http://{names}/' >/dev/null; done", "--proxy",
                    check=False)
    assert result.returncode == 125 and "log.max_run_size" in result.stderr
    assert max(log_directory(world).glob("*.jsonl")).stat().st_size < 2_000_000
    world.devbox("logs", "--verify", check=True)


def test_odd_names_get_no_allow_line_and_crowd_out_none(world):
    said = inside(world, "curl -s 'http://mfrggzdfmztwq2lknnwg23tpobyx[1-12].drop.test/' "
                  "http://www.drop.test/ http://z.test/", "--proxy").stderr.splitlines()
    assert said[1:] == [
        "devbox: denied www.drop.test (1x, curl): devbox allow www.drop.test",
        "devbox: denied z.test (1x, curl): devbox allow z.test",
        "devbox: denied odd names below drop.test (12x, curl): "
        "devbox logs --run last --host '*.drop.test'"]
    page = Page(world, Path(world.devbox("report", check=True).stdout.strip()))
    assert page.text("#denials .host") == "z.test"
    assert len(world.logs("--reason", "No rule")) == 14
    assert "--by reason" in world.devbox("logs", "--reason", "no_rool").stderr


def test_the_reports_allow_lines_lead_to_a_work_tree_that_exists(world):
    def fixes(*flags, cwd=None):
        page = Page(world, Path(world.devbox("report", *flags, cwd=cwd).stdout.strip()))
        lines = page.text("#denials").splitlines()
        return [line.removesuffix("Copy") for line in lines if "devbox allow" in line]

    make_repository(world)
    world.sh("git worktree add -q ../side")
    side, other = world.home / "side", world.write(world.home / "other/file", "").parent
    inside(world, "curl -s http://a.test", "--proxy", cwd=side)
    assert fixes() == fixes("--project", side, cwd=other) == [f"cd {side} && devbox allow a.test"]
    world.sh("git worktree remove --force ../side")
    assert fixes() == ["devbox allow a.test"] and fixes("--all") == []


def test_runs_policy_changes_and_outside_commands_are_records(world):
    world.devbox("allow", "example.com", check=True)
    world.devbox("run", "--env", f"KEY={WORD}", "--ptrace", "sh", "-c", "exit 7")
    world.devbox("outside", "echo", WORD, check=True)
    world.devbox("trust", "--revoke", check=True)
    allowed, start, end, outside, revoked = events = world.logs("--events")
    assert [event["event"] for event in events] == ["policy", "start", "end", "outside", "policy"]
    assert allowed["detail"].startswith("allow example.com: saved") and end["exit"] == 7
    assert (start["mode"], start["backend"]) == ("allow", "bwrap")
    assert start["grants"] == ["allow example.com", "ptrace"]
    assert outside["detail"] == "echo" and "no longer trusted" in revoked["detail"]
    assert WORD not in json.dumps(events) and world.logs() == []
    assert world.logs("--events", "--run", "last") == [start, end]
    assert "exit 7" in world.devbox("logs", "--events").stdout
    prompt = world.terminal("devbox", "run", "true")
    prompt.expect("Trust it")
    prompt.sendline("y")
    prompt.read()
    assert world.logs("--events", "-n", "3")[0]["detail"] == "trusted ~/project/.devbox.json"


@pytest.mark.parametrize("edit, problem", [
    ("3,4d", "lines 3 to 4 were removed"), ("1d", "line 1 was removed"),
    ("5,$d", "the lines after line 4 were removed"), ("3s/deny/allow/", "line 3 was edited"),
    ("2{h;d};4G", "line 2 was moved to line 4"), ("3p", "line 4 repeats line 3"),
    ("2i{}", "line 2 was edited or inserted"), ("$s/exit.:0/exit\":1/", "line 7 was edited"),
    ('1s/.*/{"devbox_log":1}/', "line 1 was edited")])
def test_verify_names_the_first_line_at_fault(world, edit, problem):
    inside(world, "curl -s 'http://a.test/[1-5]'", "--proxy")
    assert " intact  7:" in world.devbox("logs", "--verify", check=True).stdout
    [log] = log_directory(world).glob("*.jsonl")
    world.run("sed", "-i", edit, log, check=True)
    result = world.devbox("logs", "--verify")
    assert result.returncode == 1 and problem in result.stdout and log.name in result.stdout


def test_a_head_kept_elsewhere_exposes_a_rewritten_chain(world):
    inside(world, "curl -s http://a.test/", "--proxy", "--result", "/tmp/result.json")
    result = json.loads(Path("/tmp/result.json").read_text())
    verify = "logs", "--verify", "--run", result["run"]
    world.devbox(*verify, "--head", result["log_head"], check=True)

    [log] = log_directory(world).glob("*.jsonl")
    forged, digest = "", ""
    for line in log.read_text().replace("a.test", "b.test").splitlines():
        digest = hashlib.sha256((digest + line[:-34]).encode()).hexdigest()[:32]
        forged += f'{line[:-34]}{digest}"}}\n'
    log.write_text(forged)
    world.devbox(*verify, check=True)
    exposed = world.devbox(*verify, "--head", result["log_head"])
    assert exposed.returncode == 1 and "rewritten" in exposed.stdout
    for head in "abc", "":
        assert world.devbox(*verify, "--head", head).returncode == 2
