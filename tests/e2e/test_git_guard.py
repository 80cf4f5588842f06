"""git works inside, and records nothing of devbox's."""

import pytest

from projects import PLANT, PLANTED, SECRET, Live, held, inside, make_repository


def test_everyday_work_leaves_masked_files_alone(world):
    make_repository(world, "mkdir app; echo 'use x' >.envrc; echo x >app/x")
    secrets = [world.write(name, f"KEY={SECRET}") for name in (".env", "app/my [1].key")]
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
    assert world.sh("git status --porcelain").stdout == "?? .env\n?? app/\n"


@pytest.mark.parametrize("index", ["--index-version 2", "--index-version 4", "--split-index"])
def test_a_tracked_secret_shows_its_committed_content(world, index):
    make_repository(world, "echo KEY=committed >.env")
    world.sh(f"""git checkout -qb other; echo KEY=other >.env; git commit -qam other
                 git checkout -q main; git update-index {index}; echo KEY={SECRET} >.env""")
    result = inside(world, """cat .env; git status --porcelain; git checkout -q other || true
                              echo two >file; git commit -qam second; git show HEAD:.env""")
    assert result.stdout == "KEY=committed\nKEY=other\n"
    assert "held in the sandbox: .env;" in result.stderr
    assert (world.project / ".env").read_text() == f"KEY={SECRET}\n"


@pytest.mark.parametrize("name", [".mcp.json", ".vscode/tasks.json", ".env.test"])
def test_switching_commits_updates_guarded_files(world, name):
    make_repository(world, f"mkdir .vscode; echo old >{name}")
    world.sh(f"git checkout -qb other; echo new >{name}; git commit -qam new; git checkout -q main")
    result = inside(world, f"""
        git checkout -q other; cat {name}; echo two >file; git commit -qam second
        git show HEAD:{name}; git checkout -q main; git rebase -q other""")
    assert result.stdout == "new\nnew\n" and "held" not in result.stderr
    assert world.sh("git status --porcelain").stdout == ""


@pytest.mark.parametrize("upkeep", ["find .git/objects -type f -exec touch {} +", "git gc -q"])
def test_the_repositorys_content_stays_known_through_upkeep(world, upkeep):
    make_repository(world, "echo old >.envrc")
    world.sh("git checkout -qb other; echo new >.envrc; git commit -qam new; git checkout -q main")
    result = inside(world, f"""git checkout -q other; git checkout -q main; {upkeep}
                               git checkout -q other""")
    assert "held" not in result.stderr


def test_switching_commits_adds_and_removes_guarded_files(world):
    make_repository(world)
    world.sh("git checkout -qb other; mkdir .vscode; echo x >.vscode/tasks.json; git add -A; "
             "git commit -qm tasks; git gc -q")
    assert ".vscode/tasks.json is removed" in inside(world, "git checkout -q main").stderr
    assert world.sh("git status --porcelain").stdout == ""
    assert "held" not in inside(world, "git checkout -q other").stderr
    assert world.sh("git status --porcelain").stdout == ""


def test_the_users_ignore_rules_hold_beside_the_masks(world):
    make_repository(world)
    world.write(world.home / ".config/git/ignore", "global")
    world.write(world.home / "rules", "local")
    world.sh(f"touch global; echo KEY={SECRET} >.env")
    assert inside(world, "git status --porcelain").stdout == ""
    world.sh("git config core.excludesFile '~/rules'; mv global local")
    assert inside(world, "git status --porcelain").stdout == ""


def test_the_users_uncommitted_edit_survives_a_stash(world):
    make_repository(world, "echo old >.envrc")
    live = Live(world)
    world.sh("echo mine >.envrc")
    live.settle()
    assert live.run("git stash -q; cat .envrc") == "old\n"
    assert (world.project / ".envrc").read_text() == "mine\n"
    assert live.run("git stash pop -q") == ""
    assert "held" not in live.end()
    assert (world.project / ".envrc").read_text() == "mine\n"


@pytest.mark.parametrize("settle", ["git checkout -q .", "git reset -q --hard", "git stash -q",
                                    "devbox changes accept --all"])
