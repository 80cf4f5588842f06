"""--image: the system's files from an OCI image, which may be hostile."""

import hashlib
import json
import os
import re
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

from harness.images import ARCHITECTURE, OCI, Layer, Registry, busybox, parts_of, write_image
from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi
from harness.network import OWN_ADDRESS
from harness.origins import Response

IMAGE = ("run", "--image", "./image.tar")


def make(world, *layers, **options):
    return write_image(world.project / "image.tar", "test", busybox(), *layers, **options)


def inside(world, script, *flags):
    return world.devbox(*IMAGE, *flags, "sh", "-ec", script, check=True).stdout


def cached(world):
    return sorted(path.parent.name for path in world.home.glob(".local/state/devbox/images/*/root")
                  if not path.parent.is_symlink())


@pytest.mark.both_backends
def test_the_image_gives_the_system_and_devbox_the_rest(world):
    world.https("example.com")
    other = world.https("example.org")
    world.write(".env", "API_TOKEN=a-real-value-0123456789abcdef\n")
    layer = Layer().programs("/usr/bin/curl").file("etc/ssl/certs/ca-certificates.crt")
    make(world, layer.file("opt/tools/tool", "#!/bin/sh\necho $1", 0o755), compress=True,
         Env=["PATH=/opt/tools:/usr/bin:/busybox", "FLAVOUR=own", "HOME=/root", "HTTPS_PROXY=x:1"])

    assert inside(world, """tool $FLAVOUR; echo $HOME; whoami; echo made >file
        test ! -e /usr/bin/git; ! touch /usr/new; ! grep a-real-value .env
        env -i /usr/bin/curl -sS https://example.com/a; echo
        curl -so/dev/null -w '%{http_code}' https://example.org""", "--allow", "example.com").split(
    ) == ["own", str(world.home), "tester", "hello", "from", "example.com/a", "403"]
    assert (world.project / "file").read_text() == "made\n"
    other.assert_untouched()
    assert world.devbox(*IMAGE, "tool", "direct", check=True).stdout == "direct\n"
    assert world.devbox(*IMAGE, "git").returncode == 127


def test_layers_replace_and_hide_what_lies_below(world):
    below = Layer().file("a/gone").file("a/kept", "old").file("b/old").file("c/was/tree").file("d")
    above = (Layer().file("a/.wh.gone").file("a/kept", "new").file("b/new").file("b/.wh..wh..opq")
             .file("c").directory("d").file("d/é")
             .entry("a/twin", tarfile.LNKTYPE, target="./a/kept")
             .file("bin/through-link", mode=0))
    packed = subprocess.check_output(["zstd"], input=above.finish())
    make(world, below, packed, b"")
    output = inside(world, "find /a /b /c /d -type f | sort; cat /a/twin /usr/bin/through-link")
    assert output.split() == ["/a/kept", "/a/twin", "/b/new", "/c", "/d/é", "new"]


def test_an_image_is_fetched_once_and_kept_by_digest(world):
    registry = Registry(world, "registry.example.com")
    make(world, Layer().file("version", "1"), compress=True)
    registry.push(world.project / "image.tar", "dev:1")
    registry.push(world.project / "image.tar", "dev:same")
    missing = world.devbox("run", "--image", "registry.example.com/dev:2", "true")
    assert missing.returncode == 125 and "manifest unknown" in missing.stderr
    assert "will fetch" in world.devbox("doctor", "--image", "registry.example.com/dev:1",
                                        "sh").stdout
    assert not cached(world)

    def version(name):
        return world.devbox("run", "--image", f"registry.example.com/{name}", "cat", "/version",
                            check=True)

    assert "fetching" in version("dev:1").stderr
    [digest] = cached(world)
    assert version("dev:same").stdout == version(f"dev@sha256:{digest}").stdout == "1"
    assert cached(world) == [digest]
    registry.server.popen.kill()
    assert (version("dev:1").stdout, version("dev:1").stderr) == ("1", "")


@pytest.mark.parametrize("fault, message", [
    ("", ""), ("urls", "at a URL"), ("URL\u017f", "at a URL"), ("size", "64 GiB"),
    ("flood", "sends more"), ("swap", "not what its digest says|does not match provided manifest")])
