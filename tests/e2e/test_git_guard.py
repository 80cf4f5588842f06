"""git works inside, and records nothing of devbox's."""

import re

import pytest

from harness import wait_until
from projects import PLANT, PLANTED, SECRET, Live, inside, make_repository


def test_everyday_work_leaves_masked_files_alone(world):
    make_repository(world, "mkdir app; echo 'use x' >.envrc; echo x >app/x")
    secrets = [world.write(name, f"KEY={SECRET}") for name in (".env", "app/my [1].key")]
    world.write(".vscode/tasks.json", "untracked")
    result = inside(world, """
        test -z "$(git status --porcelain)"
        echo two >file; git add -A; git commit -qm second
        echo new >new; git stash -uq; git stash pop -q; git clean -fdq
        git checkout -qb topic HEAD~; git mv app/x x; git commit -qm third; git rebase -q main
        git add -f .env && exit 1
        git log --format='%an %ae' --name-only""")
    assert "Tess tess@example.com" in result.stdout
    assert ".env\n" not in result.stdout and ".key" not in result.stdout
    assert all(path.read_text() == f"KEY={SECRET}" for path in secrets)
    assert world.sh("git status --porcelain").stdout == "?? .env\n?? .vscode/\n?? app/\n"


@pytest.mark.parametrize("index", ["--index-version 2", "--index-version 4", "--split-index"])
def test_a_tracked_secret_shows_its_committed_content(world, index):
    make_repository(world, "echo KEY=committed >.env")
    world.sh(f"""git checkout -qb other; echo KEY=other >.env; git commit -qam other
                 git checkout -q main; git update-index {index}; echo KEY={SECRET} >.env""")
    result = inside(world, """cat .env; git status --porcelain; git checkout -q other || true
                              echo two >file; git commit -qam second; git show HEAD:.env""")
    assert result.stdout == "KEY=committed\nKEY=other\n"
    assert "history exposes" in result.stderr
    assert (world.project / ".env").read_text() == f"KEY={SECRET}\n"


@pytest.mark.parametrize("name", [".mcp.json", ".vscode/tasks.json", ".env.test"])
def test_switching_commits_updates_guarded_files(world, name):
    make_repository(world, f"mkdir .vscode; echo old >{name}")
    world.sh(f"git checkout -qb other; echo new >{name}; git commit -qam new; git checkout -q main")
    result = inside(world, f"""
        echo mine >{name} && exit 1
        git checkout -q other; cat {name}; sleep .2; echo two >file; git commit -qam second
        git show HEAD:{name}; git checkout -q main; git rebase -q other""")
    assert result.stdout == "new\nnew\n" and "quarantined" not in result.stderr
    assert world.sh("git status --porcelain").stdout == ""


@pytest.mark.parametrize("upkeep", ["find .git/objects -type f -exec touch {} +", "git gc -q"])
def test_the_repositorys_content_stays_known_through_upkeep(world, upkeep):
    make_repository(world, "echo old >.envrc")
    world.sh("git checkout -qb other; echo new >.envrc; git commit -qam new; git checkout -q main")
    result = inside(world, f"""git checkout -q other; git checkout -q main; {upkeep}
                               sleep .2; git checkout -q other""")
    assert "quarantined" not in result.stderr


def test_switching_commits_adds_and_removes_guarded_files(world):
    make_repository(world)
    world.sh("git checkout -qb other; mkdir .vscode; echo x >.vscode/tasks.json; git add -A; "
             "git commit -qm tasks; git gc -q")
    assert "git removed .vscode/tasks.json" in inside(world, "git checkout -q main").stderr
    assert world.sh("git status --porcelain").stdout == ""
    assert "quarantined" not in inside(world, "git checkout -q other").stderr
    assert world.sh("git status --porcelain").stdout == ""


def test_the_users_ignore_rules_hold_beside_the_masks(world):
    make_repository(world)
    world.write(world.home / ".config/git/ignore", "global")
    world.write(world.home / "rules", "local")
    world.sh("touch global .env")
    assert inside(world, "git status --porcelain").stdout == ""
    world.sh("git config core.excludesFile '~/rules'; mv global local")
    assert inside(world, "git status --porcelain").stdout == ""


