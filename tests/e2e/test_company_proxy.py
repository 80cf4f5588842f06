"""On a machine behind a real Squid, allowed traffic goes through it and never around it."""

from pathlib import Path

import pytest

from harness import servers, wait_until
from harness.images import Registry, busybox, write_image

SQUID = Path("/tmp/squid")
PROXY = "proxy.corp.example:3128"
OPEN = "http_access allow all"
WITH_PASSWORD = f"""auth_param basic program /usr/lib/squid/basic_ncsa_auth {SQUID}/users
                    acl known proxy_auth REQUIRED
                    http_access allow known"""


def start_squid(world, settings=OPEN, intercept=False):
    address = world.address_of("proxy.corp.example", "private")
    world.sh(f"mkdir {SQUID}; echo \"user:$(openssl passwd -apr1 'p@ss')\" >{SQUID}/users")
    servers.squid(world, SQUID, address, 3128, settings, intercept)
    use_proxy(world, f"http://{PROXY}")


def use_proxy(world, url):
    world.env.update(HTTPS_PROXY=url, HTTP_PROXY=url)


def fetch(world, url, rule="example.com"):
    return world.devbox("run", "--proxy", "--allow", rule, "curl", "-sS", "-w", "%{http_code}",
                        url, check=True).stdout


def squid_log():
    return (SQUID / "access.log").read_text()


@pytest.mark.parametrize("scheme, logged", [("https", "CONNECT example.com:443"),
                                            ("http", "example.com")])
def test_allowed_requests_go_through_it_and_denied_ones_nowhere(world, scheme, logged):
    getattr(world, scheme)("example.com")
    start_squid(world)

    assert fetch(world, f"{scheme}://example.org/").endswith("403")
    assert fetch(world, f"{scheme}://example.com/a") == "hello from example.com/a\n200"

    wait_until(lambda: logged in squid_log())
    assert "example.org" not in squid_log()


def test_an_image_is_fetched_through_it(world):
    registry = Registry(world, "registry.example.com")
    write_image(world.project / "image.tar", "test", busybox())
    registry.push(world.project / "image.tar", "dev:1")
    start_squid(world, WITH_PASSWORD)
    use_proxy(world, f"http://user:p%40ss@{PROXY}")
    world.devbox("run", "--image", "registry.example.com/dev:1", "true", check=True)
    wait_until(lambda: "CONNECT registry.example.com:443" in squid_log())


def test_a_tunnel_goes_through_it(world):
    world.tcp("db.example.com", 5432, lambda client: client.sendall(b"server speaks first"))
    start_squid(world)
    result = world.devbox("run", "--proxy", "--allow", "tcp://db.example.com:5432",
                          "bash", "-c", "cat </dev/tcp/db.example.com/5432", check=True)
    assert result.stdout == "server speaks first"
    wait_until(lambda: "CONNECT db.example.com:5432" in squid_log())


def test_its_password_reaches_it_alone(world):
    origin = world.https("example.com")
    start_squid(world, WITH_PASSWORD)
    use_proxy(world, f"http://user:p%40ss@{PROXY}")

    assert fetch(world, "https://example.com/").endswith("200")

    assert "proxy-authorization" not in origin.requests[0].headers
    for shown in (world.devbox("run", "--proxy", "env"), world.devbox("logs", "--json"),
                  world.devbox("run", "--proxy", "--dry-run", "true")):
        assert shown.stdout and "p%40ss" not in shown.stdout and "p@ss" not in shown.stdout


@pytest.mark.parametrize("settings, url", [
    (WITH_PASSWORD, f"http://user:wrong@{PROXY}"),
    ("http_access deny all", f"http://{PROXY}"),
    (OPEN, "http://proxy.corp.example:3129"),
], ids=["wrong password", "refused", "down"])
def test_when_it_fails_nothing_goes_direct(world, settings, url):
    origin = world.https("example.com")
    start_squid(world, settings)
    use_proxy(world, url)

    reply = fetch(world, "https://example.com/")

    assert reply.endswith("502") and "proxy" in reply
    origin.assert_untouched()


def test_no_proxy_names_go_direct(world):
    world.https("*.example.com")
    start_squid(world, "http_access deny all")
    world.env["NO_PROXY"] = "localhost, .inside.example.com,direct.example.com"
    assert fetch(world, "https://direct.example.com/", "*.example.com").endswith("200")
    assert fetch(world, "https://other.example.com/", "*.example.com").endswith("502")


def test_a_proxy_that_decrypts_needs_its_authority_trusted(world):
    origin = world.https("example.com")
    start_squid(world, intercept=True)
    assert fetch(world, "https://example.com/").endswith("502")
    assert not origin.requests

    world.env["NODE_EXTRA_CA_CERTS"] = str(SQUID / "ca.pem")
    assert fetch(world, "https://example.com/") == "hello from example.com/\n200"
