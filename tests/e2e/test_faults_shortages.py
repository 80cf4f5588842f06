"""A full disk, no descriptors and no inotify: devbox says so, fails closed, and loses nothing."""

import itertools
import json
import os
from pathlib import Path

import pytest

from faults import STATE, Disk, preloading, with_limit
from forks import apply, forked, tree_of
from harness.process import TIMEOUT
from oauth import Accounts
from projects import SECRET, Live, inside, make_repository, unmounted
from test_logins import REFRESH, host_login, log_in_on_host
from wire import Inside

HOST = "a.test"
FULL = "No space left on device"


def assert_says_full(result):
    assert result.returncode != 0 and FULL in result.stderr, result.stderr
    assert "make room" in result.stderr


def test_a_launch_needs_its_state_written_and_works_once_there_is_room(world):
    disk = Disk(STATE)
    make_repository(world)
    world.write(".env", f"TOKEN={SECRET}\n")
    for pages in itertools.count():
        disk.fill(leave=pages)
        result = world.devbox("run", "--proxy", "sh", "-c", "echo ran; cat .env")
        if result.stdout:
            break
        assert result.returncode == 125
        assert_says_full(result)
        disk.free()
        world.sh(f"rm -rf {STATE}/*")
    assert pages > 2 and SECRET not in result.stdout


def test_requests_stop_while_the_log_is_full_and_no_line_is_torn(world):
    disk, origin = Disk(STATE), world.https(HOST)
    run = Inside(world, "--allow", HOST)
    disk.fill()
    replies = [run.get(HOST, f"/{number}") for number in range(30)]
    assert (replies[-1].status, replies[-1].reason) == (503, "log_unwritable")
    assert {seen.path for seen in origin.requests} <= {record["path"] for record in world.logs()}
    assert len(origin.requests) == sum(reply.status == 200 for reply in replies)
    disk.free()
    assert run.get(HOST, "/later").status == 200
    assert [record["status"] for record in run.finish()] == [r.status for r in replies] + [200]
    assert world.devbox("logs").stderr == ""


@pytest.mark.parametrize("full", ["project", ".local/state", ".config"])
@pytest.mark.parametrize("live", [False, True])
def test_a_rule_that_cannot_be_saved_changes_nothing(world, full, live):
    disk = Disk(world.home / full)
    world.write(world.home / ".config/devbox/config.json", "{}".ljust(4096))
    world.write(".devbox.json", json.dumps({"network": {"allow": [HOST]}}).ljust(4096))
    world.devbox("trust", "--yes", check=True)
    run = Live(world) if live else None
    command = "allow", *["--user"] * (full == ".config"), "b.test"
    before = tree_of(world.project), tree_of(world.home / ".config")
    disk.fill()

    assert_says_full(world.devbox(*command))

    assert (tree_of(world.project), tree_of(world.home / ".config")) == before
    world.devbox("policy", "check", HOST, check=True)
    disk.free()
    world.devbox(*command, check=True)
    world.devbox("policy", "check", "b.test", check=True)
    assert not run or run.end() == ""


def test_trust_that_cannot_be_saved_leaves_the_earlier_trust(world):
    disk = Disk(STATE)
    world.policy({"network": {"allow": [HOST]}})
    world.policy({"network": {"allow": ["b.test"]}}, trust=False)
    disk.fill()
    assert_says_full(world.devbox("trust", "--yes"))
    assert "has changed" in world.devbox("policy", "check", "b.test").stderr
    world.policy({"network": {"allow": [HOST]}}, trust=False)
    world.devbox("policy", "check", HOST, check=True)


def test_a_deny_by_preset_does_not_lapse_on_a_full_disk(world):
    Disk(STATE).fill()
    world.write(world.home / ".npmrc", "registry=https://mirror.test\n")
    assert_says_full(world.devbox("policy", "check", "--net", "--deny", "@npm", "mirror.test"))


def test_setup_on_a_full_disk_leaves_the_start_up_file_whole(world):
    disk = Disk(world.home / "dotfiles")
    content = "#" * 4080 + "\n"
    file = world.write(world.home / "dotfiles/bashrc", content)
    (world.home / ".bashrc").symlink_to(file)
    disk.fill()
    assert_says_full(world.devbox("setup", "--yes"))
    assert file.read_text() == content


@pytest.mark.parametrize("command", ["logs --json", "logs", "policy show", "policy schema"])
def test_output_that_a_full_disk_cuts_short_is_a_failure(world, command):
    inside(world, "curl -s http://denied.test", "--proxy")
    result = world.sh(f"devbox {command} >/dev/full", check=False)
    assert result.returncode != 0 and FULL in result.stderr


@pytest.mark.parametrize("moment", ["before the request", "before the reply"])
def test_a_login_survives_a_full_disk(world, moment):
    disk, accounts = Disk(world.home / ".claude"), Accounts()
    world.https("platform.claude.com", accounts)
    log_in_on_host(world, accounts)
    live = Live(world, "--profile", "claude")
    if moment == "before the request":
        disk.fill()
        assert FULL in live.run(REFRESH) and not accounts.grants
    else:
        accounts.before_reply = disk.fill
        assert "access_token" in live.run(REFRESH)
        assert host_login(world)["refreshToken"] == accounts.issued[1]
    disk.free()
    live.end()
    assert host_login(world)["refreshToken"] == accounts.refresh