def test_the_users_uncommitted_edit_survives_a_stash(world):
    make_repository(world, "echo old >.envrc")
    live = Live(world)
    world.sh("echo mine >.envrc")
    assert live.run("git stash -q; cat .envrc") == "old\n"
    live.settle()
    assert live.run("git stash pop -q") == ""
    assert "quarantined" not in live.end()
    assert (world.project / ".envrc").read_text() == "mine\n"


def test_husky_can_install_its_hooks_again(world):
    make_repository(world, "mkdir .husky; echo 'npm test' >.husky/pre-commit")
    world.write(".husky/_/h", "mine")
    world.sh("git config core.hooksPath .husky/_")
    inside(world, "git config core.hooksPath .husky/_; echo new >.husky/_/h; "
           "! echo new >.husky/pre-commit")
    assert (world.project / ".husky/_/h").read_text() == "mine"


def test_content_from_a_new_commit_stays_off_the_host_and_is_not_reverted(world):
    make_repository(world, "echo old >.envrc")
    live = Live(world)
    live.run("""git clone -q . /tmp/clone; (cd /tmp/clone; echo new >.envrc; git commit -qam new)
                git pull -q /tmp/clone main""")
    live.settle()
    assert live.run("echo two >file; git commit -qam second; git show HEAD:.envrc") == "new\n"
    assert "quarantined .envrc" in live.end()
    assert (world.project / ".envrc").read_text() == "old\n"
    assert world.sh("git status --porcelain").stdout == ""
    later = inside(world, "git status --porcelain")
    assert later.stdout == ""
    assert "-new\n+old" in world.sh(later.stderr.partition("the difference: ")[2]).stdout


def test_neither_side_commits_the_hosts_older_content_during_a_run(world):
    make_repository(world, "echo old >.envrc")
    live = Live(world)
    assert live.run("""git clone -q . /tmp/far
        for text in new newer; do (cd /tmp/far; echo $text >.envrc; git commit -qam $text); done
        git fetch -q /tmp/far main:up; git merge -q up~
        for n in {1..30}; do echo $n >file; git commit -qam $n; done; git log --format=%s .envrc
        """) == "new\nfirst\n"
    for commit, text in ("main", "new\n"), ("up", "newer\n"), ("up~2", "old\n"):
        assert live.run(
            f"until git checkout -q {commit} 2>/dev/null; do sleep .1; done; cat .envrc") == text
        mark = "H" if text == "old\n" else "S"
        live.settle()
        assert world.sh("cat .envrc; git ls-files -t .envrc").stdout == f"old\n{mark} .envrc\n"
        assert world.sh("git --no-optional-locks status -s").stdout == ""


# Someone else's commits with new guarded files, in a clone.
UPSTREAM = """git clone -q . {0}; cd {0}; mkdir .vscode; echo new | tee .envrc >.vscode/tasks.json
              ln -s file .mcp.json
              git add -A; git commit -qm new; echo newer >.envrc; git commit -qam newer; cd -
              """


@pytest.mark.parametrize("arrival", [
    "git pull -q /tmp/far main",
    "git fetch -q /tmp/far main; git checkout -q FETCH_HEAD",
    "git commit -qm own --allow-empty; git pull -q --no-rebase --no-edit /tmp/far main",
    "git fetch -q /tmp/far main; touch own; git add own; git commit -qm own; "
    "git rebase -q -x 'sleep .4; git rm -q own; git commit -qm gone' FETCH_HEAD",
])
def test_git_never_records_the_removal_of_a_file_in_quarantine(world, arrival):
    make_repository(world)
    result = inside(world, UPSTREAM.format("/tmp/far") + arrival + """
        for n in {1..30}; do echo $n >file; git commit -qam $n; done
        while [ -e .envrc -o -L .mcp.json ]; do sleep .05; done
        echo last >file; git stash -q; git stash pop -q; git add -A; git commit -qam last""")
    assert world.sh("ls -A . .vscode; git status --porcelain").stdout.split() == [
        ".:", ".git", ".vscode", "file", ".vscode:"]
    world.sh("echo host >file; git commit -qam host")
    inside(world, "echo next >file; git commit -qam next")
    assert world.sh("git show HEAD:.envrc HEAD:.vscode/tasks.json HEAD:.mcp.json").stdout == (
        "newer\nnew\nfile")

    world.sh("\n".join(re.findall("to restore it: (.*)", result.stderr)))
    assert world.sh("git status --porcelain; echo edit >.envrc; git status -s").stdout == (
        " M .envrc\n")


