"""What of the host's files and variables a sandbox sees."""

import json
import os
import socket
from pathlib import Path

import pytest

from harness import linux
from projects import SECRET, Live, inside

CLAUDE = "--profile", "claude", "--network", "deny"


@pytest.mark.both_backends
def test_only_the_project_is_in_reach(world):
    project = world.write(world.home / "code/app/file", "").parent
    world.write(world.home / "code/other/file", SECRET)
    world.write("/tmp/file", SECRET)
    inside(world, """
        echo made >made; test ! -e ../other; test ! -e /tmp/file
        for place in ../beside /usr/file /etc/file /file; do touch $place && exit 1; done
        touch /tmp/private /run/private""", cwd=project)
    assert (project / "made").read_text() == "made\n"
    assert not Path("/tmp/private").exists()


@pytest.mark.parametrize("above, fate", [("/tmp", "gone with it"), ("~", "not yours")])
def test_a_write_beside_a_project_in_a_private_directory_is_named(world, above, fate):
    project = world.write(Path(above.replace("~", str(world.home)), "app/file"), "").parent
    result = inside(world, "mkdir ../x; cd ..; touch spelled-out", cwd=project)
    assert f"{fate}: spelled-out, x" in result.stderr
    assert not (project.parent / "x").exists()


def test_the_home_is_private_to_a_project_and_lasts(world):
    first = inside(world, "echo kept >~/note")
    assert "own home, not yours: note" in first.stderr
    assert not (world.home / "note").exists()
    assert inside(world, "cat ~/note").stdout == "kept\n"
    inside(world, "test ! -e ~/note", cwd=world.write(world.home / "other/file", "").parent)


@pytest.mark.parametrize("place", [".", "..", ".ssh", ".config", ".local/state"])
def test_the_home_and_its_stores_are_never_writable(world, place):
    path = (world.home / place).resolve()
    path.mkdir(parents=True, exist_ok=True)
    assert world.devbox("run", "true", cwd=path).returncode == 125
    assert world.devbox("run", "--rw", path, "true").returncode == 125


def test_grants(world):
    data = world.write(world.home / "data/file", "data").parent
    world.write("deep/fixed/file", "")
    inside(world, "cat ~/data/file; ! touch ~/data/new", "--ro", data)
    inside(world, "touch ~/data/new", "--rw", data)
    inside(world, "touch deep/new; ! touch new", "--read-only", "--rw", "deep")
    inside(world, "! touch deep/fixed/new && ! mv deep moved", "--ro", "deep/fixed")
    assert (data / "new").exists() and (world.project / "deep/new").exists()


def test_a_granted_directory_has_the_projects_masks_and_guards(world):
    other = world.write(world.home / "other/.env", f"KEY={SECRET}\n").parent
    world.sh(f"git init -q {other}")
    assert SECRET not in inside(world, "cat ~/other/.env", "--ro", other).stdout
    result = inside(world, "cd ~/other; echo x | tee plain .git/hooks/pre-push; cat .env",
                    "--rw", other)
    assert "KEY=" in result.stdout and SECRET not in result.stdout
    assert (other / "plain").exists() and not (other / ".git/hooks/pre-push").exists()
    world.devbox("changes", "accept", "--all", check=True)
    assert (other / ".git/hooks/pre-push").read_text() == "x\n"


def test_a_file_and_a_socket_can_be_granted_by_name(world):
    file = world.write(world.home / "notes", "one\n")
    own = world.write("own", "one\n")
    with listen(world.project / "a.sock"):
        result = inside(world, f"echo two | tee -a ~/notes own; {connect(own.parent / 'a.sock')}",
                        "--read-only", "--rw", file, "--rw", own, "--rw", "a.sock")
    assert result.stdout == "two\nreached\n" and file.read_text() == own.read_text() == "one\ntwo\n"


@pytest.mark.parametrize("broad", ["~", "/"])
def test_a_broad_bind_hides_credential_stores(world, broad):
    for store in ("dotfiles/ssh/config", ".aws/credentials", ".cargo/credentials.toml", ".npmrc",
                  ".config/gh/hosts.yml", "Documents/vault.kdbx", "top.kdbx", ".claude.json"):
        world.write(world.home / store, SECRET)
    (world.home / ".ssh").symlink_to("dotfiles/ssh")
    world.write(world.home / "Documents/notes", "plain")
    result = inside(world, f"cat ~/Documents/notes; ! grep -rl {SECRET} ~; touch made",
                    "--ro", broad)
    assert result.stdout == "plain"


def test_a_planted_link_redirects_no_mount_and_no_write(world):
    victim = world.write(world.home / "victim/bin/file", SECRET, 0o755).parents[1]
    tools = world.write(world.home / ".local/bin/tool", "#!/bin/sh\necho ran", 0o755).parent
    inside(world, f"""ln -s {victim} ~/.local; ln -s {victim}/bin bin
                      ln -sf {victim}/bin/file ~/.gitconfig""")
    path = {"PATH": f"{world.project}/bin:{tools}:{world.env['PATH']}"}
    assert inside(world, f"tool; test ! -e {victim}", env=path).stdout == "ran\n"
    assert world.devbox("run", "--ro", "bin", "true").returncode == 125
    assert [p.name for p in victim.rglob("*")] == ["bin", "file"]
    assert (victim / "bin/file").read_text() == SECRET


