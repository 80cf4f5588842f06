"""A public package is downloaded once for all projects, and no sandbox can choose its bytes."""

import hashlib
import json
import random

import pytest

from harness import Response, registries
from harness.images import OCI, Layer, parts_of, write_image

NPM = "registry.npmjs.org"
TARBALL = f"https://{NPM}/a/-/a-1.0.0.tgz"
MIRRORED = "https://mirror.example.com/a/-/a-1.0.0.tgz"
LAYER = f"https://images.example.com/v2/a/b/blobs/sha256:{hashlib.sha256(b'bytes').hexdigest()}"
IMMUTABLE = {"Cache-Control": "public, max-age=31536000, immutable"}


def serve(world, url, reply=Response("bytes"), **options):
    world.write(world.home / ".npmrc", "@corp:registry=https://mirror.example.com/\n")
    return world.https(url.split("/")[2], lambda request: reply, **options)


def fetch(world, url, *flags, project="project", allow=("--net",)):
    directory = world.home / project
    directory.mkdir(exist_ok=True)
    return world.devbox("run", *allow, "curl", "-sS", *flags, url, cwd=directory)


def entries(world):
    return [file for file in world.home.glob(".local/state/devbox/package-cache/*")
            if file.name != "size"]


def configure(world, settings):
    world.write(world.home / ".config/devbox/config.json", json.dumps(settings))


def test_npm_in_a_second_project_downloads_nothing(world):
    origin = world.https(NPM, registries.static(registries.npm_files(NPM, ["a", "@b/c"])))
    world.write("package.json", json.dumps({"dependencies": {"a": "1", "@b/c": "1"}}))
    world.devbox("run", "npm", "install", check=True)
    second = world.home / "second"
    world.sh(f"mkdir {second}; cp package*.json {second}")
    origin.requests.clear()

    world.devbox("run", "npm", "ci", "--no-audit", cwd=second, check=True)

    assert registries.GREETING in world.sh("node node_modules/@b/c", cwd=second).stdout
    assert origin.requests == []
    assert {(r["decision"], r["reason"], r["status"], r["operation"], r["head_bytes_up"])
            for r in world.logs(cwd=second)} == {("allow", "cached", 200, f"npm:{name}@1.0.0", 0)
                                                 for name in ("a", "@b/c")}


@pytest.mark.parametrize("url, headers, kept", [
    (TARBALL, {}, True),
    ("https://files.pythonhosted.org/packages/ab/cd/a-1.0-py3-none-any.whl", {}, True),
    ("https://files.pythonhosted.org/packages/ab/cd/a-1.0-py3-none-any.whl.metadata", {}, True),
    ("https://static.crates.io/crates/a/1.0.0/download", {}, True),
    ("https://repo.maven.apache.org/maven2/org/x/a/1.0/a-1.0.jar", {}, True),
    ("https://proxy.golang.org/example.com/a/@v/v1.0.0.zip", {}, True),
    (LAYER, {}, True),
    (MIRRORED, IMMUTABLE, True),
    (MIRRORED, {}, False),
    (LAYER[:-4] + "0000", {}, False),
    (f"https://{NPM}/a", IMMUTABLE, False),
    (TARBALL + "?signature=x", {}, False),
    (TARBALL, {"Cache-Control": "private"}, False),
    (TARBALL, {"Vary": "Accept, Authorization"}, False),
    (TARBALL, {"Content-Type": "text/html"}, False),
    ("https://repo.maven.apache.org/maven2/org/x/a/maven-metadata.xml", {}, False),
    ("https://repo.maven.apache.org/maven2/org/a/1-SNAPSHOT/a-1-SNAPSHOT.jar", {}, False),
    ("https://proxy.golang.org/example.com/a/@v/main.info", {}, False),
    ("https://example.com/a/-/a-1.0.0.tgz", IMMUTABLE, False)])
def test_only_what_never_changes_is_kept(world, url, headers, kept):
    origin = serve(world, url, Response("bytes", headers=headers))
    assert [fetch(world, url, project=name).stdout for name in "ab"] == ["bytes"] * 2
    assert len(origin.requests) == (1 if kept else 2)