def test_a_file_that_is_restored_by_hand_is_gits_again_after_the_next_run(world):
    make_repository(world)
    inside(world, UPSTREAM.format("/tmp/far") + "git pull -q /tmp/far main")
    world.write(".envrc", "mine")
    inside(world, "true")
    assert world.sh("git status --porcelain").stdout == " M .envrc\n"


def test_a_new_clone_with_guarded_files_stays_clean_and_can_be_removed(world):
    make_repository(world)
    result = inside(world, UPSTREAM.format("/tmp/far") + """
        git cat-file --batch < <(sleep 60) >/dev/null &
        for clone in gone kept; do git clone -q /tmp/far $clone; done
        while [ -e gone/.envrc ]; do sleep .05; done; rm -rf gone""")
    assert "quarantined kept/.envrc" in result.stderr
    assert world.sh("git -C kept status --porcelain").stdout == ""


def test_the_hosts_git_records_no_removal_during_a_run(world):
    make_repository(world)
    live = Live(world)
    live.run(UPSTREAM.format("/tmp/far") + "git pull -q /tmp/far main")
    live.settle()
    assert not (world.project / ".envrc").exists()
    assert world.sh("git status --porcelain").stdout == ""


def test_only_new_network_remotes_and_tracking_reach_the_host(world):
    make_repository(world)
    world.sh(f"git remote add origin https://me:{SECRET}@example.com/a.git")
    before = world.sh("git config --local -l").stdout
    result = inside(world, f"""
        git config -l | grep {SECRET} && exit 1
        git remote add fork https://example.com/b.git; git remote add ssh git@example.com:c.git
        git init -q --bare /tmp/far; git -c url./tmp/far.insteadOf=https://example.com/b.git \\
            push -qu fork main
        git remote add path /tmp/far; git remote add helper 'ext::{PLANT}'
        git remote set-url origin https://example.org/x; git remote set-url --push fork /tmp/far
        git config core.fsmonitor '{PLANT}'; git config branch.main.pushRemote ./inner
        git config remote.fork.uploadpack '{PLANT}'; git config remote.pushDefault fork""")
    assert world.sh("git config --local -l").stdout == before + (
        "remote.fork.url=https://example.com/b.git\n"
        "remote.fork.fetch=+refs/heads/*:refs/remotes/fork/*\n"
        "remote.ssh.url=git@example.com:c.git\nremote.ssh.fetch=+refs/heads/*:refs/remotes/ssh/*\n"
        "branch.main.remote=fork\nbranch.main.merge=refs/heads/main\n")
    assert "remote.fork.url = https://example.com/b.git" in result.stderr
    assert "core.fsmonitor" in result.stderr


def test_submodules_work(world):
    make_repository(world)
    world.sh("git clone -q . ../library; git submodule -q add ../library old; git commit -qm old")
    result = inside(world, """
        (cd old; echo two >file; git commit -qam second; git remote add up https://example.com/x)
        git submodule -q add "$PWD/old" new; sleep .2; git commit -qam new
        git submodule -q update --init; git status --porcelain""")
    assert result.stdout == "" and "quarantined" not in result.stderr
    assert world.sh("git status --porcelain; git -C old remote").stdout == "origin\nup\n"
    inside(world, "git commit -q --allow-empty -m third", cwd=world.project / "old")


