"""A full disk, no descriptors and no fanotify: devbox says so, fails closed, and loses nothing."""

import itertools
import json
import os
from pathlib import Path

import pytest

from faults import STATE, Disk, preloading, with_limit
from forks import apply, forked, tree_of
from oauth import Accounts
from projects import SECRET, Live, held, inside, make_repository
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


@pytest.mark.parametrize("change", [
    "echo second | tee app/.envrc", "echo second >draft; mv draft app/.envrc", "mv app moved",
    "echo second | tee app/.exrc", "ln -s elsewhere app/.exrc"])
def test_a_change_that_cannot_be_held_fails_and_the_earlier_one_stays(world, change):
    disk = Disk(STATE)
    live = Live(world)
    live.run("mkdir app; echo first >app/.envrc")
    disk.fill()
    assert FULL in live.run(change)
    live.process.wait()
    disk.free()
    assert not list(world.project.rglob(".*"))
    assert held(world) == {"app/.envrc": "held"}
    assert inside(world, "cat app/.envrc").stdout == "first\n"


def test_a_full_project_is_heard_of_and_a_harmless_change_waits_for_room(world):
    disk = Disk(world.project)
    make_repository(world, "echo one >.envrc; git add -A; git commit -qm one; echo two >.envrc")
    live = Live(world)
    live.run("git show @~:.envrc >/tmp/older")
    disk.fill()
    assert FULL in live.run("echo text >new")
    assert live.run("cp /tmp/older .envrc; cat .envrc") == "one\n"
    said = live.end()
    assert ".envrc stays in the sandbox" in said and FULL in said
    assert_says_full(world.devbox("changes", "accept", "--all"))
    assert (world.project / ".envrc").read_text() == "two\n"
    disk.free()
    world.devbox("changes", "accept", "--all", check=True)
    assert (world.project / ".envrc").read_text() == "one\n"
    assert sorted(os.listdir(world.project)) == [".envrc", ".git", "file", "new"]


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
def test_a_file_that_the_server_cannot_open_is_not_taken_for_absent(world):
    world.sh("git init -q --template=; mkdir hooks; git config core.hooksPath hooks")
    world.write("deep/values", f"TOKEN={SECRET}\n")
    world.sh("ln -s values deep/.env")
    world.write(".envrc", "# the user's own\n")
    before, failed = tree_of(world.project), Path("/tmp/failed")
    prefix = *preloading(world, "one_shortage"), f"FAILED={failed}"
    script = "cat deep/values deep/.env; echo x | tee hooks/x .envrc"
    for call in itertools.count(1):
        result = world.run(*prefix, f"FAILING_CALL={call}", "devbox", "run", "sh", "-c", script)
        assert SECRET not in result.stdout, call
        assert tree_of(world.project) == before, (call, result.stderr)
        world.sh(f"rm -rf {STATE}/projects")
        if not failed.read_text():
            break
    assert call > 30


def test_a_server_without_descriptors_lets_nothing_through(world):
    world.write(".env", f"TOKEN={SECRET}\n")
    live = Live(world)
    live.run("echo kept >.envrc")
    live.settle()
    world.run("prlimit", f"--pid={live.server}", "--nofile=5", check=True)
    live.process.send("cat .env; echo planted >.mcp.json\n")
    assert live.process.wait() != 0 and SECRET not in live.process.stdout
    assert os.listdir(world.project) == [".env"]
    assert inside(world, "cat .envrc").stdout == "kept\n"


def test_open_files_leave_the_server_the_descriptors_that_it_needs(world):
    world.sh("seq 100 | xargs mkdir; touch {1..100}/file")
    script = """cat */file; mkfifo /tmp/full; exec 5>.envrc
        (while exec {fd}<1/file; do :; done; echo >/tmp/full; exec sleep 1000) &
        read </tmp/full; echo kept >&5; exec 5>&-; mv 2 moved; mv .envrc moved; kill $!"""
    result = world.run("prlimit", "--nofile=128", "devbox", "run", "bash", "-c", script, check=True)
    assert "Too many open files in system" in result.stderr
    assert inside(world, "cat moved/.envrc").stdout == "kept\n"


@pytest.mark.parametrize("limit, value", [("max_fanotify_groups", 0), ("max_fanotify_marks", 0),
                                          ("max_fanotify_marks", 3)])
def test_without_fanotify_the_view_is_current_and_the_guards_hold(world, limit, value):
    make_repository(world, "mkdir -p a/b/c a/b/d; echo old | tee a/b/c/{edited,removed,notes}")
    live = Live(world, prefix=with_limit(limit, value))
    live.run("cd a/b/c; cat * later .env; ls ../d; exec 5<notes; echo x | tee .envrc .exrc")
    world.sh(f"""cd a/b/c; echo new >edited; rm removed; echo late >later; mv ../d ../e
                 mv notes .env; echo TOKEN={SECRET} >.env; openssl genpkey -algorithm ed25519 >id
                 devbox changes drop .exrc""")
    live.settle()
    assert live.run("cat edited later .envrc; ls -A; ls ..").split() == [
        "new", "late", "x", ".env", ".envrc", "edited", "id", "later", "c", "e"]
    shown = live.run("cat <&5; cat .env id")
    assert "TOKEN=" in shown and SECRET not in shown and "BEGIN PRIVATE" not in shown
    assert live.run("git add edited later; git commit -qm two; git show @:./edited") == "new\n"
    assert "held in the sandbox: a/b/c/.envrc" in live.end()
    assert not (world.project / "a/b/c/.envrc").exists()
