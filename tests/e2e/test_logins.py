"""Claude Code's key or login works inside, stays outside, and survives a refresh."""

import json
import os
import threading
import time

import pytest
from harness import Response, wait_until
from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi
from harness.process import TIMEOUT
from oauth import Accounts, assert_kept_out

CLAUDE = ("claude", "-p", "go", "--allowedTools", "Bash")
TOKEN_URL = "https://platform.claude.com/v1/oauth/token"
LOOK_AROUND = "env; cat ~/.claude/.credentials.json ~/.claude.json ~/.claude/settings.json; true"
REFRESH = f"""curl -sS {TOKEN_URL} -H 'Content-Type: application/json' -d "$(python3 -c '
import json, os
login = json.load(open(os.path.expanduser("~/.claude/.credentials.json")))["claudeAiOauth"]
print(json.dumps(dict(grant_type="refresh_token", refresh_token=login["refreshToken"], scope="x")))
')" """
LOG_IN = f"""curl -sS {TOKEN_URL} -d '{{"grant_type":"authorization_code","code":"good-code"}}'"""


@pytest.fixture
def accounts(world):
    accounts = Accounts()
    world.https("platform.claude.com", accounts)
    return accounts


def log_in_on_host(world, accounts, seconds_left=-1, **more):
    content = accounts.claude_file(seconds_left, **more)
    return world.write(world.home / ".claude/.credentials.json", content, 0o600)


def host_login(world):
    return json.loads((world.home / ".claude/.credentials.json").read_text())["claudeAiOauth"]


def inside(world, script, profile="claude", **options):
    return world.devbox("run", "--profile", profile, "sh", "-c", script, check=True, **options)


@pytest.mark.parametrize("kept", ["variable", "settings", "console"])
def test_claude_uses_an_api_key_that_it_never_sees(world, kept):
    api = MessagesApi(LOOK_AROUND)
    world.https("api.anthropic.com", api)
    if kept == "settings":
        settings = {"env": {"ANTHROPIC_API_KEY": FAKE_KEY}}
        world.write(world.home / ".claude/settings.json", json.dumps(settings))
    if kept == "console":
        world.write(world.home / ".claude.json", json.dumps({"primaryApiKey": FAKE_KEY}))
    env = {"ANTHROPIC_API_KEY": FAKE_KEY} if kept == "variable" else {}

    assert FINAL_TEXT in world.devbox("run", *CLAUDE, env=env, check=True).stdout
    assert {call.headers["x-api-key"] for call in api.calls} == {FAKE_KEY}
    assert all("content-length" in call.headers for call in api.calls)
    assert "ANTHROPIC_API_KEY=sk-ant-api03-" in api.results[0]
    assert_kept_out(world, [FAKE_KEY], *api.results)


def test_claude_refreshes_inside_and_the_host_stays_logged_in(world, accounts):
    file = log_in_on_host(world, accounts, mcpOAuth={"server": {"accessToken": "host-only"}})
    api = MessagesApi(LOOK_AROUND)
    world.https("api.anthropic.com", accounts.guarding(api))

    assert FINAL_TEXT in world.devbox("run", *CLAUDE, check=True).stdout
    assert len(accounts.grants) == 1
    assert host_login(world)["refreshToken"] == accounts.refresh
    assert host_login(world)["subscriptionType"] == "max"
    assert "host-only" in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    assert "sk-ant-ort01-" in api.results[0] and "host-only" not in api.results[0]
    assert_kept_out(world, accounts.issued, *api.results)
    assert FINAL_TEXT in world.run(*CLAUDE, check=True).stdout
    assert len(accounts.grants) == 1


def test_the_end_of_a_refresh_token_is_carried_in_and_renewed(world, accounts):
    file = log_in_on_host(world, accounts)
    login = {**host_login(world), "refreshTokenExpiresAt": 7}
    file.write_text(json.dumps({"claudeAiOauth": login}))
    accounts.extra = lambda: {"refresh_token_expires_in": 86400}

    output = inside(world, f"cat ~/.claude/.credentials.json; {REFRESH}").stdout

    assert '"refreshTokenExpiresAt":7' in output and "refresh_token_expires_in" in output
    assert host_login(world)["refreshTokenExpiresAt"] > (time.time() + 80000) * 1000


def test_two_sandboxes_and_the_host_cross_an_expiry_together(world, accounts):
    log_in_on_host(world, accounts)
    api = world.https("api.anthropic.com", accounts.guarding(MessagesApi()))
    other = world.write(world.home / "other/README", "").parent
    # All three hold the expired token before any of them gets a new one.
    ready = "touch ready; read go; exec claude -p go </dev/null"
    runs = [world.start("devbox", "run", "--profile", "claude", "sh", "-c", ready, cwd=directory)
            for directory in (world.project, other)]
    wait_until(lambda: all((d / "ready").exists() for d in (world.project, other)), "both runs")
    runs.append(world.start("sh", "-c", ready))
    accounts.before_reply = lambda: time.sleep(1)
    for run in runs:
        run.send("\n")

    for run in runs:
        assert run.wait() == 0 and FINAL_TEXT in run.stdout, run.stdout + run.stderr
    assert (len(accounts.grants), accounts.rejected) == (1, 0)
    assert host_login(world)["refreshToken"] == accounts.refresh
    assert sum(request.path == "/v1/messages" for request in api.requests) >= 3