def test_pulled_content_stays_off_the_host_whose_git_shows_and_settles_that(world, settle):
    name = ".vscode/settings.json"
    make_repository(world, f"mkdir .vscode; echo old >{name}")
    result = inside(world, f"""git clone -q . /tmp/far
        (cd /tmp/far; echo new >{name}; git commit -qam new); git pull -q /tmp/far main
        echo two >file; git commit -qam second; git show HEAD:{name}; git status -s""")
    assert result.stdout == "new\n" and f"held in the sandbox: {name};" in result.stderr
    assert inside(world, "git status -s").stdout == ""
    assert world.sh(f"cat {name}; git status -s; git ls-files -v {name}").stdout == (
        f"old\n M {name}\nH {name}\n")
    world.sh(settle)
    assert held(world) == {}
    world.sh(f"git clone -q . ../far; cd ../far; echo newer >{name}; git commit -qam newer")
    assert world.sh(f"git pull -q ../far main; git status -s; cat {name}").stdout == "newer\n"
    assert inside(world, f"git status -s; cat {name}").stdout == "newer\n"


def test_the_sandbox_moves_among_new_commits_while_the_host_keeps_its_content(world):
    make_repository(world, "echo old >.envrc")
    live = Live(world)
    assert live.run("""git clone -q . /tmp/far
        for text in new newer; do (cd /tmp/far; echo $text >.envrc; git commit -qam $text); done
        git fetch -q /tmp/far main:up; git merge -q up~
        for n in {1..5}; do echo $n >file; git commit -qam $n; done; git log --format=%s .envrc
        """) == "new\nfirst\n"
    for commit, text in ("main", "new\n"), ("up", "newer\n"), ("up~2", "old\n"):
        assert live.run(f"git checkout -q {commit}; git status -s; cat .envrc") == text
        assert world.sh("cat .envrc; git --no-optional-locks status -s").stdout == (
            "old\n" if text == "old\n" else "old\n M .envrc\n")
    assert "held" not in live.end()


# Someone else's commits with new guarded files, in a clone.
UPSTREAM = """git clone -q . {0}; cd {0}; mkdir .vscode; echo new | tee .envrc >.vscode/tasks.json
              ln -s file .mcp.json
              git add -A; git commit -qm new; echo newer >.envrc; git commit -qam newer
              cd - >/dev/null
              """


@pytest.mark.parametrize("arrival", [
    "git pull -q /tmp/far main",
    "git fetch -q /tmp/far main; git checkout -q FETCH_HEAD",
    "git commit -qm own --allow-empty; git pull -q --no-rebase --no-edit /tmp/far main",
    "git fetch -q /tmp/far main; touch own; git add own; git commit -qm own; "
    "git rebase -q -x 'git rm -q own; git commit -qm gone' FETCH_HEAD",
])
def test_git_inside_never_records_the_removal_of_a_held_file(world, arrival):
    make_repository(world)
    inside(world, UPSTREAM.format("/tmp/far") + arrival + """
        echo last >file; git stash -q; git stash pop -q; git add -A; git commit -qam last""")
    assert world.sh("ls -A . .vscode; git status --porcelain").stdout.split() == [
        ".:", ".git", ".vscode", "file", ".vscode:",
        "D", ".envrc", "D", ".mcp.json", "D", ".vscode/tasks.json"]
    inside(world, "echo next >file; git commit -qam next")
    assert world.sh("git show HEAD:.envrc HEAD:.vscode/tasks.json HEAD:.mcp.json").stdout == (
        "newer\nnew\nfile")

    world.devbox("changes", "accept", "--all", check=True)
    assert world.sh("git status --porcelain; echo edit >.envrc; git status -s").stdout == (
        " M .envrc\n")


def test_a_new_clone_with_guarded_files_is_clean_and_can_be_moved_and_removed(world):
    make_repository(world)
    result = inside(world, UPSTREAM.format("/tmp/far") + """
        for clone in gone new; do git clone -q /tmp/far $clone; done
        rm -rf gone; mv new kept; git -C kept status -s""")
    assert result.stdout == "" and not (world.project / "gone").exists()
    assert list(held(world)) == ["kept/.envrc", "kept/.git/config", "kept/.mcp.json",
                                 "kept/.vscode/tasks.json"]
    world.devbox("changes", "accept", "kept", check=True)
    assert world.sh("git -C kept status --porcelain").stdout == ""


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
    assert "fork: https://example.com/b.git" in result.stderr
    assert "ssh: git@example.com:c.git" in result.stderr
    assert "+\tfsmonitor" in world.devbox("changes", "diff").stdout