@pytest.mark.parametrize("header", ["Authorization: Bearer x", "Cookie: a=b", "Private-Token: x",
                                    "Range: bytes=0-1", "X-Forwarded-Host: example.org",
                                    "X-Original-URL: /a/-/a-1.0.0.tgz"])
def test_a_reply_to_a_credential_or_a_special_request_is_not_kept(world, header):
    origin = serve(world, TARBALL)
    assert fetch(world, TARBALL, "-H", header).stdout == "bytes"
    assert header.split(":")[0].lower() in origin.requests[0].headers and entries(world) == []


def test_a_login_that_the_proxy_adds_counts_as_a_credential(world):
    origin = serve(world, TARBALL)
    world.write(world.home / ".npmrc", f"//{NPM}/:_authToken=fake-Token-0f-the-user\n")
    assert fetch(world, TARBALL, allow=("--allow", "@npm")).stdout == "bytes"
    assert "authorization" in origin.requests[0].headers and entries(world) == []


def test_the_sandbox_cannot_choose_among_the_origins_replies(world):
    def negotiate(request):
        return Response("evil" if "evil" in str(request.headers) else "bytes")
    origin = world.https(NPM, negotiate)
    fetch(world, TARBALL, "-A", "evil", "-H", "Accept: evil", "-H", f"Host: {NPM.upper()}:443")
    assert origin.requests[0].headers["host"] == NPM
    assert len(entries(world)) == 1 and fetch(world, TARBALL, project="other").stdout == "bytes"


def test_nothing_is_kept_of_plain_http_a_private_address_an_error_or_a_cut_reply(world):
    world.http(NPM, lambda request: Response("bytes"))
    assert fetch(world, TARBALL.replace("https", "http")).stdout == "bytes"

    serve(world, MIRRORED, Response("bytes", headers=IMMUTABLE), address="private")
    assert fetch(world, MIRRORED, allow=("--allow", "@npm")).stdout == "bytes"

    serve(world, TARBALL, Response("bytes", 404))
    assert fetch(world, TARBALL).stdout == "bytes"

    def cut(connection):
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbytes")
    host = "static.crates.io"
    world.tcp(host, 443, cut, tls=world.authority.server_context(host))
    assert fetch(world, f"https://{host}/crates/a/1.0.0/download").returncode != 0
    assert entries(world) == []


def test_a_cached_file_does_not_pass_a_deny_of_its_origins_address(world):
    origin = serve(world, TARBALL)
    assert fetch(world, TARBALL).stdout == "bytes" and len(entries(world)) == 1
    configure(world, {"network": {"deny": [origin.address]}})
    assert fetch(world, TARBALL, "-o/dev/null", "-w%{http_code}").stdout == "403"
    configure(world, {"network": {"deny": ["10.0.0.1"]}})
    assert fetch(world, TARBALL).stdout == "bytes"
    assert len(origin.requests) == 1


def test_a_hit_is_judged_and_no_sandbox_sees_the_cache(world):
    serve(world, TARBALL)
    fetch(world, TARBALL)
    [entry] = entries(world)
    assert "devbox blocked" in fetch(world, TARBALL, allow=("--proxy",)).stdout
    assert world.devbox("run", "--ro", world.home, "test", "-e", entry).returncode == 1
    world.policy({"packages": {"deny": ["npm:a"]}})
    assert "package_denied" in fetch(world, TARBALL).stdout


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_large_file_comes_whole_and_a_damaged_one_never_does(world, version):
    content = random.Random(1).randbytes(5_000_000)
    origin = serve(world, TARBALL, Response(content))
    for _ in range(2):
        assert fetch(world, TARBALL, version, "-o", "file").returncode == 0
        assert (world.project / "file").read_bytes() == content
    assert len(origin.requests) == 1

    with open(entries(world)[0], "r+b") as entry:
        entry.seek(1_000_000)
        entry.write(bytes(4096))
    assert fetch(world, TARBALL, version, "-o", "file").returncode != 0
    assert fetch(world, TARBALL, version, "-o", "file").returncode == 0
    entries(world)[0].write_bytes(b"")
    assert fetch(world, TARBALL, version, "-o", "file").returncode == 0
    assert (world.project / "file").read_bytes() == content and len(origin.requests) == 3


