"""What packaging/devbox-container refuses, and asks of an engine that only prints its arguments."""

import re

import pytest

from harness import machine

SCRIPT = (machine.REPOSITORY / "packaging/devbox-container").read_text()
STORES = (machine.REPOSITORY / "sandbox/files/stores.cpp").read_text()


def launch(world, **options):
    world.write(machine.PROGRAMS / "podman", '#!/bin/sh\necho podman "$@"', 0o755)
    return world.run(world.write(machine.PROGRAMS / "launcher", SCRIPT, 0o755), "run", **options)


def assert_refused(result):
    assert (result.returncode, result.stdout) == (125, "") and "overlaps" in result.stderr


@pytest.mark.parametrize("name", [".config", ".config/devbox", ".config/devbox/config.json",
                                  ".local/state", ".ssh", ".aws", ".gnupg", ".config/gh"])
def test_a_store_that_leads_into_or_through_the_project_is_refused(world, name):
    link = world.home / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(world.project / "linked")
    assert_refused(launch(world))
    (world.project / "linked").symlink_to("../elsewhere")
    assert_refused(launch(world))
    (world.home / "elsewhere").mkdir()
    link.unlink()
    link.symlink_to(world.home / "elsewhere")
    assert f"--volume {world.project}:" in launch(world, check=True).stdout


@pytest.mark.parametrize("variable", ["XDG_CONFIG_HOME", "XDG_STATE_HOME"])
def test_a_variable_that_points_into_the_project_is_refused(world, variable):
    assert_refused(launch(world, env={variable: f"{world.home}/other/../project/new"}))


@pytest.mark.parametrize("name", [".config/devbox/sub", ".local/state/devbox-container/a", ".ssh"])
def test_a_project_in_a_store_is_refused(world, name):
    (world.home / name).mkdir(parents=True)
    assert_refused(launch(world, cwd=world.home / name))


@pytest.mark.parametrize("name", ["below_home", "below_config", "below_data"])
def test_it_knows_the_same_credentials_as_devbox(name):
    [ours] = re.findall(f"{name}='([^']*)'", SCRIPT)
    [theirs] = re.findall(f"{name} =([^;]*);", STORES)
    assert ours.split() == theirs.replace('"', "").split()


def test_podman_as_root_gets_the_capability_in_place_of_a_user_namespace(world):
    flags = launch(world, check=True).stdout
    assert "keep-id" in flags and "SETFCAP" not in flags
    world.write(machine.PROGRAMS / "id", "#!/bin/sh\necho 0", 0o755)
    flags = launch(world, check=True).stdout
    assert "keep-id" not in flags and "--cap-add SETFCAP" in flags


def test_no_run_is_granted_the_containers_home(world):
    launch(world, check=True)
    for flag in "--ro", "--rw":
        result = world.devbox("run", flag, world.home / ".local/state/devbox-container", "true")
        assert result.returncode == 125 and "devbox's own files" in result.stderr
