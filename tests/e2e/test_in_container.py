"""devbox itself in a container, by packaging/Containerfile and packaging/devbox-container."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import engines, machine, wait_until
from harness.images import Layer, write_image
from harness.world import BINARY

pytestmark = pytest.mark.release_only
CONTEXT = Path("/usr/local/share/context")
DOCKERD = Path("/usr/local/lib/dockerd")
LAUNCHER = machine.PROGRAMS / "devbox-container"


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """The .deb, and a base that has its dependencies, since a world has no Debian mirror."""
    directory = tmp_path_factory.mktemp("context")
    directory.chmod(0o755)
    subprocess.run(["cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", directory],
                   check=True)
    [deb] = directory.glob("devbox_*.deb")
    needs = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
    base = Layer().packages(
        f"{needs}, apt, coreutils, curl, dash, diffutils, dpkg, git, grep, libc-bin, sed, tar")
    # Since Debian 13 no file of these packages is listed under the links to /usr.
    base.copy(["/bin", "/lib", "/lib64", "/sbin"])
    rest = Layer().file("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
    rest.file("etc/group", "root:x:0:\n").directory("run").directory("tmp", 0o1777)
    write_image(directory / "base.tar", "localhost/base:latest", base, rest)
    shutil.copy(machine.REPOSITORY / "packaging/Containerfile", directory)
    (directory / ".dockerignore").write_text("base.tar\n_CPack_Packages\n")
    return directory


def start_podman(world):
    world.write(world.home / ".config/containers/containers.conf", f"""
        [containers]
        seccomp_profile = "{engines.PREFIX}/share/containers/seccomp.json"
        [network]
        default_rootless_network_cmd = "slirp4netns"
        network_config_dir = "{world.home}/networks"
        [engine]
        runtime = "{DOCKERD}/usr/sbin/runc"
        cgroup_manager = "cgroupfs"
        lock_type = "file"
        hooks_dir = []
        events_logger = "none"
        helper_binaries_dir = ["{engines.PREFIX}/lib/podman", "{engines.PREFIX}/bin", "/usr/bin"]
        """)
    world.env["PATH"] += f":{engines.PREFIX}/bin"
    world.run("podman", "load", "-qi", CONTEXT / "base.tar", check=True)
    return []


def start_docker(world):
    socket = machine.RUNTIME / "docker.sock"
    world.env |= {"DOCKER_HOST": f"unix://{socket}", "DOCKER_BUILDKIT": "0",
                  "DOCKER_API_VERSION": "1.41"}
    path = f"{DOCKERD}/usr/sbin:{DOCKERD}/usr/bin:{world.env['PATH']}:{engines.PREFIX}/bin"
    daemon = world.start("env", f"PATH={path}", "rootlesskit", "--net=slirp4netns",
                         "--copy-up=/etc", "--copy-up=/run", "dockerd", "--bridge=none",
                         "--iptables=false")
    wait_until(lambda: daemon.popen.poll() is not None or not world.run("docker", "ps").returncode)
    assert daemon.popen.poll() is None, daemon.stderr
    world.run("skopeo", "--insecure-policy", "copy", f"oci-archive:{CONTEXT}/base.tar",
              "docker-archive:/tmp/base.tar:localhost/base:latest", check=True)
    world.run("docker", "load", "-qi", "/tmp/base.tar", check=True)
    return ["--network", "host"]


@pytest.mark.parametrize("engine", ["podman", "docker"])
def test_the_launcher_gives_a_whole_sandbox_and_doctor_names_the_flags(context, engine):
    shared = {CONTEXT: context, DOCKERD: engines.install_dockerd(),
              LAUNCHER: machine.REPOSITORY / "packaging/devbox-container"}
    with contextlib.closing(engines.world_with_podman(shared)) as world:
        network = {"podman": start_podman, "docker": start_docker}[engine](world)
        world.run(engine, "build", *network, "-t", "devbox", "--build-arg", "BASE=localhost/base",
                  "-f", CONTEXT / "Containerfile", CONTEXT, check=True)
        world.env["DEVBOX_ENGINE"] = engine
        world.env["DEVBOX_CONTAINER_FLAGS"] = " ".join(
            [*network, "--volume", f"{machine.BUNDLE}:{machine.BUNDLE}:ro"])
        allowed, other = world.https("example.com"), world.https("example.org")
        world.write(".env", "API_TOKEN=a-real-value-0123456789abcdef\n")

        result = world.run(LAUNCHER, "run", "--allow", "example.com", "sh", "-c", """
            curl -sS https://example.com/a >made; curl -s https://example.org; cat .env; exit 7""")

        assert result.returncode == 7, result.stderr
        assert "API_TOKEN=" in result.stdout and "a-real-value" not in result.stdout
        made = world.project / "made"
        assert (made.read_text(), made.stat().st_uid) == ("hello from example.com/a\n", world.uid)
        assert len(allowed.requests) == 1
        other.assert_untouched()
        assert "example.org" in world.run(LAUNCHER, "logs", "--denied", check=True).stdout
        assert "whole home" in world.run(LAUNCHER, "run", "true", cwd=world.home).stderr

        def doctor(*flags):
            return world.run(engine, "run", "--rm", *network, "--cap-drop", "ALL", *flags,
                             "-e", "HOME=/tmp", "devbox", "doctor", "--json")

        for user in "0", "1000":
            checks = json.loads(doctor("--user", user).stdout)["checks"]
            [remedy] = [check["remedy"] for check in checks if check["name"] == "own container"]
            mended = doctor("--user", user, *remedy.replace("'", "").split(": ")[1].split())
            assert mended.returncode == 0, remedy + mended.stdout + mended.stderr
