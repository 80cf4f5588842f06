"""git reaches a real sshd through a tunnel rule, with the user's agent but not the user's key."""

from pathlib import Path

import pytest

from harness import servers

REMOTE = Path("/tmp/git/repo.git")
CLONE = f"git clone -q git.example.com:{REMOTE}"
TUNNEL = ("--allow", "tcp://git.example.com:22")
AGENT = ("--with", "ssh-agent")


@pytest.fixture(autouse=True)
def server_and_agent(world):
    servers.bare_repository(world, REMOTE)
    world.sh("mkdir -m 700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519")
    servers.sshd(world, "git.example.com", world.home / ".ssh/id_ed25519.pub")
    servers.ssh_agent(world)
    world.sh("ssh-add -q")


def test_clone_and_push(world):
    world.devbox("run", "--proxy", *TUNNEL, *AGENT, "sh", "-ec", f"""
        test ! -e ~/.ssh/id_ed25519; {CLONE}; cd repo
        {servers.GIT} commit -qm Second --allow-empty; git push -q""", check=True)

    assert world.sh(f"git -C {REMOTE} log --format=%s").stdout.split() == ["Second", "First"]
    assert {(r["decision"], r["protocol"], r["host"], r["port"]) for r in world.logs()} == {
        ("allow", "tcp", "git.example.com", 22)}


@pytest.mark.parametrize("flags", [TUNNEL, AGENT], ids=["no agent", "no rule"])
def test_it_takes_both_the_rule_and_the_agent(world, flags):
    result = world.devbox("run", "--proxy", *flags, "sh", "-c", CLONE)
    assert result.returncode == 128
    assert not (world.project / "repo").exists()