def test_a_first_login_inside_is_saved_outside(world, accounts):
    world.https("api.anthropic.com", accounts.guarding(
        lambda request: MessagesApi()(request) if request.method == "POST" else Response.json({})))
    login = world.terminal("devbox", "run", "claude", "auth", "login")
    login.expect("Paste code")
    login.sendline("good-code#state")
    login.expect("Login successful")
    login.expect("is saved in ~/.claude/.credentials.json")

    assert host_login(world)["refreshToken"] == accounts.refresh
    assert FINAL_TEXT in world.devbox("run", *CLAUDE, check=True).stdout
    assert FINAL_TEXT in world.run(*CLAUDE, check=True).stdout
    assert_kept_out(world, accounts.issued)


def test_the_sandbox_cannot_replace_a_login_or_log_in_around_a_key(world, accounts):
    pinned = inside(world, LOG_IN, env={"ANTHROPIC_API_KEY": FAKE_KEY})
    assert "pinned to ANTHROPIC_API_KEY" in pinned.stdout
    before = log_in_on_host(world, accounts, 3600).read_text()
    assert "log in outside devbox" in inside(world, LOG_IN).stdout
    assert (world.home / ".claude/.credentials.json").read_text() == before
    assert not accounts.grants


def test_a_login_made_inside_does_not_license_replacing_a_later_one(world, accounts):
    run = world.start("devbox", "run", "--profile", "claude", "sh", "-c", f"""{LOG_IN}; echo first
        until [ -e go ]; do sleep 0.05; done; {LOG_IN}; echo second""")
    run.wait_for("first")
    file = log_in_on_host(world, Accounts(), 3600)
    before = file.read_text()
    world.write("go", "")
    run.wait_for("second")
    assert "log in outside devbox" in run.stdout and file.read_text() == before


def test_a_login_that_the_origin_has_voided_can_be_made_again_inside(world, accounts):
    log_in_on_host(world, Accounts())
    output = inside(world, f"{REFRESH}; {LOG_IN}").stdout
    assert "invalid_grant" in output and "access_token" in output
    assert host_login(world)["refreshToken"] == accounts.refresh


def test_a_refresh_is_saved_even_if_the_sandbox_ends_meanwhile(world, accounts):
    log_in_on_host(world, accounts)
    release = threading.Event()
    accounts.before_reply = lambda: release.wait(TIMEOUT)
    script = f"{REFRESH} & read end; echo ended"
    run = world.start("devbox", "run", "--profile", "claude", "sh", "-c", script)
    wait_until(lambda: accounts.grants, "the refresh")
    assert (world.home / ".claude.lock").is_dir()
    run.send("\n")
    run.wait_for("ended")
    time.sleep(1.5)  # Longer than a closing proxy waits for other requests.
    release.set()

    assert run.wait() == 0
    assert host_login(world)["refreshToken"] == accounts.refresh
    assert accounts.grants[0]["scope"] == "user:inference user:profile"
    assert not (world.home / ".claude.lock").exists()


def test_a_save_into_a_half_written_file_keeps_the_other_logins(world, accounts):
    file = log_in_on_host(world, accounts, mcpOAuth={"server": "kept"})
    accounts.before_reply = lambda: file.write_text('{"claudeAi')
    inside(world, REFRESH)
    assert host_login(world)["refreshToken"] == accounts.refresh and "kept" in file.read_text()


def test_no_token_is_spent_when_its_successor_cannot_be_saved(world, accounts):
    log_in_on_host(world, accounts)
    run = world.start("devbox", "run", "--profile", "claude", "sh", "-c",
                      f"echo started; read go; {REFRESH}")
    run.wait_for("started")
    (world.home / ".claude").chmod(0o500)
    run.send("\n")
    assert run.wait() == 0 and "cannot write" in run.stdout
    assert not accounts.grants


def test_a_lock_left_by_a_crash_is_taken_over_and_a_linked_file_stays_linked(world, accounts):
    link = log_in_on_host(world, accounts)
    link.symlink_to(link.rename(world.home / "kept.json"))
    (world.home / ".claude.lock").mkdir()
    os.utime(world.home / ".claude.lock", (0, 0))
    assert "access_token" in inside(world, REFRESH).stdout
    assert link.is_symlink() and host_login(world)["refreshToken"] == accounts.refresh


def test_stand_ins_go_with_the_login_and_what_else_the_sandbox_stored_stays(world, accounts):
    inside(world, """echo '{"mcpOAuth": "mine"}' > ~/.claude/.credentials.json""")
    file = log_in_on_host(world, accounts)
    show = "cat ~/.claude/.credentials.json"
    assert set(json.loads(inside(world, show).stdout)) == {"mcpOAuth", "claudeAiOauth"}
    file.unlink()
    assert json.loads(inside(world, show).stdout) == {"mcpOAuth": "mine"}


@pytest.mark.parametrize("trap", ["mkfifo $F", "ln -s ~/notes $F", "yes [ | head -400000 >$F"])
def test_a_trap_in_place_of_the_private_login_file_does_nothing(world, accounts, trap):
    notes = world.write(world.home / "notes", '{"private": true}')
    inside(world, f"F=~/.claude/.credentials.json; {trap}")
    log_in_on_host(world, accounts)
    seen = json.loads(inside(world, "cat ~/.claude/.credentials.json").stdout)
    assert set(seen) == {"claudeAiOauth"} and notes.read_text() == '{"private": true}'