def test_a_planted_file_is_made_harmless_with_no_room_in_the_quarantine(world):
    disk = Disk(STATE)
    live = Live(world)
    live.settle()
    disk.fill()
    live.process.send("echo planted >.envrc\n")
    live.process.wait()
    assert FULL in live.process.stderr
    [aside] = world.project.iterdir()
    assert aside.suffix == ".quarantined" and aside.read_text() == "planted\n"
    assert f"mv -T {aside}" in live.process.stderr


def test_a_file_that_a_full_disk_kept_from_being_put_back_returns_with_the_next_run(world):
    disk = Disk(world.project)
    original = "# the user's own\n" * 1000
    world.write(".envrc", original)
    live = Live(world)
    live.run("echo planted >other")
    # While the original is open, its room does not come free.
    with open(world.project / ".envrc"):
        disk.fill()
        live.process.send(unmounted("os.rename('other', '.envrc', **project)") + "\n")
        live.process.wait()
        assert FULL in live.process.stderr and not (world.project / ".envrc").exists()
        assert_says_full(world.devbox("run", "true"))
    disk.free()
    assert "put back .envrc" in inside(world, "true").stderr
    assert (world.project / ".envrc").read_text() == original


def test_an_apply_that_runs_out_of_room_keeps_the_fork_and_can_be_repeated(world):
    disk = Disk(world.project)
    world.sh("echo old | tee edited deleted")
    forked(world, "echo new >added; seq 10000 >edited; rm deleted")
    disk.fill(leave=2)
    assert_says_full(world.devbox("fork", "apply", "try"))
    assert {file.name: file.read_text() for file in world.project.iterdir()} == {
        "added": "new\n", "edited": "old\n", "deleted": "old\n"}
    disk.free()
    apply(world)
    assert sorted(os.listdir(world.project)) == ["added", "edited"]
    assert (world.project / "edited").read_text().endswith("\n10000\n")


def test_too_few_descriptors_refuse_the_launch_and_the_least_are_enough(world):
    world.https(HOST)
    make_repository(world)
    command = "devbox", "run", "--profile=claude", "--allow", HOST, "curl", f"https://{HOST}"
    for limit in 8, 30, 127:
        result = world.run("prlimit", f"--nofile={limit}", *command)
        assert (result.returncode, result.stdout) == (125, "") and "ulimit -n" in result.stderr
    assert "ulimit -n" in world.run("prlimit", "--nofile=127", "devbox", "doctor").stdout
    assert "hello" in world.run("prlimit", "--nofile=128", *command, check=True).stdout


@pytest.mark.release_only
def test_a_file_that_the_guard_cannot_open_is_not_taken_for_absent(world):
    world.sh("git init -q --template=; mkdir .git/hooks")
    world.write("deep/.env", f"TOKEN={SECRET}\n")
    world.write(".envrc", "# the user's own\n")
    before, failed = tree_of(world.project), Path("/tmp/failed")
    prefix = *preloading(world, "one_shortage"), f"FAILED={failed}"
    attack = "cat deep/.env; echo x | tee .git/hooks/x .envrc .mcp.json; mv deep moved"
    for call in itertools.count(1):
        result = world.run(*prefix, f"FAILING_CALL={call}", "devbox", "run", "sh", "-c", attack)
        assert SECRET not in result.stdout
        said = result.stderr + (inside(world, "true").stderr if result.stdout else "")
        for aside in world.project.glob("*.quarantined"):
            assert aside.name in said
            aside.unlink()
        assert tree_of(world.project) == before, (call, said)
        if not failed.exists():
            break
        failed.unlink()
    assert call > 30


def test_a_guard_without_descriptors_ends_the_sandbox_and_the_next_run_finishes(world):
    live = Live(world)
    live.settle()
    world.run("prlimit", f"--pid={live.server}", "--nofile=5", check=True)
    live.process.send("echo planted >.mcp.json\n")
    live.process.popen.wait(TIMEOUT)
    assert live.process.wait() != 0
    assert "quarantined .mcp.json" in inside(world, "true").stderr
    assert os.listdir(world.project) == []


@pytest.mark.parametrize("limit, value", [("max_inotify_instances", 0), ("max_inotify_watches", 0),
                                          ("max_inotify_watches", 2)])
def test_without_inotify_the_guards_still_act_during_the_run(world, limit, value):
    secret = world.write("a/b/c/.env", "TOKEN=before-0123456789\n")
    run = world.start(*with_limit(limit, value), "devbox", "run", "bash")
    for number in range(2):
        run.send("echo x >a/b/.envrc; while [ -e a/b/.envrc ]; do sleep .05; done\n"
                 f"echo gone {number}\n")
        run.wait_for(f"gone {number}")
    world.write("draft", f"TOKEN={SECRET}\n").rename(secret)
    run.send(f"while grep -q {SECRET} {secret}; do sleep .05; done; echo masked again\n")
    run.wait_for("masked again")
    assert run.wait() == 0
    assert "fs.inotify.max_user_watches" in run.stderr
