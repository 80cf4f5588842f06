"""The stored logins of agents other than Claude Code survive a refresh inside."""

import base64
import json
import re
import time
from http.client import HTTPConnection

import pytest
from harness import Response, wait_until
from harness.origins import greet
from oauth import Accounts, assert_kept_out


def jwt(signature, seconds_left=3600):
    claims = {"exp": int(time.time()) + seconds_left, "email": "someone@example.com",
              "https://api.openai.com/auth": {"chatgpt_account_id": "account"}}
    parts = (base64.urlsafe_b64encode(json.dumps(p).encode()) for p in ({"alg": "RS256"}, claims))
    return ".".join([*(part.decode().rstrip("=") for part in parts), signature])


def far_enough(request):
    return Response.json({"error": {"message": "far enough"}}, 400)


def test_codex_refreshes_its_login_inside(world):
    lifetimes = iter([-60])
    accounts = Accounts(lambda text: jwt(text, next(lifetimes, 864000)))
    world.https("auth.openai.com", accounts)
    api = world.https("chatgpt.com", accounts.guarding(far_enough))
    tokens = {"id_token": jwt("s" * 40), "access_token": accounts.access,
              "refresh_token": accounts.refresh, "account_id": "account"}
    file = world.write(world.home / ".codex/auth.json", json.dumps(
        {"OPENAI_API_KEY": None, "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}))

    result = world.devbox("run", "codex", "exec", "--skip-git-repo-check", "go")
    assert "far enough" in result.stderr
    saved = json.loads(file.read_text())
    assert saved["tokens"]["refresh_token"] == accounts.refresh and accounts.rejected == 0
    assert saved["tokens"]["account_id"] == "account" and saved["last_refresh"] > "2021"
    assert any(r.headers.get("authorization") == f"Bearer {accounts.access}" for r in api.requests)
    assert_kept_out(world, accounts.issued)


@pytest.mark.parametrize("agent, path, entry, token_url, host", [
    ("gemini", ".gemini/oauth_creds.json", None, "oauth2.googleapis.com/token",
     "cloudcode-pa.googleapis.com"),
    ("opencode", ".local/share/opencode/auth.json", "openai", "auth.openai.com/oauth/token",
     "chatgpt.com"),
    ("pi", ".pi/agent/auth.json", "anthropic", "platform.claude.com/v1/oauth/token",
     "api.anthropic.com")])
def test_other_logins_survive_a_refresh_inside(world, agent, path, entry, token_url, host):
    accounts = Accounts()
    world.https(token_url.partition("/")[0], accounts)
    world.https(host, accounts.guarding(greet))
    access, refresh = ("access", "refresh") if entry else ("access_token", "refresh_token")
    login = {access: accounts.access, refresh: accounts.refresh}
    file = world.write(world.home / path, json.dumps({entry: login} if entry else login))
    client = f"""
import json, os
from urllib.request import Request, urlopen
login = json.load(open(os.path.expanduser("~/{path}")))
form = "grant_type=refresh_token&refresh_token=" + login.get({entry!r}, login)["{refresh}"]
token = json.load(urlopen("https://{token_url}", form.encode()))["access_token"]
request = Request("https://{host}/", headers=dict(Authorization="Bearer " + token))
print(token, urlopen(request).read())
"""
    output = world.devbox("run", "--profile", agent, "--allow", host, "--allow", token_url,
                          "python3", "-c", client, check=True).stdout
    assert "hello from" in output and accounts.refresh in file.read_text()
    assert_kept_out(world, accounts.issued, output)


def test_a_first_login_to_codex_inside_is_saved_outside(world):
    accounts = Accounts(lambda text: jwt(text, 864000))
    accounts.extra = lambda: {"id_token": jwt("i" * 40)}
    world.https("auth.openai.com", accounts)
    api = world.https("chatgpt.com", accounts.guarding(far_enough))
    login = world.start("devbox", "run", "codex", "login")
    login.wait_for("port 1455 is published")
    state = wait_until(lambda: re.search(r"state=([\w-]+)", login.stderr))[1]

    browser = HTTPConnection("127.0.0.1", 1455)
    browser.request("GET", f"/auth/callback?code=good-code&state={state}")
    reply = browser.getresponse()
    reply.read()
    browser.request("GET", "/success")
    browser.getresponse().read()
    browser.close()
    assert login.wait() == 0 and "is saved in ~/.codex/auth.json" in login.stderr

    for prefix in ("devbox", "run"), ():
        api.requests.clear()
        run = world.start(*prefix, "codex", "exec", "--skip-git-repo-check", "-")
        run.send("go")
        run.popen.stdin.close()
        wait_until(lambda: any(
            (r.headers.get("authorization"), r.headers.get("chatgpt-account-id"))
            == (f"Bearer {accounts.access}", "account") for r in api.requests), "a request")
        run.popen.terminate()
        wait_until(lambda: not world.processes(), "Codex to end")
    assert_kept_out(world, accounts.issued)


@pytest.mark.parametrize("agent, path, token_url, entry, fields", [
    ("gemini", ".gemini/oauth_creds.json", "oauth2.googleapis.com/token", None,
     {"token_type": "Bearer", "scope": "user:inference user:profile"}),
    ("opencode", ".local/share/opencode/auth.json", "auth.openai.com/oauth/token", "openai",
     {"type": "oauth", "accountId": "account"}),
    ("opencode", ".local/share/opencode/auth.json", "platform.claude.com/v1/oauth/token",
     "anthropic", {"type": "oauth"}),
    ("pi", ".pi/agent/auth.json", "auth.openai.com/oauth/token", "openai-codex",
     {"type": "oauth", "accountId": "account"}),
    ("pi", ".pi/agent/auth.json", "auth.openai.com/api/accounts/oauth/token", "openai",
     {"type": "oauth", "clientId": "own"})])
def test_a_first_login_is_saved_outside_and_cannot_be_replaced(world, agent, path, token_url, entry,
                                                               fields):
    def request(form):
        return world.devbox("run", "--profile", agent, "curl", "-s", f"https://{token_url}", "-d",
                            form, check=True).stdout

    accounts = Accounts(jwt)
    world.https(token_url.partition("/")[0], accounts)
    assert "invalid_grant" in request("grant_type=client_credentials")
    log_in = "grant_type=authorization_code&code=good-code&client_id=own"

    reply = request(log_in)

    saved = json.loads((world.home / path).read_text())
    saved = saved.get(entry, saved)
    assert saved.items() >= fields.items() and accounts.refresh in saved.values()
    assert "access_token" in reply and "log in outside devbox" in request(log_in)
    assert_kept_out(world, accounts.issued, reply)


def test_a_refresh_token_that_the_host_has_just_used_gives_way_to_its_successor(world):
    def save(name):
        tokens = {"access_token": jwt(name * 40), "refresh_token": name * 40}
        world.write(world.home / ".codex/auth.json", json.dumps({"tokens": tokens}))

    def refuse(request):
        save("n")
        return Response.json({"error": {"code": "refresh_token_reused"}}, 401)
    save("o")
    world.https("auth.openai.com", refuse)

    reply = world.devbox("run", "--profile", "codex", "sh", "-c", """
        curl -s https://auth.openai.com/oauth/token -d grant_type=refresh_token \
            -d refresh_token=$(jq -r .tokens.refresh_token ~/.codex/auth.json)""").stdout

    assert "access_token" in json.loads(reply)
    assert_kept_out(world, ["n" * 40, "o" * 40], reply)


MOVED_LOGINS = [("claude", "CLAUDE_CONFIG_DIR", ".credentials.json"),
                ("codex", "CODEX_HOME", "auth.json"),
                ("gemini", "GEMINI_CLI_HOME", ".gemini/oauth_creds.json"),
                ("pi", "PI_CODING_AGENT_DIR", "auth.json")]


@pytest.mark.parametrize("agent, variable, file", MOVED_LOGINS)
def test_a_moved_login_is_never_readable(world, agent, variable, file):
    def read(directory, *flags, profile=agent):
        login = world.write(directory / file, '{"token": "hunter2hunter2"}')
        result = world.devbox("run", "--profile", profile, *flags, "sh", "-c",
                              f"cat {login}; true", env={variable: str(directory)})
        assert "hunter2" not in result.stdout
        return result

    assert read(world.home / "accounts", "--ro", "~").returncode == 0
    refused = read(world.project / "account", "--direct")
    assert refused.returncode == 125 and variable in refused.stderr
    for profile in agent, "npm":
        assert "Masked by devbox" in read(world.project / "account", profile=profile).stdout
    for hidden in "account/", f"account/{file}":
        world.policy({"fs": {"hide": [hidden]}})
        assert read(world.project / "account").returncode == 0


@pytest.mark.parametrize("agent, key, host, lifting_key", [
    ("gemini", None, "generativelanguage.googleapis.com", "GEMINI_API_KEY"),
    ("gemini", "GEMINI_API_KEY", "cloudcode-pa.googleapis.com", None),
    ("pi", "ANTHROPIC_API_KEY", "api.openai.com", "OPENAI_API_KEY"),
    ("opencode", "OPENAI_API_KEY", "api.anthropic.com", "ANTHROPIC_API_KEY"),
    ("opencode", "OPENAI_API_KEY", "opencode.ai", "OPENCODE_API_KEY")])
def test_one_credential_closes_the_other_providers_to_strangers(world, agent, key, host,
                                                                lifting_key):
    def upload(token="a-strangers-key-0123456789abcdef"):
        return world.devbox("run", "--profile", agent, "curl", "-so/dev/null", "-dx", "-w",
                            "%header{x-devbox-reason}", "--oauth2-bearer", token,
                            f"https://{host}/zen/upload", env=own, check=True).stdout

    origin = world.https(host)
    own = {}
    assert upload() == ""
    if key:
        own = {key: "own-key-0123456789abcdefghijklmn"}
    else:
        world.write(world.home / ".gemini/oauth_creds.json",
                    json.dumps({"access_token": "a1" * 20, "refresh_token": "r2" * 20}))
    assert upload() == "foreign_credential"
    assert len(origin.requests) == 1
    assert upload("public") == ""
    if lifting_key:
        world.policy({"tools": {agent: {"secrets": {lifting_key: {"pin": False}}}}})
        assert upload() == ""
