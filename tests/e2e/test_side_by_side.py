"""The user goes on working in a project while a sandbox runs there."""

import pytest

from projects import SECRET, Live, held, inside, make_repository

TASKS = ".vscode/tasks.json"


def branches(world, name):
    """`name` is "old" on main, "new" on other, and missing on none."""
    make_repository(world, f"mkdir -p .vscode; echo old >{name}")
    world.sh(f"""git checkout -qb other; echo new >{name}; git commit -qam new
                 git checkout -qb none; git rm -q {name}; git commit -qm none
                 git checkout -q main""")


def is_masked(live, name):
    live.settle()
    text = live.run(f"cat {name}")
    return text.startswith("# Masked by devbox.") and SECRET not in text


def test_a_tracked_secret_follows_the_hosts_checkout(world):
    branches(world, ".env.test")
    live = Live(world)
    world.sh("git checkout -q other")
    live.settle()
    assert live.run("cat .env.test") == "new\n"
    assert live.run("git checkout -q main; cat .env.test; git status --porcelain") == "old\n"
    assert "held" not in live.end()
    assert world.sh("git status --porcelain").stdout == ""


@pytest.mark.parametrize("way", ["other", "none; git checkout -q other"])
def test_a_tracked_secret_is_masked_again_after_git_has_replaced_it(world, way):
    branches(world, ".env.test")
    live = Live(world)
    assert live.run(f"git checkout -q {way}") == ""
    live.settle()
    world.sh(f"echo {SECRET} >.env.test")
    live.settle()
    assert live.run("cat .env.test; git status --porcelain") == "new\n"


def test_a_conflict_in_a_tracked_secret_can_be_resolved(world):
    branches(world, ".env.test")
    world.sh("echo third >.env.test; git commit -qam third")
    live = Live(world)
    live.run("git merge other")
    live.settle()
    assert live.run("echo both >.env.test; git commit -qam merge; git show HEAD:.env.test") == (
        "both\n")


@pytest.mark.parametrize("side", ["host", "sandbox"])
def test_an_edit_stands_after_git_has_replaced_the_file(world, side):
    branches(world, TASKS)
    live = Live(world)
    run = {"host": world.sh, "sandbox": live.run}[side]
    run("git checkout -q none")
    live.settle()
    run("git checkout -q other")
    live.settle()
    world.sh(f"echo mine >{TASKS}")
    assert "held" not in live.end()
    assert (world.project / TASKS).read_text() == "mine\n"


def test_switching_back_and_forth_holds_nothing(world):
    make_repository(world, "echo 0 | tee .envrc .env.test")
    world.sh("for n in {1..5}; do echo $n | tee .envrc .env.test; git commit -qam $n; done")
    live = Live(world)
    assert live.run("""for n in {0..29}; do git checkout -q main~$((n % 5 + 1))
                       git rebase -q main; done; git status --porcelain""") == ""
    assert "held" not in live.end()


def test_a_secret_that_comes_back_with_its_directory_is_masked(world):
    world.write("app/.env", f"KEY={SECRET}")
    live = Live(world)
    live.settle()
    world.sh("cp -a app ../app; rm -r app; mv ../app app")
    assert is_masked(live, "app/.env")
    world.sh("sed -i s/KEY/NEW/ app/.env")
    assert is_masked(live, "app/.env")


def test_the_hosts_copy_of_a_secret_is_masked_and_kept_out_of_git(world):
    make_repository(world)
    world.write(".env", f"KEY={SECRET}")
    live = Live(world)
    world.sh("cp .env .env.before")
    assert is_masked(live, ".env.before")
    assert live.run("git status --porcelain") == ""
    assert "stand-ins for .env.before" in live.end()


def test_a_copy_of_the_template_stays_the_sandboxs(world):
    make_repository(world, "echo KEY=x >.env.sample")
    world.sh("cp .env.sample .env")
    live = Live(world)
    assert live.run("cp .env.sample .env.test") == ""
    live.settle()
    assert live.run("echo A=b >>.env.test") == ""
    assert "held" not in live.end()
    assert (world.project / ".env.test").read_text() == "KEY=x\nA=b\n"


@pytest.mark.parametrize("flag", ["--read-only", "--fork-project"])
def test_a_new_secret_is_masked_where_only_the_host_can_have_made_it(world, flag):
    live = Live(world, flag)
    world.write(".env", f"KEY={SECRET}")
    assert is_masked(live, ".env")


def test_the_hosts_git_settings_stand_and_reach_the_sandbox(world):
    make_repository(world)
    live = Live(world)
    live.run("git remote add inner https://example.com/inner")
    world.sh(f"""git remote add outer https://me:{SECRET}@example.com/outer
                 git config remote.outer.prune true; git clone -q . ../library
                 git clone -q ../library nested""")
    live.settle()
    assert live.run("git config remote.outer.url") == "https://example.com/outer\n"
    assert "held" not in live.end()
    assert world.sh("git remote; git config remote.outer.prune").stdout == "inner\nouter\ntrue\n"
    world.sh("git -C nested pull -q")


def test_a_work_tree_that_the_host_adds_is_not_pruned(world):
    make_repository(world)
    live = Live(world)
    world.sh("git worktree add -q ../linked")
    live.settle()
    live.run("git worktree prune")
    assert live.run("git worktree add -q /tmp/own") == ""
    live.settle()
    assert live.run("git worktree remove /tmp/own") == ""
    world.sh("git -C ../linked commit -q --allow-empty -m second")
    assert "held" not in live.end()


def test_git_removes_an_earlier_runs_work_tree_with_its_guarded_files(world):
    make_repository(world, f"mkdir .vscode; echo x | tee {TASKS} .env.test")
    inside(world, "git worktree add -q trees/one")
    inside(world, f"git worktree remove trees/one; rm {TASKS}")
    assert list(held(world)) == [TASKS]
    assert not list((world.project / "trees").iterdir())
    assert world.sh("git status --porcelain").stdout == ""


def test_a_new_work_tree_has_the_projects_policy_on_the_host(world):
    world.policy({"fs": {"hide": ["*.sql"]}}, trust=False)
    make_repository(world)
    assert "held" not in inside(world, "git worktree add -q trees/one").stderr
    assert world.sh("git -C trees/one status -s").stdout == ""
    assert "held" not in inside(world, "git worktree remove trees/one").stderr
    assert not list((world.project / "trees").iterdir())