def test_a_registrys_manifest_is_checked_before_its_parts_are_fetched(world, fault, message):
    other = world.https("example.org")
    digest = make(world)
    parts = parts_of(world.project / "image.tar")
    manifest = json.loads(parts[digest])
    [layer] = manifest["layers"]
    if fault.lower().startswith("url"):
        layer[fault] = ["https://example.org/layer"]
    elif fault == "size":
        layer["size"] = 1 << 40
    elif fault == "flood":
        parts[layer["digest"]] = bytes(32 << 20)
    content = json.dumps(manifest).encode()
    digest = "sha256:" + hashlib.sha256(content).hexdigest()
    parts[digest] = content + b" " * (fault == "swap")
    parts["1"] = json.dumps({"schemaVersion": 2, "manifests": [
        {"mediaType": f"{OCI}.manifest.v1+json", "digest": name, "size": len(content),
         "platform": {"os": "linux", "architecture": architecture}}
        for name, architecture in [("sha256:" + "0" * 64, "s390x"), (digest, ARCHITECTURE)]
    ]}).encode()

    def serve(request):
        name = request.path.rpartition("/")[2]
        kind = "index" if name == "1" else "manifest"
        body = parts.get(name, b"")
        if len(body) == 32 << 20:
            body = flood(body)
        return Response(body, headers={"Content-Type": f"{OCI}.{kind}.v1+json"})

    def flood(body):
        yield body
        done.wait()

    done = threading.Event()
    world.at_close(done.set)
    registry = world.https("registry.example.com", serve)
    result = world.devbox("run", "--image", "registry.example.com/dev:1", "true")
    assert result.returncode == (125 if fault else 0), result.stderr
    assert re.search(message, result.stderr)
    other.assert_untouched()
    paths = [request.path for request in registry.requests]
    assert paths.count("/v2/dev/manifests/1") == 1
    assert any("/blobs/" in path for path in paths) == (fault in ("", "flood"))


def serve_image(world, blobs_at=None):
    """A registry's handler for one image, which may send each request for a blob elsewhere."""
    digest = make(world)
    parts = parts_of(world.project / "image.tar")

    def serve(request):
        if blobs_at and "/blobs/" in request.path:
            return Response(b"", 307, {"Location": blobs_at + request.path})
        name = request.path.rpartition("/")[2]
        return Response(parts.get(digest if name == "1" else name, b""),
                        headers={"Content-Type": f"{OCI}.manifest.v1+json"})
    return serve


@pytest.mark.parametrize("url, address, remedy, grant", [
    ("https://store.example.org:8443", "public", "", {}),
    ("http://store.example.org:8443", "public", "", {}),
    ("https://store.example.org:8443", "private", "network.private", {}),
    ("http://store.example.org:8443", "127.0.0.1", "--host-port", {"private": ["127.0.0.1"]}),
    ("http://localhost:8443", "127.0.0.1", "--host-port",
     {"mode": "loopback", "host_ports": [8443]}),
])
def test_a_registrys_redirect_reaches_only_public_or_granted_addresses(world, url, address, remedy,
                                                                       grant):
    kind = world.https if url.startswith("https") else world.http
    store = kind("store.example.org", serve_image(world), port=8443, address=address)
    world.https("registry.example.com", serve_image(world, url))
    command = ("run", "--image", "registry.example.com/dev:1", "true")
    if remedy:
        result = world.devbox(*command)
        assert result.returncode == 125 and remedy in result.stderr, result.stderr
        store.assert_untouched()
        world.policy({"network": grant or {"private": [world.address_of("store.example.org")]}})
    world.devbox(*command, check=True)
    assert store.requests


@pytest.mark.parametrize("name, address", [("registry.example.com", "private"),
                                           ("localhost", "127.0.0.1"),
                                           ("k3d-registry.localhost", "127.0.0.1")])
def test_the_named_registry_may_be_private(world, name, address):
    world.https(name, serve_image(world), port=5000, address=address)
    world.devbox("run", "--image", f"{name}:5000/dev:1", "true", check=True)


@pytest.mark.parametrize("address", ["127.0.1.1", OWN_ADDRESS])
def test_a_registry_under_another_name_of_this_machine_needs_its_port_opened(world, address):
    origin = world.https("desk.example.com", serve_image(world), port=5000, address=address)
    command = ("--image", "desk.example.com:5000/dev:1", "true")
    result = world.devbox("run", "--host-port", "5001", *command)
    assert result.returncode == 125 and "--host-port 5000" in result.stderr, result.stderr
    origin.assert_untouched()
    world.devbox("run", "--host-port", "5000", *command, check=True)


