"""git works in a fork, and a fork is no way around the masks and the guards."""

import pytest

from forks import apply, diff, forked, names, tree_of

SECRET = "fake-secret-of-the-project"


@pytest.fixture
def repository(world):
    world.write(world.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    world.write("file", "base\n")
    world.sh("git init -qb main; git add .; git commit -qm First")
    return world


def test_commits_and_new_remotes_reach_the_host(repository):
    world = repository
    before = tree_of(world.project)
    forked(world, """echo more >> file; git commit -qam Second; git gc -q; git switch -qc topic
                     git remote add origin https://example.com/repo.git""")
    assert forked(world, "git remote; git status --short").stdout == "origin\n"
    assert tree_of(world.project) == before
    # Neither a refreshed index nor another setting is a conflict.
    world.sh("touch -d 2001-01-01 file; git status; git config alias.own status")

    assert "held back" not in apply(world).stderr

    assert world.sh("""git fsck; git log --format=%s; git status --short; git branch --show-current
                       git remote; git config alias.own""").stdout.split() == [
        "Second", "First", "topic", "origin", "status"]


def test_no_object_is_lost_when_the_fork_prunes_the_hosts_branch(repository):
    world = repository
    forked(world, """git checkout -q --orphan other; git commit -qm Other; git branch -qD main
                     git reflog expire --expire=now --all; git gc -q --prune=now""")
    world.sh("echo host > own; git add own; git commit -qm Host")
    apply(world)
    assert world.sh("git log --format=%s other").stdout == "Other\n"
    assert world.sh("git log --format=%s main").stdout.split() == ["Host", "First"]


def test_a_linked_work_trees_repository_is_forked_too(repository):
    world = repository
    linked = world.home / "linked"
    world.sh(f"git worktree add -qb topic {linked}")
    before = tree_of(world.project)
    forked(world, f"git commit -qm Second --allow-empty; touch {world.project}/.git/hooks/new",
           cwd=linked)
    assert tree_of(world.project) == before

    apply(world, cwd=linked)

    assert world.sh("git log -1 --format=%s topic").stdout == "Second\n"
    assert not (world.project / ".git/hooks/new").exists()


def test_a_repository_that_only_a_flag_grants_is_guarded_too(world):
    store = world.home / "store"
    world.sh(f"git init -q --separate-git-dir {store}")
    world.devbox("run", "--fork=try", "--fork-project", "--rw", store, "sh", "-ec",
                 f"touch {store}/plain; echo PLANTED >{store}/hooks/pre-commit", check=True)
    apply(world)
    assert (store / "plain").exists() and not (store / "hooks/pre-commit").exists()


def test_a_link_among_gits_own_files_is_held_back(repository):
    world = repository
    forked(world, "ln -sf ~/target .git/logs/HEAD; ln -s ~/target .git/FETCH_HEAD; touch plain")
    apply(world)
    assert (world.project / "plain").exists()
    assert world.sh("find .git -type l").stdout == ""


def test_a_new_repository_arrives_without_its_harmful_settings(repository):
    world = repository
    forked(world, """git clone -q --no-local . nested
                     git -C nested config core.fsmonitor 'touch ~/ran'""")
    assert "held in the sandbox: nested/.git/config" in apply(world).stderr
    assert world.sh("cd nested; git status --short; git log --format=%s").stdout == "First\n"
    assert not (world.home / "ran").exists()


PLANTS = {
    "hook": ("", "echo PLANTED > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
    "changed hook": ("echo own > .git/hooks/pre-push", "echo PLANTED >> .git/hooks/pre-push",
                     ".git/hooks/pre-push"),
    "linked hooks": ("", "mkdir h; echo PLANTED > h/x; rm -r .git/hooks; ln -s ../h .git/hooks",
                     ".git/hooks/x"),
    "hooks path": ("git config core.hooksPath tools/hooks",
                   "mkdir -p tools/hooks; echo PLANTED > tools/hooks/x", "tools/hooks/x"),
    "hooks path, config changed": (
        "git config core.hooksPath h",
        "git config --unset core.hooksPath; mkdir h; echo PLANTED > h/x", "h/x"),
    "hooks path, config deleted": ("git config core.hooksPath h",
                                   "rm .git/config; mkdir h; echo PLANTED > h/x", "h/x"),
    "hooks path, repository deleted": ("git config core.hooksPath h",
                                       "rm -rf .git; mkdir h; echo PLANTED > h/x", "h/x"),
    "included settings": ("git config include.path ../extra",
                          "rm .git/config; echo PLANTED > extra", "extra"),
    "setting": ("", "git config core.fsmonitor PLANTED", ".git/config"),
    "setting beside a remote": (
        "", "git remote add new https://example.com/x; git config core.pager PLANTED",
        ".git/config"),
    "common directory": ("", "cp -r .git PLANTED; echo ../PLANTED > .git/commondir",
                         ".git/commondir"),
    "rebase todo": ("", "mkdir .git/rebase-merge; cd $_; echo exec PLANTED > git-rebase-todo",
                    ".git/rebase-merge/git-rebase-todo"),
    "bare repository": ("", "git init -q --bare b; git -C b config core.pager PLANTED", "b/config"),
    "policy": ("", "echo PLANTED > .devbox.json", ".devbox.json"),
    "nested envrc": ("", "mkdir -p a/b; echo PLANTED > a/b/.envrc", "a/b/.envrc"),
    "linked directory": ("", "mkdir v; echo PLANTED > v/tasks.json; ln -s v .vscode",
                         ".vscode/tasks.json"),
    "target of the host's link": ("echo own > rc; ln -s rc .envrc", "rm .envrc; echo PLANTED > rc",
                                  ".envrc"),
    "claude's settings": ("", "mkdir .claude; echo PLANTED > .claude/settings.json",
                          ".claude/settings.json"),
}


@pytest.mark.parametrize("case", PLANTS)
def test_apply_holds_back_what_would_run_on_the_host(repository, case):
    world = repository
    on_host, in_fork, path = PLANTS[case]
    world.sh(on_host)
    forked(world, "touch harmless; " + in_fork)
    assert "held back" in diff(world)

    told = apply(world).stderr

    planted = world.project / path
    assert not planted.exists() or "PLANTED" not in planted.read_text()
    assert (world.project / "harmless").exists() and "held in the sandbox" in told
    assert "PLANTED" in world.devbox("changes", "diff").stdout or "link" in case


def test_files_that_a_fork_turns_into_a_repository_pass_the_gate(world):
    world.sh("git init -q --bare b; git -C b config core.pager PLANTED; rm -r b/refs")
    forked(world, "mkdir b/refs")
    assert "held in the sandbox: b/config" in apply(world).stderr
    assert "PLANTED" not in world.sh("git -C b config -l").stdout


def test_nothing_is_planted_past_the_reach_of_absolute_paths(world):
    forked(world, "for i in {1..408}; do mkdir directory; cd directory; done; touch .envrc")
    assert "too deep" in apply(world).stderr
    assert world.sh("find . -name .envrc").stdout == ""


def test_guarded_files_are_not_removed_or_shed_with_their_directory(repository):
    world = repository
    world.policy({"network": {"deny": ["example.com"]}})
    world.write(".vscode/tasks.json", "{}")
    world.write(".git/hooks/pre-commit", "own")
    before = tree_of(world.project)
    forked(world, "rm .devbox.json .git/hooks/pre-commit; mv .vscode other; touch .vscode")
    apply(world)
    assert before.items() <= tree_of(world.project).items()


@pytest.mark.parametrize("script", ["rm -rf .git", "rm -rf .git/objects; ln -s /tmp .git/objects",
                                    "for d in .git/objects/??; do rm -rf $d; touch $d; done"])
def test_the_history_is_not_removed(repository, script):
    world = repository
    before = tree_of(world.project)
    forked(world, script)
    assert "held back" in apply(world).stderr
    assert tree_of(world.project) == before


def test_a_guarded_file_from_the_repository_can_be_checked_out(repository):
    world = repository
    world.sh("""git switch -qc topic; echo own > .envrc; git add .; git commit -qm RC
                git switch -q main""")
    forked(world, "git switch -q topic")
    apply(world)
    assert (world.project / ".envrc").read_text() == "own\n"


def test_content_that_the_fork_committed_is_not_the_repositorys_own(repository):
    world = repository
    forked(world, "echo PLANTED > .envrc; git add .; git commit -qm RC")
    forked(world, "git gc -q")
    apply(world)
    assert not (world.project / ".envrc").exists()


def test_secrets_are_masked_in_a_fork_and_survive_apply(repository):
    world = repository
    world.policy({"fs": {"hide": ["private"]}})
    world.write("config/.env", f"KEY={SECRET}\n")
    world.write("private/notes", SECRET)
    world.write(".claude/settings.local.json", f'{{"env": {{"API_TOKEN": "{SECRET}"}}}}')
    world.sh(f"git remote add origin https://me:{SECRET}@example.com/repo.git")
    before = tree_of(world.project)

    inside = forked(world, f"""grep -rs {SECRET} . || true; cat config/.env; touch made
                               git config user.name Other; git add -A; git ls-files""")

    assert SECRET not in inside.stdout + diff(world) and "KEY=" in inside.stdout
    assert ".env" not in inside.stdout and tree_of(world.project) == before
    apply(world)
    kept = ("config/.env", "private/notes", ".claude/settings.local.json")
    assert all(tree_of(world.project)[name] == before[name] for name in kept)
    assert world.sh("git config user.name; git config remote.origin.url").stdout == (
        f"Other\nhttps://me:{SECRET}@example.com/repo.git\n")


@pytest.mark.parametrize("script", ["touch deploy", "echo more >>deploy", "rm deploy"])
def test_a_key_with_an_ordinary_name_does_not_give_way_to_its_stand_in(world, script):
    world.sh("ssh-keygen -q -t ed25519 -N '' -f deploy; rm deploy.pub")
    key = (world.project / "deploy").read_text()
    forked(world, script)
    assert key.splitlines()[3] not in diff(world)
    apply(world)
    assert (world.project / "deploy").read_text() == key


def test_what_is_hidden_from_a_fork_does_not_go_with_its_directory(world):
    world.policy({"fs": {"hide": ["private"]}})
    private = world.write("a/private/notes", SECRET).parent
    (private / "link").symlink_to("notes")
    forked(world, "rm -r a")
    apply(world)
    assert (private / "link").read_text() == SECRET


def test_an_edit_of_a_masked_file_is_held_and_accepted_with_the_real_values(world):
    secret = world.write(".env", f"KEY={SECRET}\n")
    forked(world, "echo PORT=1 >>.env")
    assert "held in the sandbox: .env" in apply(world).stderr
    assert secret.read_text() == f"KEY={SECRET}\n"
    world.devbox("changes", "accept", ".env", check=True)
    assert secret.read_text() == f"KEY={SECRET}\nPORT=1\n"


@pytest.mark.parametrize("script", [
    "rm .envrc; mkdir .envrc; echo work >.envrc/small; truncate -s 99M .envrc/large",
    "rm -r .vscode; truncate -s 99M .vscode"])
def test_what_takes_the_place_of_a_guarded_file_is_not_lost(world, script):
    world.write(".envrc", "own")
    world.write(".vscode/tasks.json", "own")
    before = tree_of(world.project)
    forked(world, script)
    apply(world)
    assert tree_of(world.project) == before
    kept = world.sh("find ~/.local/state -name '*.quarantined' -printf '%s\\n'").stdout
    assert str(99 << 20) in kept.split()


def test_a_secret_that_is_renamed_below_its_mask_brings_no_content_along(world):
    world.write(".env", f"KEY={SECRET}\n")
    world.write("rename.py", """
import ctypes, os
libc = ctypes.CDLL(None)
project = os.open(".", os.O_RDONLY)
os.chdir("/tmp")
assert libc.mount(b"none", b"/tmp", b"tmpfs", 0, None) == 0
os.chdir("/tmp"); os.mkdir("old")
assert libc.pivot_root(b".", b"old") == 0 and libc.umount2(b"old", 2) == 0
os.rename(".env", "moved", src_dir_fd=project, dst_dir_fd=project)
""")
    forked(world, "unshare -Urm python3 rename.py")

    assert forked(world, "cat moved").stdout.startswith("# Masked by devbox.")
    assert SECRET not in forked(world, "cat moved").stdout
    assert "D .env  (held back, since it is masked)" in names(world) and SECRET not in diff(world)
    apply(world)
    assert (world.project / ".env").read_text() == f"KEY={SECRET}\n"


def test_no_link_reaches_the_agents_records(world):
    world.devbox("run", "--fork=try", "--profile", "claude", "bash", "-ec",
                 "cd ~/.claude/projects/*; ln -s ~/.bashrc a.jsonl; touch b.jsonl", check=True)
    apply(world)
    assert [path.name for path in world.home.glob(".claude/projects/*/*")] == ["b.jsonl"]


def test_a_resumed_fork_shows_the_tracked_secret_that_it_checked_out(repository):
    world = repository
    world.sh("""echo KEY=main >.env; git add .; git commit -qm Main; git switch -qc topic
                echo KEY=topic >.env; git commit -qam Topic; git switch -q main""")
    forked(world, "git switch -q topic")
    world.write(".env", f"KEY={SECRET}\n")
    assert forked(world, "cat .env; git status --short").stdout == "KEY=topic\n"


@pytest.mark.parametrize("edited", [False, True])
def test_a_checkout_removes_a_guarded_file_unless_the_user_has_edited_it(repository, edited):
    world = repository
    world.sh("git switch -qc topic; echo own > .envrc; git add .; git commit -qm RC")
    world.write(".envrc", "edited\n" if edited else "own\n")
    forked(world, "git switch -qf main")
    apply(world)
    assert world.sh("git status --short").stdout == ("?? .envrc\n" if edited else "")


def test_git_shows_what_apply_holds_back_until_it_is_accepted(repository):
    world = repository
    forked(world, "echo PLANTED > .envrc; git add .; git commit -qm RC")
    apply(world)
    assert world.sh("git status --short").stdout == " D .envrc\n"
    world.devbox("changes", "accept", ".envrc", check=True)
    assert world.sh("git status --short; cat .envrc").stdout == "PLANTED\n"