@pytest.mark.parametrize("key", ["http.proxy", "http.https://example.com.proxy", "remote.a.proxy"])
def test_a_proxys_password_is_absent_inside_and_stays_on_the_host(world, key):
    make_repository(world, f"git config {key} bob:{SECRET}@proxy.test:8080")
    result = inside(world, "git config user.name New; git config core.pager less; cat .git/config")
    assert SECRET not in result.stdout + world.devbox("changes", "diff").stdout
    world.devbox("changes", "accept", "--all", check=True)
    assert world.sh(f"git config {key}; git config core.pager").stdout == (
        f"bob:{SECRET}@proxy.test:8080\nless\n")


def test_submodules_work(world):
    make_repository(world)
    world.sh("git clone -q . ../library; git submodule -q add ../library old; git commit -qm old")
    result = inside(world, """
        (cd old; echo two >file; git commit -qam second; git remote add up https://example.com/x)
        git submodule -q add "$PWD/old" new; git commit -qam new
        git submodule -q update --init; git status --porcelain""")
    assert result.stdout == "" and "held" not in result.stderr
    assert world.sh("git status --porcelain; git -C old remote").stdout == "origin\nup\n"
    inside(world, "git commit -q --allow-empty -m third", cwd=world.project / "old")


def test_a_nested_repository_is_absorbed_and_stays_guarded(world):
    make_repository(world)
    inside(world, f"""git init -q n; git -C n commit -qm x --allow-empty; git submodule -q add ./n
                      git submodule absorbgitdirs; git -C n config core.fsmonitor '{PLANT}'""")
    assert world.sh("git -C n rev-parse --git-dir; git status -s").stdout == (
        f"{world.project}/.git/modules/n\nA  .gitmodules\nA  n\n")
    assert not PLANTED.exists()


def test_nothing_is_said_of_a_guarded_file_that_ends_as_it_began(world):
    make_repository(world, "echo old >.envrc")
    world.sh("echo new >.envrc; git commit -qam new")
    assert inside(world, "git checkout -q @~; git checkout -q main").stderr == ""
    assert ".envrc now has content" in inside(world, "git checkout -q @~").stderr


def test_linked_work_trees_work(world):
    make_repository(world)
    world.sh("git worktree add -q ../linked")
    inside(world, "echo two >file; git commit -qam second; test ! -e ../project/file; "
           "echo x >../project/.git/hooks/pre-commit", cwd=world.home / "linked")
    assert not (world.project / ".git/hooks/pre-commit").exists()
    result = inside(world, "git worktree add -q inner; git -C inner status; "
                    "git worktree prune || true")
    assert "held" not in result.stderr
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
    inside(world, "! mkfifo .mcp.json; cat .env inner/.env; echo x >inner/.envrc")
    assert not PLANTED.exists() and not (world.project / ".mcp.json").exists()


def test_the_views_own_git_runs_nothing_that_the_repository_names(world):
    make_repository(world, "echo old | tee .envrc >.env")
    world.write(".env", f"KEY={SECRET}")
    world.sh(f"""echo '* filter=f' >.git/info/attributes; git config core.fsmonitor '{PLANT}'
                 git config filter.f.clean '{PLANT}; cat'""")
    assert inside(world, "cat .env; git rm -qf .envrc").stdout == "old\n"
    assert not PLANTED.exists() and not (world.project / ".envrc").exists()


def test_a_git_file_gets_nothing_out_of_a_hidden_repository(world):
    make_repository(world)
    world.sh(f"git init -q private; cd private; echo {SECRET} >.env; git add -A; git commit -qm x")
    world.policy({"fs": {"hide": ["private/"]}})
    inside(world, "mkdir app; echo 'gitdir: ../private/.git' >app/.git; echo own >app/.env")
    assert SECRET not in inside(world, "cat app/.env").stdout


def test_sha256_repositories_have_committed_content_too(world):
    world.sh("git init -qb main --object-format=sha256")
    make_repository(world, "echo KEY=committed >.env; echo old >.envrc")
    world.sh("echo new >.envrc; git commit -qam new")
    world.write(".env", f"KEY={SECRET}")
    assert inside(world, "cat .env; git checkout -q @~").stdout == "KEY=committed\n"
    assert (world.project / ".envrc").read_text() == "old\n"


def test_a_nested_bwrap_starts_among_the_guards(world):
    make_repository(world, "mkdir -p a/.vscode; echo x >a/.vscode/tasks.json")
    world.write("a/.env", f"KEY={SECRET}")
    inside(world, "bwrap --unshare-user --ro-bind / / --dev /dev git status")
    inside(world, f"unshare -Urm sh -c 'umount -l a/.env $PWD; "
           f"! grep -rs {SECRET} /run .'")
