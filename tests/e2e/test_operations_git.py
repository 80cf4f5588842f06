"""Rules for pushes, with git on both sides."""

import gzip
from pathlib import Path

import pytest

from apis import case, send
from harness.servers import GIT, bare_repository, git_http

HOST = "git.example.com"
REPOSITORY = f"{HOST}/shop.git"
REMOTE = Path("/tmp/git/shop.git")
AGENT = ("--allow", f"{REPOSITORY} push:agent/*")
NOT_MAIN = ("--allow", HOST, "--deny", f"{REPOSITORY} push:main")
PUSH = "application/x-git-receive-pack-request"


@pytest.fixture
def origin(world):
    bare_repository(world, REMOTE)
    served = world.https(HOST, git_http(REMOTE.parent))
    world.sh(f"""git -C {REMOTE} config receive.advertisePushOptions true
                 git -C {REMOTE} config receive.certNonceSeed seed
                 git clone -q https://{REPOSITORY} .; {GIT} commit -qm Second --allow-empty""")
    served.requests.clear()
    return served


def refs(world):
    lines = world.sh(f"git -C {REMOTE} for-each-ref --format='%(refname) %(subject)'").stdout
    return dict(line.split() for line in lines.splitlines())


def push(world, flags, *arguments):
    return world.devbox("run", *flags, "git", "push", "origin", *arguments)


def test_only_the_named_branches_are_pushed_and_git_shows_why(world, origin):
    assert push(world, AGENT, "HEAD:agent/x", "HEAD:agent/deep/y").returncode == 0
    before = refs(world)
    assert before == {"refs/heads/agent/deep/y": "Second", "refs/heads/agent/x": "Second",
                      "refs/heads/main": "First"}
    origin.requests.clear()

    refused = push(world, AGENT, "HEAD:agent/z", "HEAD:main")
    assert refused.returncode == 1
    assert f"remote: devbox: No rule allows push:main on {HOST}." in refused.stderr
    assert "[remote rejected] HEAD -> main (devbox: no_rule)" in refused.stderr
    for arguments, word in [([":agent/x"], "delete:agent/x"),
                            (["HEAD:refs/tags/agent/x"], "push:refs/tags/agent/x"),
                            (["-o", "merge=now", "HEAD:agent/z"], "push-option:merge")]:
        assert f"No rule allows {word} on" in push(world, AGENT, *arguments).stderr
    assert refs(world) == before and {request.method for request in origin.requests} == {"GET"}

    flags = ("--allow", f"{HOST}/shop delete:agent/* push:refs/tags/* push-option:ci.*")
    assert push(world, flags, "-o", "ci.skip", ":agent/x", "HEAD:refs/tags/v1").returncode == 0
    assert set(refs(world)) == {"refs/heads/agent/deep/y", "refs/heads/main", "refs/tags/v1"}


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_a_pack_larger_than_any_held_body_streams_or_is_refused(world, origin, version):
    world.sh(f"""git config http.version {version}; git config core.compression 0
                 head -c 10M /dev/urandom >large; git add large; {GIT} commit -qm Large""")
    assert "remote: devbox: push:main on" in push(world, NOT_MAIN, "HEAD:main").stderr
    assert push(world, AGENT, "HEAD:agent/x").returncode == 0
    assert refs(world) == {"refs/heads/agent/x": "Large", "refs/heads/main": "First"}


def test_a_shallow_clone_pushes_and_the_log_names_it_without_a_rule(world, origin):
    script = f"""git clone -q --depth 1 https://{REPOSITORY} /tmp/shallow; cd /tmp/shallow
                 {GIT} commit -qm Third --allow-empty; git push -q origin HEAD:$0"""
    world.devbox("run", *NOT_MAIN, "sh", "-ec", script, "a", check=True)
    world.devbox("run", "--allow", HOST, "sh", "-ec", script, "b", check=True)
    assert [r["operation"] for r in world.logs() if r.get("operation")] == [
        "push:(refs)", "push:a", "push:(refs)", "push:b"]
    suggested = world.devbox("policy", "suggest", check=True).stdout
    assert f"https://{REPOSITORY} push:b" in suggested and "**" not in suggested


def packets(*lines):
    return b"".join(b"%04X%s" % (len(line) + 4, line) for line in map(str.encode, lines)) + b"0000"


@pytest.mark.parametrize("flags", [AGENT, NOT_MAIN])
def test_nothing_that_moves_main_on_a_real_server_gets_past(world, origin, flags):
    world.sh("git push -q origin HEAD:agent/x; git pack-objects --stdout </dev/null >/tmp/empty")
    old, new = world.sh("git rev-parse HEAD~ HEAD").stdout.split()
    pack = Path("/tmp/empty").read_bytes()
    main, other = f"{old} {new} refs/heads/main", f"{'0' * 40} {new} refs/heads/agent/y"
    plain = packets(f"{main}\0 report-status") + pack
    url = f"{REPOSITORY}/git-receive-pack"
    cases = [case(url, body + pack, kind=PUSH) for body in [
        packets(main), packets(f"{main}\n"),
        packets(f"{old.upper()} {new.upper()} refs/heads/main"),
        packets(f"{other}\0 report-status", main), packets(other, f"{main}\0 refs/heads/agent/y"),
        packets(f"shallow {new}", main),
        packets("push-cert\0 report-status", "certificate version 0.1\n", "\n", f"{main}\n",
                "push-cert-end\n"),
    ]] + [case(url, gzip.compress(plain), ("Content-Encoding", "gzip"), kind=PUSH),
          case(f"{HOST}/shop/git-receive-pack", plain, kind=PUSH),
          case(f"{url}?service=git-upload-pack", plain, kind=PUSH)]
    for each in cases:
        send(world, [each])
        assert refs(world)["refs/heads/main"] == "Second", each
        world.sh(f"cd {REMOTE}; git branch -f main {old}; git update-ref -d refs/heads/agent/y")
    origin.requests.clear()

    cases += [case(url, packets(line) + pack, kind=PUSH) for line in [
        f"{old} {'0' * 40} refs/heads/main", f"{old} {new} refs/heads/agent/../main",
        f"{old} {new} HEAD", f"{old} {new} refs/heads//main"]]
    assert all(reason for _, reason, _ in send(world, cases, *flags))
    assert not origin.requests
