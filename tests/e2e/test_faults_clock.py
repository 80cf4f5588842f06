"""The clock is set, or the machine sleeps, while a run lasts."""

import os
import threading
import time
from datetime import datetime, timedelta

import pytest

from faults import Clock, project_state
from harness import Response, wait_until
from harness.process import TIMEOUT
from oauth import Accounts
from projects import held, inside, make_repository
from test_logins import REFRESH, log_in_on_host
from wire import Inside, Reply, request

HOST = "a.test"


@pytest.mark.parametrize("days_off", [-10, -800, 3, 800])
def test_certificates_hold_after_the_clock_has_jumped_to_the_true_time(world, days_off):
    world.https("*.a.test")
    clock = Clock(world, days_off)
    run = world.start(*clock.prefix, "devbox", "run", "--allow", "*.a.test", "sh", "-c",
                      "curl -sk -o/dev/null https://old.a.test; echo before; read go;"
                      "curl -fsS https://old.a.test https://new.a.test")
    run.wait_for("before")
    clock.set(0)
    assert run.wait() == 0, run.stderr
    assert [record["status"] for record in world.logs()][1:] == [200, 200]


@pytest.mark.parametrize("jump", [1, -1])
def test_a_jump_ends_no_request_and_hides_no_record(world, jump):
    release = threading.Event()
    origin = world.https(HOST, lambda _: Response(str(release.wait(TIMEOUT))))
    clock = Clock(world)
    run = Inside(world, "--allow", HOST, wrapper=clock.prefix)
    waiting = run.tls(HOST)
    waiting.sendall(request(HOST, "/across"))
    wait_until(lambda: origin.requests)
    clock.set(jump)
    assert run.get("denied.test", "/after").status == 403
    release.set()
    assert Reply(waiting).status == 200
    records = run.finish()
    assert [record["path"] for record in records] == ["/across", "/after"]
    first, second = (datetime.fromisoformat(record["time"]) for record in records)
    assert round((second - first) / timedelta(days=1)) == jump
    assert 0 < records[0]["duration_ms"] < 3600_000
    assert world.logs("-n", 2) == records


def test_retention_spares_a_live_log_and_logs_from_the_future(world):
    world.https(HOST)
    inside(world, f"curl -s https://{HOST}/earlier", "--allow", HOST)
    live = Inside(world, "--allow", HOST)
    assert live.get(HOST, "/live").status == 200
    clock = Clock(world, days=-365)
    world.run(*clock.prefix, "devbox", "run", "true", check=True)
    assert [record["path"] for record in world.logs()] == ["/earlier", "/live"]
    clock.set(days=365)
    world.run(*clock.prefix, "devbox", "run", "true", check=True)
    assert [record["path"] for record in live.finish()] == ["/live"]
    assert len(list(project_state().glob("logs/*.jsonl"))) == 2


def test_what_the_sandbox_commits_after_a_setback_is_not_the_repositorys_old_content(world):
    make_repository(world)
    clock = Clock(world, days=0.1)
    run = world.start(*clock.prefix, "devbox", "run", "sh", "-c",
                      "echo ready; read go; echo planted >draft;"
                      "git hash-object -w draft; mv draft .envrc")
    run.wait_for("ready")
    clock.set(0)
    assert run.wait() == 0
    assert held(world) == {".envrc": "held"} and not (world.project / ".envrc").exists()


def test_a_logins_lock_from_the_future_is_taken_over(world):
    accounts = Accounts()
    world.https("platform.claude.com", accounts)
    log_in_on_host(world, accounts)
    (world.home / ".claude.lock").mkdir()
    os.utime(world.home / ".claude.lock", (time.time() + 3600,) * 2)
    assert "access_token" in inside(world, REFRESH, "--profile", "claude").stdout