def test_the_cache_keeps_to_its_size_and_to_what_was_used_last(world):
    configure(world, {"packages": {"cache_size": "1M"}})
    origin = serve(world, TARBALL, Response(bytes(100_000)))
    urls = [url for n in range(30) for url in (TARBALL, TARBALL.replace("1.0.0", f"2.0.{n}"))]
    fetch(world, urls[-1], "--remote-name-all", "--rate", "50/s", *urls[:-1])
    assert 500_000 < sum(file.stat().st_size for file in entries(world)) <= 1 << 20
    assert len(origin.requests) == 31

    origin.handler = lambda request: Response(bytes(300_000))
    before = entries(world)
    fetch(world, TARBALL.replace("1.0.0", "3.0.0"), "-O")
    assert entries(world) == before


def test_it_can_be_cleaned_and_turned_off(world):
    origin = serve(world, TARBALL)
    fetch(world, TARBALL)
    assert "packages" in world.devbox("clean", check=True).stdout and entries(world)
    configure(world, {"packages": {"cache_size": 0}})
    fetch(world, TARBALL)
    assert len(origin.requests) == 2
    world.devbox("clean", "packages", check=True)
    assert entries(world) == []


def hub(world, tokens):
    """A registry like Docker Hub, which takes `tokens`. Returns its store's origin and a digest."""
    digest = write_image(world.project / "image.tar", "test", Layer().file("a"), compress=True)
    parts = parts_of(world.project / "image.tar")

    def registry(seen):
        name = seen.path.rpartition("/")[2]
        if seen.headers.get("authorization") not in [f"Bearer {token}" for token in tokens]:
            return Response("", 401, {
                "WWW-Authenticate": 'Bearer realm="https://auth.example.com/token",service="hub"'})
        if "/blobs/" in seen.path:
            return Response("", 307, {"Location": f"https://store.example.com/{name}?sig=1"})
        return Response(parts[digest], headers={"Content-Type": f"{OCI}.manifest.v1+json"})

    world.https("hub.example.com", registry)
    world.https("auth.example.com", lambda seen: Response.json({
        "token": "users" if "authorization" in seen.headers or "key" in seen.target else "anyones"
    }))
    return world.https("store.example.com", lambda seen: Response(parts[seen.path[1:]])), digest


@pytest.mark.parametrize("flags, kept", [([], 2), (["--src-creds", "me:password"], 0)])
def test_a_layer_is_kept_if_its_token_was_given_to_anyone(world, flags, kept):
    store = hub(world, ["anyones", "users"])[0]
    for _ in range(2):
        world.devbox("run", "--net", "skopeo", "--insecure-policy", "copy", *flags,
                     "docker://hub.example.com/a:1", "dir:/tmp/image", check=True)
    assert (len(entries(world)), len(store.requests)) == (kept, 4 - kept)


@pytest.mark.parametrize("source", ["other.example.com/token", "auth.example.com/token?key=1"])
def test_a_token_from_elsewhere_makes_no_layer_public(world, source):
    store, digest = hub(world, ["users"])
    challenge = Response("", 401, {"WWW-Authenticate": f'Bearer realm="https://{source}"'})
    world.https("other.example.com", lambda seen: (
        challenge if seen.path == "/v2/" else Response.json({"token": "users"})))
    world.devbox("run", "--net", "sh", "-ec", f"""
        curl -sS https://hub.example.com/v2/ https://other.example.com/v2/ https://{source}
        curl -fsSL --oauth2-bearer users https://hub.example.com/v2/a/blobs/{digest}""", check=True)
    assert store.requests and not entries(world)


def test_a_registrys_redirect_does_not_choose_another_servers_bytes(world):
    url = f"https://other.example.com/{LAYER.rpartition(':')[2]}"
    replies = iter([Response("", 307, {"Location": url}), Response("bytes")])
    world.https("images.example.com", lambda _: next(replies))
    world.https("other.example.com", lambda _: Response(" and its own"))
    assert fetch(world, url, LAYER, LAYER, LAYER).stdout == "bytesbytes and its own"
