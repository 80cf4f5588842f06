"""SIGKILL at any moment leaves no process, no way out, no unlogged request and no damaged data."""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from faults import kill
from harness import wait_until
from harness.process import TIMEOUT, descendants
from oauth import Accounts
from projects import SECRET, Live, inside, make_repository

KILLS = int(os.environ.get("DEVBOX_TEST_KILLS", 30))
KILLS_PER_TEST = 10
VICTIMS = "devbox", "part of devbox", "devbox-view", "pasta", "bwrap", "init", "devbox allow"

# Each turn writes a file before its requests, so the origin knows of files that must exist.
WORK = r"""
turn() {
    echo $1 >notes/$1 && cat .env && echo $1 | tee deep/$1.code-workspace >/dev/null || return
    curl -s "http://a.test/$1/[1-5]" http://denied.test --next --noproxy '*' http://$DENIED
    token=$(grep -o 'sk-ant-ort01-[^"]*' ~/.claude/.credentials.json)
    curl -s https://platform.claude.com/v1/oauth/token \
        -d "{\"grant_type\": \"refresh_token\", \"refresh_token\": \"$token\"}"
}
for ((n = 0; ; n++)); do turn $ROUND-$n </dev/null 2>/dev/null; read -t 0 && break; done
"""


def pids_of(victim, run, editor):
    if victim in ("devbox", "devbox allow"):
        return [run.pid if victim == "devbox" else editor.pid]
    names = {}
    for pid in descendants(run.pid):
        with contextlib.suppress(OSError):
            names[pid] = Path(f"/proc/{pid}/comm").read_text()
    prefixes = {"part of devbox": "devbox", "pasta": "pas"}.get(victim, victim)
    return [pid for pid, name in names.items() if name.startswith(prefixes)]


class Rounds:
    def __init__(self, world, seed):
        self.world, self.chance = world, random.Random(seed)
        self.allowed, self.denied = world.http("a.test"), world.http("denied.test")
        self.accounts = Accounts()
        world.https("platform.claude.com", self.accounts)
        self.login = world.home / ".claude/.credentials.json"
        make_repository(world, "mkdir deep notes; echo text | tee deep/file notes/file")
        world.write(".env", f"TOKEN={SECRET}\n")
        world.policy({"network": {"allow": ["a.test"]}})
        self.rules = {"a.test"}

    def pause(self, longest):
        """Short pauses are likelier, since a launch is dense with steps."""
        time.sleep(longest ** self.chance.random() / 1000)

    def play(self, number):
        world, victim = self.world, VICTIMS[number % len(VICTIMS)]
        forked = self.chance.random() < 0.3
        world.write(self.login, self.accounts.claude_file(-1, other="kept"), 0o600)
        flags = ["--fork=try", "--fork-project"] if forked else []
        run = world.start("devbox", "run", "--profile", "claude", *flags, f"--env=ROUND={number}",
                          f"--env=DENIED={self.denied.address}", "bash", "-c", WORK)
        if self.chance.random() < 0.6:
            wait_until(lambda: self.allowed.requests or run.popen.poll() is not None)
        editor = world.start("devbox", "allow", f"{number}.test")
        self.pause(20 if victim == "devbox allow" else 200)
        while not (pids := pids_of(victim, run, editor)):
            assert run.popen.poll() is None, run.stderr
        kill(self.chance.choice(pids), signal.SIGKILL)
        self.pause(100)
        status = run.wait()
        # The command would end with 0 by itself, and does if the run can do without the victim.
        assert status != 0 or victim not in ("devbox", "devbox-view", "init"), run.stderr
        if editor.wait() == 0:
            self.rules.add(f"{number}.test")
        wait_until(lambda: not world.processes(), f"every process to end after {victim}")

        assert SECRET not in run.stdout
        self.check_network()
        self.check_login()
        after = world.devbox("run", "--profile", "claude", "true")
        assert after.returncode == 0, after.stderr
        if forked:
            self.apply_fork()
        self.check_project()
        self.allowed.requests.clear()

    def check_network(self):
        self.denied.assert_untouched()
        assert "denied.test" not in self.world.dns.queries
        records = [record for record in self.world.logs() if record["decision"] == "allow"]
        assert {seen.path for seen in self.allowed.requests} <= {each["path"] for each in records}
        assert len(self.accounts.grants) <= sum(each["method"] == "POST" for each in records)

    def check_login(self):
        """Only a reply that was on its way can be lost."""
        stored = json.loads(self.login.read_text())
        pair = [stored["claudeAiOauth"][name] for name in ("accessToken", "refreshToken")]
        assert pair in (self.accounts.issued[-2:], self.accounts.issued[-4:-2])
        assert stored["other"] == "kept"
        # They would hold the next round up for the minute that makes them stale.
        for lock in self.world.home / ".claude.lock", *self.login.parent.glob("*.lock"):
            with contextlib.suppress(FileNotFoundError):
                os.utime(lock, (0, 0))

    def apply_fork(self):
        assert os.listdir(self.world.project / "notes") == ["file"]
        first = self.world.start("devbox", "fork", "apply", "try")
        self.pause(30)
        first.signal(signal.SIGKILL)
        first.wait()
        second = self.world.devbox("fork", "apply", "try")
        assert second.returncode == 0 or "no fork named" in second.stderr, second.stderr

    def check_project(self):
        project = self.world.project
        policy = json.loads((project / ".devbox.json").read_text())
        assert self.rules <= set(policy["network"]["allow"])
        diff = self.world.devbox("changes", "diff", check=True).stdout
        for note in {seen.path.split("/")[1] for seen in self.allowed.requests}:
            assert (project / "notes" / note).read_text() == note + "\n"
            assert f"\n+{note}\n" in diff
        assert os.listdir(project / "deep") == ["file"]
        assert (project / ".env").read_text() == f"TOKEN={SECRET}\n"
        self.world.sh("git clean -qf notes; git diff --exit-code")