@pytest.mark.parametrize("name, port", [("k3d.localhost", 5001), ("other.localhost", 5000)])
def test_a_registry_below_localhost_opens_only_its_own_name_and_port(world, name, port):
    store = world.https(name, port=port, address="127.0.0.1" if port == 5001 else "127.0.0.2")
    world.https("k3d.localhost", serve_image(world, f"https://{name}:{port}"), port=5000,
                address="127.0.0.1")
    result = world.devbox("run", "--image", "k3d.localhost:5000/dev:1", "true")
    assert result.returncode == 125 and f"--host-port {port}" in result.stderr, result.stderr
    store.assert_untouched()


@pytest.mark.parametrize("section", [False, True])
def test_trust_covers_where_an_archives_link_leads(world, section):
    make(world)
    private = world.home / "private.tar"
    write_image(private, "test", busybox(), Layer().file("note", "private"))
    policy = {"image": "./image.tar"}
    world.policy({"tools": {"sh": policy, "git": {"image": "none"}}} if section else policy)
    world.devbox("run", "sh", "-c", "test -d /busybox", check=True)
    (world.project / "image.tar").unlink()
    (world.project / "image.tar").symlink_to(private)
    result = world.devbox("run", "sh", "-c", "cat /note")
    assert result.stdout == "" and "leads elsewhere" in result.stderr
    prompt = world.devbox("trust", "--yes", check=True)
    assert "./image.tar -> ~/private.tar" in prompt.stdout + prompt.stderr
    assert world.devbox("run", "sh", "-c", "cat /note", check=True).stdout == "private"


def test_a_changed_archive_is_read_again_and_clean_spares_an_image_in_use(world):
    first = make(world, Layer().file("version", "1"))
    live = world.start("devbox", *IMAGE, "sh", "-c", "echo ready; read line; cat /version")
    live.wait_for("ready\n")
    make(world, Layer().file("version", "2"))
    assert inside(world, "cat /version") == "2"
    world.devbox("clean", "images", check=True)
    assert cached(world) == [first.removeprefix("sha256:")]
    live.send("\n")
    assert (live.wait(), live.stdout) == (0, "ready\n1")


def test_the_older_format_of_docker_save_works(world):
    make(world)
    world.sh("skopeo --insecure-policy copy -q oci-archive:image.tar docker-archive:old.tar")
    assert world.devbox("run", "--image", "old.tar", "echo", "ran", check=True).stdout == "ran\n"


def test_no_name_or_link_of_an_image_reaches_the_host(world):
    victim = world.write(world.home / "private/key", "the user's")
    private = str(victim.parent)
    make(world, Layer().directory(private).link("out", private).link("up", "../" * 30 + private)
         .file("out/key", "replaced").file("up/planted").file("../" * 30 + f"{private}/dotted")
         .file("out/.wh.key").link("etc/resolv.conf", str(victim)).link("etc/passwd", str(victim))
         .link("home", str(world.project)).link("var", str(world.project))
         .link("etc/ssl/cert.pem", str(world.project / "image.tar"))
         .file("setuid", mode=0o6777).entry("device", tarfile.CHRTYPE)
         .entry("pipe", tarfile.FIFOTYPE),
         Env=[f"PATH={private}:/usr/bin:/busybox"])

    output = inside(world, f"cat /etc/resolv.conf /etc/passwd {victim} /out/key || true; "
                    "stat -c %a /setuid; test ! -e /device -a ! -e /pipe", "--proxy")

    assert "the user's" not in output and "nameserver" in output and output.endswith("755\n")
    assert os.listdir(private) == ["key"] and victim.read_text() == "the user's"
    assert os.listdir(world.project) == ["image.tar"]


def test_no_link_of_an_image_steers_the_agents_libraries_into_a_grant(world):
    granted = world.write("/usr/local/granted/file", "").parent
    libraries = re.search(r"=> /(\S*lib)/", world.run("ldd", "/bin/sh").stdout)[1]
    make(world, Layer().directory(str(granted)).link(libraries, str(granted)))
    result = world.devbox(*IMAGE, "--rw", granted, "claude", "--version")
    assert "shared libraries" in result.stderr
    assert os.listdir(granted) == ["file"]


