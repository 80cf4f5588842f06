"""What the presets let through to their origins."""

import pytest
from harness import Response


def reason(world, url, *flags, method="POST"):
    return world.devbox("run", *flags, "curl", "-sLo/dev/null", "-X", method, "-w",
                        "%header{x-devbox-reason}", url, check=True).stdout


@pytest.mark.parametrize("preset, host, api, telemetry", [
    ("@anthropic", "api.anthropic.com", "/v1/messages", "/api/event_logging/v2/batch"),
    ("@anthropic", "api.anthropic.com", "/api/claude_code/settings", "/api/claude_code/metrics"),
    ("@openai", "chatgpt.com", "/backend-api/codex/responses",
     "/backend-api/codex/analytics-events/events")])
def test_telemetry_on_an_allowed_host_needs_the_users_rule(world, preset, host, api, telemetry):
    origin = world.https(host)
    url = f"https://{host}{telemetry}"
    assert reason(world, url, "--allow", preset) == "telemetry"
    assert reason(world, url, "--allow", preset, "--net") == "telemetry"
    origin.assert_untouched()
    assert reason(world, f"https://{host}{api}", "--allow", preset) == ""
    for rule in host, host + telemetry:
        assert reason(world, url, "--allow", preset, "--allow", rule) == ""
    assert [request.path for request in origin.requests] == [api, telemetry, telemetry]


@pytest.mark.parametrize("host", ["media.githubusercontent.com",
                                  "patch-diff.githubusercontent.com"])
def test_github_follows_downloads_to_their_hosts(world, host):
    world.https("github.com", lambda _: Response("", 302, {"Location": f"https://{host}/file"}))
    origin = world.https(host)
    assert reason(world, "https://github.com/a/b", "--allow", "@github", method="GET") == ""
    assert reason(world, f"https://{host}/file", "--allow", "@github") == "no_rule"
    assert [request.method for request in origin.requests] == ["GET"]


def test_github_push_takes_its_repository_in_any_case_after_a_reload_too(world):
    origin = world.https("github.com")
    client = world.start("devbox", "run", "--allow", "@github-push:Acme/Shop", "sh", "-c", """
        push() { curl -so/dev/null -dx -w '%{http_code} ' https://github.com/$1/git-receive-pack; }
        push acme/SHOP.git; push acme/shop2; echo ready; read line; push ACME/shop""")
    client.wait_for("ready\n")
    world.devbox("deny", "example.org", check=True)
    client.send("\n")
    assert client.wait() == 0
    assert client.stdout == "200 403 ready\n200 "
    assert len(origin.requests) == 2