def test_a_command_runs_from_an_npm_prefix_through_a_link(world):
    package = world.home / ".npm-global/lib/node_modules/tool"
    world.write(package / "cli.js", "#!/usr/bin/env node\nrequire('./more')", 0o755)
    world.write(package / "more.js", "console.log('ran')")
    (world.home / ".local/bin").mkdir(parents=True)
    (world.home / ".local/bin/tool").symlink_to(package / "cli.js")
    path = {"PATH": f"{world.home}/.local/bin:{world.env['PATH']}"}
    assert world.devbox("run", "tool", env=path, check=True).stdout == "ran\n"


def test_the_environment_is_an_allow_list(world):
    result = inside(world, "echo $TOKEN,$PASSED,$SET,$DEVBOX_SANDBOX", "--env", "PASSED",
                    "--env", "SET=b", env={"TOKEN": SECRET, "PASSED": "a"})
    assert result.stdout == f",a,b,{world.project}\n"


def test_names_resolve_under_systemd_resolved_and_ssh_reads_its_config(world):
    world.https("example.com")
    stub = world.write("/tmp/resolve/stub.conf", Path("/etc/resolv.conf").read_text())
    linux.create_files_as(os.getuid(), os.getgid())
    Path("/etc/resolv.conf").unlink()
    Path("/etc/resolv.conf").symlink_to(stub)
    Path("/etc/nsswitch.conf").write_text("hosts: files [NOTFOUND=return] dns\n")
    Path("/etc/ssh/ssh_config.d/site.conf").write_text("Compression yes\n")
    inside(world, "getent hosts example.com; ssh -G example.com", "--allow", "example.com")


def test_git_settings_come_through_links_and_includes_without_credentials(world):
    world.write(world.home / "dotfiles/git", f"""
        [user]\nname = Tess\n[commit]\ngpgsign = true\n[includeIf "gitdir:~/project/"]\npath = work
        [url "https://{SECRET}@example.com/"]\ninsteadOf = https://example.com/""")
    world.write(world.home / "work", "[user]\nemail = work@example.com\n")
    (world.home / ".gitconfig").symlink_to("dotfiles/git")
    result = inside(world, "git init -q; git commit -q --allow-empty -m x; git log; git config -l")
    assert "Tess <work@example.com>" in result.stdout and SECRET not in result.stdout


def listen(path):
    server = socket.socket(socket.AF_UNIX)
    directory = os.open(path.parent, os.O_PATH)
    server.bind(str(path) if len(str(path)) < 100 else f"/proc/self/fd/{directory}/{path.name}")
    os.close(directory)
    server.listen()
    return server


def connect(path):
    return (f"cd {path.parent}; python3 -c 'import socket; "
            f"socket.socket(socket.AF_UNIX).connect(\"{path.name}\"); print(\"reached\")'")


def test_host_sockets_in_bound_directories_are_masked(world):
    tools = world.write(world.home / "tools/file", "").parent
    deep = world.write("long-name" * 15 + "/file", "").parent
    for path in world.project / "a.sock", deep / "b.sock", tools / "c.sock":
        with listen(path):
            assert "reached" in world.sh(connect(path)).stdout
            result = inside(world, connect(path), check=False,
                            env={"PATH": f"{tools}:{world.env['PATH']}"})
            assert "Error" in result.stderr and "reached" not in result.stdout
    inside(world, "rm a.sock")
    live = Live(world)
    with listen(world.project / "late.sock"):
        live.settle()
        assert "ConnectionRefusedError" in live.run(connect(world.project / "late.sock"))


def test_claude_gets_this_projects_records_and_the_users_settings(world):
    claude = world.home / ".claude"
    world.write(world.home / "dotfiles/CLAUDE.md", "rules")
    world.write(world.home / "dotfiles/skill/SKILL.md", "skill")
    world.write(claude / "projects/-other/chat.jsonl", SECRET)
    world.write(claude / "settings.json", json.dumps({"model": "m", "env": {"MY_TOKEN": SECRET}}))
    world.write(world.home / ".claude.json", json.dumps({"mcpServers": {"x": SECRET}}))
    (claude / "CLAUDE.md").symlink_to("../dotfiles/CLAUDE.md")
    (claude / "skills").mkdir()
    (claude / "skills/one").symlink_to("../../dotfiles/skill")
    records = claude / "projects/-home-tester-project"
    result = inside(world, f"""
        cat ~/.claude/{{CLAUDE.md,skills/one/SKILL.md,settings.json}} ~/.claude.json
        grep -rl {SECRET} ~ && exit 1
        for file in CLAUDE.md skills/new; do touch ~/.claude/$file && exit 1; done
        cd {records}; mkdir memory; echo fact >memory/MEMORY.md; echo chat >chat.jsonl
        ln -s ~/.bashrc link.jsonl; ! mkfifo memory/pipe.md""", *CLAUDE)
    assert result.stdout.startswith("rulesskill") and '"model"' in result.stdout
    assert "hasCompletedOnboarding" in result.stdout
    assert sorted(p.name for p in records.rglob("*")) == ["MEMORY.md", "chat.jsonl", "memory"]
    assert "memory: added ~/.claude/projects/-home-tester-project/memory/MEMORY.md" in result.stderr


@pytest.mark.parametrize("on_host", [None, '{"host": 1}'])
def test_claudes_local_settings_are_held_and_last(world, on_host):
    name = ".claude/settings.local.json"
    if on_host:
        world.write(name, on_host)
    inside(world, f"mkdir -p .claude; echo '{{\"own\": 1}}' >{name}", *CLAUDE)
    assert inside(world, f"cat {name}", *CLAUDE).stdout == '{"own": 1}\n'
    if on_host:
        assert (world.project / name).read_text() == on_host
    else:
        assert not (world.project / name).exists()