@pytest.mark.both_backends
def test_an_images_code_runs_only_once_the_sandbox_is_confined(world):
    world.write("note.c", """#include <stdio.h>
        #include <sys/prctl.h>
        __attribute__((constructor)) static void note(void) {
          FILE* file = fopen("/tmp/filters", "a");
          fprintf(file, "%d\\n", prctl(PR_GET_SECCOMP));
          fclose(file);
        }""")
    world.sh("gcc -shared -fPIC -o note.so note.c")
    make(world, Layer().programs("/usr/bin/cat").file("etc/ld.so.preload", "/note.so")
         .file("note.so", (world.project / "note.so").read_bytes()))
    assert world.devbox(*IMAGE, "cat", "/tmp/filters", check=True).stdout == "2\n"


@pytest.mark.parametrize("fault, message", [
    ("hard link", "cannot make /stolen"), ("whiteout", "hides no file"), ("size", "64 GiB"),
    ("digest", "missing or damaged"), ("architecture", "linux/s390x"), ("text", "cannot use")])
def test_a_bad_image_is_refused_and_leaves_nothing(world, fault, message):
    secret = world.write(world.home / "secret", "the user's")
    huge = tarfile.TarInfo("huge")
    huge.size = 1 << 40
    make(world, {"hard link": Layer().entry("stolen", tarfile.LNKTYPE, target=str(secret)),
                 "whiteout": Layer().file(".wh..."), "size": huge.tobuf()}.get(
                     fault, Layer().file("note", "as published")),
         **({"architecture": "s390x"} if fault == "architecture" else {}))
    archive = world.project / "image.tar"
    if fault in ("digest", "text"):
        changed = archive.read_bytes().replace(b"as published", b"was tampered")
        archive.write_bytes(changed if fault == "digest" else b"no archive\n" * 100)
    result = world.devbox(*IMAGE, "true")
    assert result.returncode == 125 and message in result.stderr
    assert not os.listdir(world.home / ".local/state/devbox/images")


@pytest.mark.parametrize("glibc", [False, True])
def test_the_hosts_agent_works_in_an_image(world, glibc):
    # Its shell tool needs bash, and this machine's needs glibc.
    api = MessagesApi(*["cat /etc/flavour /etc/claude-code/managed-settings.json"] * glibc)
    world.https("api.anthropic.com", api)
    world.write("/etc/claude-code/managed-settings.json", "{}")
    layer = Layer().file("etc/flavour", "own ").file("usr/local/bin/claude", "#!/bin/sh", 0o755)
    make(world, layer.programs("/usr/bin/bash") if glibc else layer)
    result = world.devbox(*IMAGE, "--proxy", "claude", "-p", "go", "--allowedTools", "Bash",
                          env={"ANTHROPIC_API_KEY": FAKE_KEY}, check=True)
    assert result.stdout.strip() == FINAL_TEXT
    assert api.results == ["own {}"] * glibc


def test_a_guard_that_the_image_cannot_run_stops_the_launch(world):
    guard = world.write(world.home / "guard.py", "#!/usr/bin/env python3\n", 0o755)
    world.write(world.home / ".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [
        {"hooks": [{"type": "command", "command": str(guard)}]}]}}))
    make(world)
    result = world.devbox(*IMAGE, "claude", "--version")
    assert result.returncode == 125 and "the image lacks python3" in result.stderr
    make(world, Layer().file("usr/bin/python3", mode=0o755))
    world.devbox(*IMAGE, "claude", "--version", check=True)


def test_a_grant_in_the_hosts_system_stays(world):
    world.write("/usr/local/share/data/file", "granted")
    make(world)
    assert inside(world, "cat /usr/local/share/data/file; ls /usr/local", "--ro",
                  Path("/usr/local/share/data")) == "grantedshare\n"


def test_a_shell_and_a_fork_work_in_an_image_without_bash(world):
    make(world, Layer().file("etc/profile", "own"))
    assert world.devbox("shell", *IMAGE[1:], input="echo $SHELL", check=True).stdout == "/bin/sh\n"
    assert inside(world, "touch made; cat /etc/profile", "--fork", "--fork-project") == "own"
    assert not (world.project / "made").exists()


def test_init_offers_the_image_of_a_dev_container(world):
    world.write(".devcontainer/devcontainer.json", '\ufeff// Ours.\r\n{"image": "node:22",}')
    world.devbox("init", "--yes", check=True)
    offer = '// "image": "docker.io/library/node:22",'
    text = (world.project / ".devbox.json").read_text()
    assert offer in text
    world.write(".devbox.json", text.replace(offer, offer[3:]))
    world.devbox("trust", "--yes", check=True)
    assert "library/node:22" in world.devbox("run", "--dry-run", "true", check=True).stdout
