"""The stored logins of agents other than Claude Code survive a refresh inside."""

import base64
import json
import time

import pytest
from harness import Response
from harness.origins import greet
from oauth import Accounts, assert_kept_out


def jwt(signature, seconds_left=3600):
    claims = {"exp": int(time.time()) + seconds_left, "email": "someone@example.com"}
    parts = (base64.urlsafe_b64encode(json.dumps(p).encode()) for p in ({"alg": "RS256"}, claims))
    return ".".join([*(part.decode().rstrip("=") for part in parts), signature])


def test_codex_refreshes_its_login_inside(world):
    lifetimes = iter([-60])
    accounts = Accounts(lambda text: jwt(text, next(lifetimes, 864000)))
    world.https("auth.openai.com", accounts)
    refusal = Response.json({"error": {"message": "far enough"}}, 400)
    api = world.https("chatgpt.com", accounts.guarding(lambda request: refusal))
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
