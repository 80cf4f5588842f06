"""git works beside masked files, and records no stand-in."""

import re
import shlex

import pytest

from projects import SECRET, Live, inside, make_repository


def test_a_repository_without_an_info_directory_ignores_masked_files(world):
    world.write(".env", f"KEY={SECRET}\n")
    world.write("file", "")
    added = inside(world, "git init -q --template=; git status >&2; git add -A; git ls-files")
    assert added.stdout == "file\n"


@pytest.mark.parametrize("act", ["mv app moved", "cp app/.env app/.env.before", "mv app/.env plain",
                                 "mkdir -p a/b; cp app/.env a/b"])
def test_a_masked_file_that_the_host_moves_or_copies_stays_out_of_git(world, act):
    make_repository(world)
    world.write("app/.env", f"KEY={SECRET}\n")
    live = Live(world)
    assert live.run("git status -s") == ""
    world.sh(act)
    live.settle()
    assert live.run("git add -A; git ls-files") == "file\n"


@pytest.mark.parametrize("move", ["git mv test spec", "mv test spec; git add -A"])
def test_a_directory_with_a_tracked_key_can_be_moved(world, move):
    make_repository(world, "mkdir test; openssl genpkey -algorithm ed25519 -out test/tls.key")
    key = (world.project / "test/tls.key").read_text()
    world.write("test/.env", f"KEY={SECRET}\n")
    result = inside(world, f"{move}; git commit -qm move; git status -s; cat spec/tls.key")
    assert (result.stdout, result.stderr) == (key, "")
    assert world.sh("git show HEAD:spec/tls.key; git status -s").stdout == key + "?? spec/.env\n"
    assert SECRET not in inside(world, "cat spec/.env").stdout


@pytest.mark.parametrize("also", [[], ["--reveal", ".env"]])
def test_git_crypt_works_with_the_flag_that_the_launch_names(world, also):
    make_repository(world, f"""git-crypt init; echo KEY={SECRET} >.env; echo one >notes
                               printf '%s filter=git-crypt\\n' .env notes >.gitattributes""")
    masked = inside(world, "grep -rla GITCRYPTKEY .git; cat .env", check=False)
    assert ".git/" not in masked.stdout and SECRET not in masked.stdout
    assert "git-crypt's key is masked" in masked.stderr
    flag = shlex.split(re.findall("--reveal .*", masked.stderr)[0])
    result = inside(world, "echo two >>notes; git commit -qam two; git status -s", *flag, *also)
    assert result.stdout == "" and world.sh("git diff --name-only HEAD~").stdout == "notes\n"
    assert "two" not in world.sh("git cat-file blob HEAD:notes").stdout
    assert world.sh("git diff; rm .env notes; git checkout -q .; cat .env notes").stdout == (
        f"KEY={SECRET}\none\ntwo\n")


def test_thousands_of_masked_files_need_few_patterns_and_fit_the_leak_guard(world):
    make_repository(world)
    for number in range(8000):
        world.write(f"keys/{number}.key", f"{SECRET}{number % 1025}\n")
    result = inside(world, f"""git status -s; git add -A; git ls-files; ! grep -r {SECRET} keys/7.*
                               cat .git/info/{{exclude,attributes}} | grep -c key""", timeout=120)
    assert result.stdout == "file\n2\n" and "too much" not in result.stderr


def test_many_masked_files_keep_no_ordinary_file_of_their_kind_out_of_git(world):
    make_repository(world)
    for number in range(100):
        world.write(f"dumps/{number}.json", SECRET)
        world.write(f"apps/{number}/.env.test", f"KEY={SECRET}\n")
    world.policy({"fs": {"hide": ["dumps/*.json"]}})
    added = inside(world, "touch package.json unit.test; git add -A; git ls-files")
    assert added.stdout == ".devbox.json\nfile\npackage.json\nunit.test\n"
