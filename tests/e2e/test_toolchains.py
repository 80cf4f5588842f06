"""Toolchains run read-only from where their managers put them. Scripts stand in for the tools."""

import os

import pytest

TOKEN = "fake-token-of-the-user"


def program(world, path, body):
    return world.write(path, f"#!/bin/sh\n{body}\n", 0o755)


@pytest.mark.parametrize("variable, usual", [
    ("NVM_DIR", ".nvm"), ("PYENV_ROOT", ".pyenv"), ("RUSTUP_HOME", ".rustup"),
    ("MISE_DATA_DIR", ".local/share/mise")])
@pytest.mark.parametrize("moved", [False, True])
def test_a_shim_reaches_its_managers_root_but_cannot_change_it(world, variable, usual, moved):
    root = world.home / ("elsewhere/root" if moved else usual)
    tool = program(world, root / "versions/1/bin/tool", 'echo ran; echo more >> "$0"')
    before = tool.read_text()
    program(world, world.home / "shims/tool", f'exec "${{{variable}:-$HOME/{usual}}}"/*/1/bin/tool')
    env = {"PATH": f"{world.home}/shims:{world.env['PATH']}"}

    result = world.devbox("run", "tool", env={**env, variable: str(root)} if moved else env)

    assert result.stdout == "ran\n" and "Read-only file system" in result.stderr
    assert tool.read_text() == before


def test_an_installations_own_npmrc_keeps_its_registry_and_loses_its_token(world):
    npmrc = world.home / ".nvm/versions/node/v22.0.0/etc/npmrc"
    world.write(npmrc, f"registry=https://example.com/\n//example.com/:_authToken={TOKEN}\n")
    assert world.devbox("run", "cat", npmrc).stdout.split() == ["registry=https://example.com/"]


def test_mise_gets_the_users_versions_and_not_their_variables(world):
    (world.home / "data/mise").mkdir(parents=True)
    world.write(world.home / ".config/mise/config.toml",
                f'[env]\nKEY = "{TOKEN}"\n[tools]\nnode = "22"\n"npm:@scope/x" = "1"\n')
    result = world.devbox("run", "sh", "-c", "echo $MISE_DATA_DIR; cat ~/.config/mise/config.toml",
                          env={"XDG_DATA_HOME": f"{world.home}/data"})
    assert result.stdout.startswith(
        f'{world.home}/data/mise\n[tools]\nnode = "22"\n"npm:@scope/x" = "1"\n')
    assert TOKEN not in result.stdout


def test_caches_are_private_and_last(world):
    program(world, world.home / ".cargo/bin/tool", """
        for cache in .cargo/registry .cache/pip .npm go/pkg/mod .local/state/mise; do
            mkdir -p ~/$cache && echo x >> ~/$cache/file && wc -l < ~/$cache/file
        done""")
    env = {"PATH": f"{world.home}/.cargo/bin:{world.env['PATH']}"}
    for count in "12":
        assert world.devbox("run", "tool", env=env, check=True).stdout.split() == [count] * 5
    assert not list(world.home.glob(".c*/*/file"))


def test_a_nix_profile_runs_without_the_daemon(world):
    nix = world.home / "nix"
    program(world, nix / "store/a-tool/bin/tool",
            "echo $NIX_CFLAGS_COMPILE $NIX_CONFIG; ls /nix/var/nix; touch /nix/store/new")
    (nix / "store/b-profile/bin").mkdir(parents=True)
    (nix / "store/b-profile/bin/tool").symlink_to("/nix/store/a-tool/bin/tool")
    (nix / "var/nix/daemon-socket").mkdir(parents=True)
    (nix / "var/nix/profiles").mkdir()
    (nix / "var/nix/profiles/default").symlink_to("/nix/store/b-profile")
    (world.home / ".nix-profile").symlink_to("/nix/var/nix/profiles/default")
    with_nix = ["bwrap", "--bind", nix, "/nix"]
    for name in set(os.listdir("/")) & {"bin", "dev", "etc", "home", "lib", "lib64", "proc", "run",
                                        "sbin", "sys", "tmp", "usr"}:
        with_nix += ["--dev-bind", f"/{name}", f"/{name}"]

    result = world.run(*with_nix, "devbox", "run", "tool", env={
        "PATH": f"{world.home}/.nix-profile/bin:{world.env['PATH']}",
        "NIX_CFLAGS_COMPILE": "-isystem", "NIX_CONFIG": f"access-tokens = {TOKEN}"})

    assert result.stdout.split() == ["-isystem", "profiles"]
    assert "Read-only file system" in result.stderr
