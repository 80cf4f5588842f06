"""Each `--with` channel is closed by default, and opens no more than it says."""

import http.server
import json
import socket
import socketserver
import threading
from pathlib import Path

import pytest

from harness import servers, wait_until


def runtime(world, name):
    return Path(world.env["XDG_RUNTIME_DIR"], name)


@pytest.mark.parametrize("feature", ["ssh-agent", "gui", "x11", "notifications", "docker"])
def test_a_channel_that_the_host_lacks_stops_the_launch(world, feature):
    result = world.devbox("run", "--with", feature, "touch", "ran")
    assert result.returncode == 125
    assert f"--with {feature}" in result.stderr
    assert not (world.project / "ran").exists()


@pytest.mark.both_backends
def test_the_ssh_agent_signs_and_does_nothing_else(world):
    servers.ssh_agent(world)
    world.sh("ssh-keygen -qt ed25519 -N '' -f ~/key; ssh-add -q ~/key; cp ~/key.pub .")
    assert world.devbox("run", "ssh-add", "-l").returncode == 2
    world.devbox("run", "--with", "ssh-agent", "sh", "-ec", """
ssh-add -T key.pub
ssh-keygen -qt ed25519 -N '' -f /tmp/other
if ssh-add /tmp/other || ssh-add -D; then exit 1; fi""", check=True)
    assert world.sh("ssh-add -L").stdout == (world.project / "key.pub").read_text()


def test_a_socket_that_the_sandbox_could_replace_is_refused(world):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(runtime(world, "agent")))
        (world.project / "agent").symlink_to(runtime(world, "agent"))
        result = world.devbox("run", "--with", "ssh-agent", "true",
                              env={"SSH_AUTH_SOCK": str(world.project / "agent")})
    assert "could replace" in result.stderr


def test_the_gpg_agent_signs_and_exports_no_key(world):
    world.sh("gpg --batch --passphrase '' --quick-generate-key tester@example.com ed25519;"
             "gpgconf --kill gpg-agent; echo text > file")
    wait_until(lambda: not world.processes(), "the agent to end")
    sign = "gpg --batch --yes --detach-sign file"
    assert world.devbox("run", "sh", "-c", sign).returncode != 0
    result = world.devbox("run", "--with", "gpg-agent", "sh", "-c",
                          f"{sign} && gpg --batch --armor --export-secret-keys")
    assert "PRIVATE KEY" not in result.stdout
    world.sh("gpg --verify file.sig file")
    assert world.devbox("run", "sh", "-c", sign).returncode != 0


def test_gui_passes_the_wayland_socket(world):
    client = "python3", "-c", """
import os, socket
display = socket.socket(socket.AF_UNIX)
display.connect(os.path.join(os.environ['XDG_RUNTIME_DIR'], os.environ['WAYLAND_DISPLAY']))
socket.send_fds(display, [b'hello'], [os.memfd_create('pixels')])"""
    world.env["WAYLAND_DISPLAY"] = "wayland-1"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(runtime(world, "wayland-1")))
        server.listen()
        assert world.devbox("run", *client).returncode == 1
        world.devbox("run", "--with", "gui", *client, check=True)
        with server.accept()[0] as connection:
            data, descriptors, *_ = socket.recv_fds(connection, 100, 1)
    assert (data, len(descriptors)) == (b"hello", 1)


def test_x11_opens_one_display_and_says_what_that_means(world):
    world.sh(f"xauth add :7 . {'ab' * 16}; xauth add :8 . {'cd' * 16}")
    world.start("Xvfb", ":7", "-displayfd", "1", "-auth", world.home / ".Xauthority").wait_for("7")
    world.env["DISPLAY"] = ":7"
    client = "import ctypes; exit(not ctypes.CDLL('libX11.so.6').XOpenDisplay(b':7'))"
    assert world.devbox("run", "python3", "-c", client).returncode == 1
    result = world.devbox("run", "--with", "x11", "sh", "-c", 'xauth -i list; python3 -c "$0"',
                          client, check=True)
    assert "abab" in result.stdout and "cdcd" not in result.stdout
    assert "control of the desktop" in result.stderr


def test_notifications_reach_the_portal_and_nothing_else_on_the_bus(world):
    address = f"unix:path={runtime(world, 'bus')}"
    bus = world.start("dbus-daemon", "--session", "--print-address", "--address", address)
    bus.wait_for("unix")
    world.env["DBUS_SESSION_BUS_ADDRESS"] = address

    def call(name, method):
        return ("dbus-send", "--print-reply", f"--dest={name}", "/org/freedesktop/portal/desktop",
                method)
    notify = call("org.freedesktop.portal.Desktop",
                  "org.freedesktop.portal.Notification.AddNotification")
    others = [call("org.freedesktop.portal.Desktop", "org.freedesktop.portal.OpenURI.OpenURI"),
              call("org.example.Secrets", "org.example.Secrets.Get")]
    for name in "org.freedesktop.portal.Desktop", "org.example.Secrets":
        world.start("dbus-test-tool", "echo", f"--name={name}")
    for command in notify, *others:
        wait_until(lambda: world.run(*command).returncode == 0)

    assert world.devbox("run", *notify).returncode != 0
    world.devbox("run", "--with", "notifications", *notify, check=True)
    for command in others:
        assert world.devbox("run", "--with", "notifications", *command).returncode == 1

    run = world.start("devbox", "run", "--with", "notifications", "sh", "-c", "echo ready; read x")
    run.wait_for("ready")
    run.signal(9)
    wait_until(lambda: "xdg-dbus-proxy" not in str(world.processes()))


def test_docker_is_read_only_and_shows_no_variables(world):
    seen = []

    class Daemon(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"Config": {"Env": ["A=xyzzy"], "User": "me"}}
                                        if self.path.endswith("/json") else "logs").encode())

    with socketserver.UnixStreamServer(str(runtime(world, "docker.sock")), Daemon) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        result = world.devbox("run", "--with", "docker", "sh", "-c", """
ask() { curl -s --path-as-is --unix-socket "${DOCKER_HOST#unix://}" "$@"; echo; }
ask docker/v1.43/containers/web/json
ask 'docker/containers/web/logs?stdout=1'
ask -d '{}' docker/containers/create
ask docker/containers/web/export
ask docker/containers/web/attach/ws
ask docker/images/../containers/web/archive/json""", check=True)
        server.shutdown()
    inspected, logs, *refused = map(json.loads, filter(None, result.stdout.splitlines()))
    assert (inspected, logs) == ({"Config": {"User": "me"}}, "logs")
    assert ["devbox allows only" in reply["message"] for reply in refused] == [True] * 4
    assert seen == ["/v1.43/containers/web/json", "/containers/web/logs?stdout=1"]
