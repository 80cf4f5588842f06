"""Each step of a launch fails in turn. test_launch.py has pasta, bwrap, tun and the firewall."""

import json
from pathlib import Path

import pytest

from faults import STATE, Disk, project_state, with_limit
from harness import machine, wait_until
from test_launch import doctor, replace_program


def hide(world, pattern):
    for file in {path.resolve() for path in Path("/usr").glob(pattern)}:
        machine.bind(world.write("/tmp/empty", ""), file)


def close(world, name):
    """Puts a file in the place of one of the state's directories."""
    world.devbox("run", "true", check=True)
    place = project_state() / name
    world.sh(f"rm -r {place}; touch {place}")


def configure(world, settings):
    world.write(world.home / ".config/devbox/config.json", json.dumps(settings))


def without_ecdsa(world):
    world.env["OPENSSL_CONF"] = str(world.write("/tmp/openssl.cnf", """openssl_conf = start
        [start]\nalg_section = algorithms\n[algorithms]\ndefault_properties = fips=yes"""))


def fill_state(world):
    disk = Disk(STATE)
    world.devbox("run", "true", check=True)
    disk.fill()


def refusing(call):
    return ["strace", "-f", "-o/dev/null", f"-etrace={call}", f"-einject={call}:error=EINVAL"]


BREAKAGES = {
    "no mount namespaces": ("user namespaces", lambda world: with_limit("max_mnt_namespaces", 0)),
    "no pid namespaces": ("user namespaces", lambda world: with_limit("max_pid_namespaces", 0)),
    "no ipc namespaces": ("bwrap", lambda world: with_limit("max_ipc_namespaces", 0)),
    "no bwrap": ("bwrap", lambda world: hide(world, "bin/bwrap")),
    "no pasta": ("pasta", lambda world: hide(world, "bin/pasta")),
    "no libnftables": ("proxy: firewall", lambda world: hide(world, "lib/*/libnftables.so.1")),
    "bwrap is killed and its child waits": ("bwrap", lambda world: replace_program(
        world, "bwrap", "sleep 1000 & kill -9 $$")),
    "no seccomp": ("seccomp", lambda world: refusing("seccomp")),
    "no ECDSA": ("config", without_ecdsa),
    "no CA file": ("config", lambda world: configure(
        world, {"network": {"upstream": {"ca_files": ["/absent.pem"]}}})),
    "a full disk": ("config", fill_state),
    "no home": ("config", lambda world: close(world, "homes")),
    "no place for held changes": ("config", lambda world: close(world, "held")),
    "no log": ("config", lambda world: close(world, "logs")),
    "no control socket": ("config", lambda world: close(world, "../../control")),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_the_command_never_starts_and_the_doctor_gives_the_same_cause(world, breakage):
    row, apply = BREAKAGES[breakage]
    prefix = apply(world) or []
    result = world.run(*prefix, "devbox", "run", "--proxy", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    checks = doctor(world, *prefix)
    assert [name for name in checks if checks[name]["status"] == "failed"][0] == row
    # The rest can hold the name of a run.
    assert checks[row]["detail"].rpartition(": ")[2] in result.stderr
    assert checks[row]["remedy"] in result.stderr
    wait_until(lambda: not world.processes(), "every process to end")


def test_too_much_to_mask_stops_a_direct_launch_alone(world):
    world.sh("seq -f %g.key 20001 | xargs touch")
    world.policy({"fs": {"hide": ["*.key"]}})
    result = world.devbox("run", "--direct", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "") and "more than 20000" in result.stderr
    assert world.devbox("run", "echo", "ran", check=True).stdout == "ran\n"
