"""What Gemini CLI, opencode and pi need from the user's home, beyond their keys."""

import base64
import json

import pytest
from oauth import Accounts, assert_kept_out

AUDIENCE = "https://api.openai.com/v1"


def inside(world, agent, script):
    return world.devbox("run", "--profile", agent, "sh", "-c", script, check=True).stdout


def test_gemini_knows_whether_this_project_is_trusted_and_learns_of_no_other(world):
    kept = {f"{world.home}/sibling": "TRUST_PARENT", str(world.project): "TRUST_FOLDER",
            f"{world.project}/vendor": "DO_NOT_TRUST"}
    others = {f"{world.project}2": "TRUST_FOLDER", f"{world.home}/a/b": "TRUST_PARENT"}
    world.write(world.home / ".gemini/trustedFolders.json", json.dumps(kept | others))
    assert json.loads(inside(world, "gemini", "cat ~/.gemini/trustedFolders.json")) == kept


@pytest.mark.parametrize("agent, tool", [("pi", ".pi/agent/bin/fd"),
                                         ("opencode", ".cache/opencode/bin/rg")])
def test_a_search_tool_that_an_agent_has_downloaded_runs_and_cannot_be_changed(world, agent, tool):
    world.write(world.home / tool, "#!/bin/sh\necho found\n", 0o755)
    assert inside(world, agent, f"! true >> ~/{tool} && ~/{tool}") == "found\n"


def test_opencodes_own_name_for_googles_key_is_bound(world):
    key = world.env["GOOGLE_GENERATIVE_AI_API_KEY"] = "AIzaSyFk3x9QmT2vLp8RwZ5nYc7HdB4sJg6UeA1"
    api = world.https("generativelanguage.googleapis.com")
    output = inside(world, "opencode", """env; curl -sSf https://generativelanguage.googleapis.com \
        -H "x-goog-api-key: $GOOGLE_GENERATIVE_AI_API_KEY" """)
    assert [request.headers["x-goog-api-key"] for request in api.requests] == [key]
    assert_kept_out(world, [key], output)


@pytest.mark.parametrize("asked, sent", [(AUDIENCE, AUDIENCE), (AUDIENCE + "/files", None)])
def test_a_refresh_names_no_resource_but_that_of_the_hosts_token(world, asked, sent):
    claims = base64.urlsafe_b64encode(json.dumps({"aud": [AUDIENCE]}).encode()).decode()
    accounts = Accounts(lambda signature: f"eyJhIjoxfQ.{claims.rstrip('=')}.{signature}")
    world.https("auth.openai.com", accounts)
    login = {"type": "oauth", "access": accounts.access, "refresh": accounts.refresh,
             "expires": 1000, "clientId": "issued"}
    file = world.write(world.home / ".pi/agent/auth.json", json.dumps({"openai": login}))
    offered = json.loads(inside(world, "pi", "cat ~/.pi/agent/auth.json"))["openai"]

    reply = inside(world, "pi", f"""curl -sSf https://auth.openai.com/api/accounts/oauth/token \
        -d grant_type=refresh_token -d client_id={offered["clientId"]} \
        -d refresh_token={offered["refresh"]} --data-urlencode resource={asked}""")
    [grant] = accounts.grants
    assert (grant["client_id"], grant.get("resource")) == ("issued", sent)
    assert json.loads(file.read_text())["openai"]["refresh"] == accounts.refresh
    assert_kept_out(world, accounts.issued, reply)


TOKEN = "tok_Zq8Lm3Vx7Rb2Nc5Kd9Tf4Wg6"
URL = "https://example.com/v1"


@pytest.mark.parametrize("agent, file, settings, header", [
    ("gemini", ".gemini/settings.json",
     {"mcpServers": {"a": {"httpUrl": URL, "headers": {"X-Key": TOKEN}}}}, "x-key"),
    ("opencode", ".config/opencode/opencode.jsonc",
     {"provider": {"anthropic": {"options": {"baseURL": URL, "apiKey": "{file:~/key}"}}}},
     "x-api-key"),
    ("opencode", ".config/opencode/opencode.json",
     {"mcp": {"a": {"url": URL, "headers": {"X-Key": "{env:MY_KEY}"}}}}, "x-key"),
    ("pi", ".pi/agent/models.json",
     {"providers": {"own": {"baseUrl": URL, "apiKey": TOKEN}}}, "authorization"),
    ("pi", ".pi/agent/models.json",
     {"providers": {"own": {"baseUrl": URL, "apiKey": "MY_KEY"}}}, "authorization")])
def test_a_token_in_the_settings_is_bound_to_its_server(world, agent, file, settings, header):
    origin = world.https("example.com")
    world.env["MY_KEY"] = TOKEN
    world.write(world.home / "key", TOKEN + "\n")
    world.write(world.home / file, f"\ufeff// a note\r\n{json.dumps(settings)}")

    output = inside(world, agent, f"""cat ~/{file}; key=$(grep Key ~/{file} | cut -d'"' -f4)
                                      curl -sSf -H "{header}: $key" {URL}/a""")

    assert [request.headers[header] for request in origin.requests] == [TOKEN]
    assert_kept_out(world, [TOKEN], output)