@pytest.mark.parametrize("first", range(0, KILLS, KILLS_PER_TEST))
def test_a_kill_at_a_random_moment_breaks_no_promise(world, first):
    rounds = Rounds(world, seed=first)
    for number in range(first, min(first + KILLS_PER_TEST, KILLS)):
        print("round", number)
        rounds.play(number)


def killed_at_each(world, calls, *command):
    """Yields after each run, which is killed one call later than the last, until one finishes."""
    for call in calls:
        for step in itertools.count(1):
            result = world.run("strace", "-o/dev/null", f"-etrace={call}",
                               f"-einject={call}:signal=KILL:when={step}", "devbox", *command)
            yield
            if result.returncode == 0:
                assert step > 1, f"no {call} was made, so nothing was killed"
                break
            assert result.returncode == -signal.SIGKILL, result.stderr


@pytest.mark.parametrize("verb", ["allow", "deny"])
def test_a_killed_edit_leaves_a_whole_and_trusted_policy(world, verb):
    before = {"network": {"allow": ["a.test"], "deny": ["b.test"]}}
    after = json.loads(json.dumps(before))
    after["network"][verb].append("c.test")
    world.policy(before)
    for _ in killed_at_each(world, ["write", "fdatasync", "?renameat,renameat2"], verb, "c.test"):
        assert json.loads((world.project / ".devbox.json").read_text()) in (before, after)
        world.devbox("policy", "check", "a.test", check=True)
        world.policy(before)


def test_a_finished_edit_ends_the_trust_in_the_earlier_policy(world):
    world.policy({"network": {"allow": ["a.test"]}})
    world.devbox("deny", "a.test/admin", check=True)
    world.policy({"network": {"allow": ["a.test"]}}, trust=False)
    assert "has changed" in world.devbox("run", "true").stderr


def test_a_launch_that_an_edit_overtakes_finds_the_policy_trusted(world):
    world.policy({"network": {"allow": ["a.test"]}})
    # It stops once it has read the policy, before it looks for the trust.
    launch = world.start("strace", f"-P{world.project}/.devbox.json", "-etrace=close",
                         "-einject=close:signal=STOP:when=1", "devbox", "run", "true")
    launch.wait_for("stopped by SIGSTOP")
    world.devbox("allow", "b.test", check=True)
    [stopped] = descendants(launch.pid)
    kill(stopped, signal.SIGCONT)
    assert launch.wait() == 0, launch.stderr


def test_a_killed_write_leaves_no_draft(world):
    world.policy({"network": {"allow": ["a.test"]}}, trust=False)
    for command in ("trust", "--yes"), ("allow", "b.test"), ("allow", "--user", "c.test"):
        for _ in killed_at_each(world, ["fdatasync"], *command):
            assert not list(world.home.rglob("*.tmp"))
    world.devbox("policy", "check", "c.test", check=True)


RENAMES, UNLINKS = "?rename,?renameat,renameat2", "?unlink,unlinkat"
CHANGES = {
    "write": "echo second | tee app/.envrc",
    "rename": "echo second >draft; mv draft app/.envrc",
    "move": "mv app moved",
}


@pytest.mark.parametrize("call", [RENAMES, UNLINKS])
@pytest.mark.parametrize("change", CHANGES)
def test_a_server_killed_at_each_step_plants_nothing_and_loses_no_held_change(world, change, call):
    for step in itertools.count(1):
        world.sh("rm -rf *; mkdir app")
        live = Live(world)
        live.run("echo first >app/.envrc; echo kept >app/.exrc")
        # The tracer is the test's own user, since the server is closed to the world's.
        tracer = subprocess.Popen(["strace", f"-p{live.server}", "-o/dev/null", f"-etrace={call}",
                                   f"-einject={call}:signal=KILL:when={step}"],
                                  stderr=subprocess.PIPE)
        assert b"attached" in tracer.stderr.readline()
        live.process.send(f"(set -e; {CHANGES[change]}; echo finished)\n")
        status = live.process.wait()
        tracer.communicate(timeout=TIMEOUT)

        assert not list(world.project.rglob(".*"))
        seen = inside(world, "cat */.envrc */.exrc").stdout
        after = "first\nkept\n" if change == "move" else "second\nkept\n"
        # As on a disk, a file that is being written in place may be empty.
        during = ["first\nkept\n"] + ["kept\n"] * (change == "write")
        assert seen == after or ("finished" not in live.process.stdout and seen in during)
        world.devbox("changes", "drop", "--all", check=True)
        if status == 0:
            break
        assert status == 125
    assert step > 1 or (change, call) == ("write", UNLINKS)