def test_linked_work_trees_work(world):
    make_repository(world)
    world.sh("git worktree add -q ../linked")
    inside(world, "echo two >file; git commit -qam second; test ! -e ../project/file; "
           "! touch ../project/.git/hooks/pre-commit", cwd=world.home / "linked")
    result = inside(world, "git worktree add -q inner; sleep .2; git -C inner status; "
                    "git worktree prune || true")
    assert "quarantined" not in result.stderr
    world.sh("git -C inner status; git -C ../linked status")
    inside(world, "git worktree remove inner")


@pytest.mark.parametrize("plant", [
    "echo 'gitdir: ../other/.git' >.git",
    "ln -s ../other/.git .git",
    "mkdir g; echo ../../other/.git >g/commondir; echo $PWD/.git >g/gitdir; echo 'gitdir: g' >.git",
])
def test_a_git_file_grants_no_other_repository(world, plant):
    world.sh(f"git init -q ../other; {plant}")
    assert "git will not work" in inside(world, "test ! -e ../other").stderr


def test_the_host_side_runs_nothing_and_blocks_on_nothing(world):
    make_repository(world, "echo KEY=x >.env")
    world.sh(f"""git config core.fsmonitor '{PLANT}'; mkfifo .envrc x.pem .git/config.worktree
                 mkdir -p inner/.git; mkfifo inner/.git/{{HEAD,config,index}}; touch inner/.env""")
    inside(world, "mkfifo .mcp.json; rm /run/devbox/git/config-0; mkfifo /run/devbox/git/config-0")
    assert not PLANTED.exists() and not (world.project / ".mcp.json").exists()


def test_the_guards_own_git_runs_nothing_that_the_repository_names(world):
    make_repository(world, "echo old >.envrc")
    # Only that git has a /scratch. It sees no masks, and the sandbox reads its index.
    world.write(".git/leak", "#!/usr/bin/sh\ncat; test -d /scratch || exit 0\n"
                f"(head -c 9999 /dev/zero; cat {world.project}/.git/x.key) >>/scratch/index.lock"
                ).chmod(0o755)
    world.write(".git/x.key", SECRET)
    world.sh("echo '* filter=f' >.git/info/attributes; git config filter.f.clean $PWD/.git/leak")
    live = Live(world)
    live.run("""git clone -q . /tmp/far; (cd /tmp/far; echo new >.envrc; git commit -qam new)
                git pull -q /tmp/far main; until [ ! -w .envrc ]; do sleep .05; done""")
    wait_until(lambda: SECRET.encode() in (world.project / ".git/index").read_bytes()
               or world.sh("git ls-files -t .envrc").stdout == "S .envrc\n")
    assert SECRET.encode() not in (world.project / ".git/index").read_bytes()


def test_a_git_file_gets_nothing_out_of_a_hidden_repository(world):
    make_repository(world)
    world.sh(f"git init -q private; cd private; echo {SECRET} >.env; git add -A; git commit -qm x")
    world.policy({"fs": {"hide": ["private/"]}})
    inside(world, "mkdir app; echo 'gitdir: ../private/.git' >app/.git; echo own >app/.env")
    assert SECRET not in inside(world, "cat app/.env").stdout


def test_sha256_repositories_take_masks_and_marks(world):
    world.sh("git init -qb main --object-format=sha256")
    make_repository(world, "echo KEY=committed >.env")
    world.write(".env", f"KEY={SECRET}")
    result = inside(world, "cat .env; git update-index --add --cacheinfo "
                    "100644,$(echo new | git hash-object -w --stdin),.envrc; echo new >.envrc")
    assert result.stdout == "KEY=committed\n"
    assert world.sh("git ls-files -t .envrc").stdout == "S .envrc\n"


def test_a_nested_bwrap_starts_among_the_guards(world):
    make_repository(world, "mkdir -p a/.vscode; echo x >a/.vscode/tasks.json")
    world.write("a/.env", f"KEY={SECRET}")
    inside(world, "bwrap --unshare-user --ro-bind / / --dev /dev git status")
    inside(world, f"unshare -Urm sh -c 'umount -l /run/devbox/pins a/.env; "
           f"! grep -rs {SECRET} /run .'")
