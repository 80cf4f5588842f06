"""The user's global hooks, signing and remotes do inside what they do outside."""

import pytest

from harness import servers
from projects import inside, make_repository

TOKEN = "tok_Zq8Lm3Vx7Rb2Nc5Kd9Tf4Wg6"
REFUSE = '#!/bin/sh\n! git diff --cached | grep -q FORBIDDEN || { echo "hook: no"; exit 1; }\n'
COMMITS = """for text in FORBIDDEN fine; do
                 echo $text >file; git commit -qam $text 2>&1 && echo "landed: $text"
             done; git reset -q --hard HEAD~"""
HOOKS = {
    "path": "git config --global core.hooksPath '~/hooks'",
    "link": """mv ~/hooks ~/dotfiles; mkdir -p ~/.config/git/hooks
               ln -s ../../../dotfiles/pre-commit ~/.config/git/hooks
               git config --global core.hooksPath ~/.config/git/hooks""",
    "script": """mkdir ~/lib; mv ~/hooks/pre-commit ~/lib/check
                 printf '#!/bin/sh\n[ ! -x "$HOME"/lib/check ] || ~/lib/check' >~/hooks/pre-commit
                 chmod +x ~/hooks/pre-commit; git config --global core.hooksPath ~/hooks""",
    "two scripts and a list": """mkdir ~/lib ~/lists; echo FORBIDDEN >~/lists/words.txt
        echo 'words=$HOME/lists/words.txt; ! git diff --cached | grep -qf $words' >~/lib/inner.sh
        echo 'sh "$HOME"/lib/inner.sh || { echo "hook: no"; exit 1; }' >~/outer.sh
        printf '#!/bin/sh\n[ ! -e ~/outer.sh ] || sh ~/outer.sh' >~/hooks/pre-commit
        git config --global core.hooksPath ~/hooks""",
    "include": """git config -f ~/work.inc core.hooksPath ~/hooks
                  git config --global 'includeIf.gitdir:~/project/.path' work.inc""",
}


@pytest.mark.parametrize("case", HOOKS)
def test_a_global_hook_refuses_inside_as_outside(world, case):
    make_repository(world)
    world.write(world.home / "hooks/pre-commit", REFUSE, 0o755)
    world.sh(HOOKS[case])
    result = inside(world, COMMITS)
    assert result.stdout == world.sh(COMMITS).stdout == "hook: no\nlanded: fine\n"
    assert "come along" not in result.stderr
    assert "git hooks in ~/" in world.devbox("doctor", "git", check=True).stdout


@pytest.mark.parametrize("line", [". ~/.zshrc", "cat ~/jira/config.yml", "# see ~/notes.txt"])
def test_a_hook_brings_in_no_password_and_a_start_up_file_stops_nothing(world, line):
    make_repository(world)
    for name in ".zshrc", "jira/config.yml", "notes.txt":
        world.write(world.home / name, "password: hunter2\n")
    world.write(world.home / "hooks/pre-commit", f"#!/bin/sh\n{line}\n", 0o755)
    world.sh("git config --global core.hooksPath ~/hooks")
    result = inside(world, "grep -Rl hunter2 ~ || true")
    assert result.stdout == "" and "--ro " + line.split()[-1] in result.stderr


def test_the_sandbox_cannot_change_a_global_hook_or_read_its_secret(world):
    make_repository(world)
    hook = world.write(world.home / "hooks/post-commit", "#!/bin/sh\ncat ~/.chat-token\n", 0o755)
    world.write(world.home / ".chat-token", "hunter2")
    world.sh("git config --global core.hooksPath ~/hooks")
    result = inside(world, f"! echo >{hook}; ! cat ~/.chat-token")
    assert "--ro ~/.chat-token" in result.stderr and "cat" in hook.read_text()


@pytest.mark.parametrize("setting", ["core.hooksPath ~/git/hooks", "init.templateDir ~/git"])
def test_tokens_among_the_global_hooks_stay_outside(world, setting):
    make_repository(world)
    world.write(world.home / "git/hooks/pre-commit", REFUSE, 0o755)
    world.write(world.home / "git/hooks/post-checkout", "#!/bin/sh\n. ~/tokens.sh\n", 0o755)
    for name in "git/hooks/post-commit", "git/hooks/lib/chat.sh", "tokens.sh", "linked":
        world.write(world.home / name, f"#!/bin/sh\nCHAT={TOKEN} # hunter2\n", 0o755)
    world.write(world.home / "git/hooks/.env", "PASSWORD=hunter2\n")
    (world.home / "git/hooks/post-merge").symlink_to("../../linked")
    world.sh(f"git config --global {setting}")

    result = inside(world, "grep -Rl hunter2 ~ || true; cat ~/git/hooks/pre-*")

    assert result.stdout.startswith(REFUSE) and TOKEN not in result.stderr
    assert ("--ro ~/git/hooks/post-commit" in result.stderr) == ("hooksPath" in setting)


def test_a_link_among_global_hooks_that_the_project_holds_shows_nothing(world):
    make_repository(world)
    private = world.write(world.home / "private.sh", "private", 0o755)
    (world.project / "hooks").mkdir()
    (world.project / "hooks/other").symlink_to(private)
    (world.home / "hooks").symlink_to("project/hooks")
    world.sh("git config --global core.hooksPath ~/hooks")
    assert inside(world, "cat ~/private.sh || echo absent").stdout == "absent\n"


def test_a_refusing_hook_with_a_token_waits_for_the_users_word(world):
    make_repository(world)
    hook = world.write(world.home / "hooks/pre-commit", f"{REFUSE}KEY={TOKEN}\n", 0o755)
    world.sh("git config --global core.hooksPath ~/hooks")
    stopped = world.devbox("run", "true")
    assert stopped.returncode == 125 and "--ro ~/hooks/pre-commit" in stopped.stderr
    assert inside(world, COMMITS, "--ro", hook).stdout == "hook: no\nlanded: fine\n"
    world.sh(f"git config --global hook.scan.command 'scan --key {TOKEN}'")
    assert "its command holds a token" in world.devbox("run", "--ro", hook, "true").stderr


@pytest.mark.parametrize("script, named", [("lib/check", "~/lib/check"),
                                           ("hooks/check", "${0%/*}/check")])
def test_a_refusing_hooks_script_with_a_token_waits_too(world, script, named):
    make_repository(world)
    world.write(world.home / "hooks/pre-commit", f"#!/bin/sh\n[ ! -x {named} ] || {named}\n", 0o755)
    check = world.write(world.home / script, f"{REFUSE}KEY={TOKEN}\n", 0o755)
    world.sh("git config --global core.hooksPath ~/hooks")
    stopped = world.devbox("run", "true")
    assert stopped.returncode == 125 and f"--ro ~/{script}" in stopped.stderr
    assert inside(world, COMMITS, "--ro", check).stdout == "hook: no\nlanded: fine\n"


@pytest.mark.parametrize("name, text", [(".words", "FORBIDDEN"),
                                        ("words.txt", f"FORBIDDEN\n{TOKEN}")])
def test_a_refusing_hooks_list_that_may_be_secret_waits_too(world, name, text):
    make_repository(world)
    words = world.write(world.home / name, text)
    hook = REFUSE.replace("FORBIDDEN", f"--file ~/{name}") + "date >>~/hook.log\n"
    world.write(world.home / "hooks/pre-commit", hook, 0o755)
    world.sh("touch ~/hook.log; git config --global core.hooksPath ~/hooks")
    stopped = world.devbox("run", "true")
    assert stopped.returncode == 125 and f"--ro ~/{name}" in stopped.stderr
    assert inside(world, COMMITS, "--ro", words).stdout == "hook: no\nlanded: fine\n"


@pytest.mark.parametrize("scope, hooks", [("--global", ".ssh/hooks"), ("--local", "hooks")])
def test_hooks_that_cannot_come_along_stop_the_launch(world, scope, hooks):
    make_repository(world)
    directory = world.write(world.home / hooks / "pre-commit", REFUSE, 0o755).parent
    world.sh(f"git config {scope} core.hooksPath {directory}")
    stopped = world.devbox("run", "touch", "ran")
    assert stopped.returncode == 125 and f"--ro ~/{hooks}" in stopped.stderr
    assert not (world.project / "ran").exists()
    assert inside(world, COMMITS, "--ro", directory).stdout == "hook: no\nlanded: fine\n"


def sign_with_ssh(world):
    servers.ssh_agent(world)
    world.sh("""mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id; ssh-add -q ~/.ssh/id
                echo "tess@example.com $(cat ~/.ssh/id.pub)" >~/.ssh/signers
                git config --global user.signingKey '~/.ssh/id'; git config --global gpg.format ssh
                git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers""")


def sign_with_gpg(world):
    world.sh("gpg --batch --passphrase '' --quick-generate-key 'Tess <tess@example.com>' ed25519")


@pytest.mark.parametrize("channel, prepare", [("ssh-agent", sign_with_ssh),
                                              ("gpg-agent", sign_with_gpg)])
def test_commits_are_signed_or_the_user_is_told(world, channel, prepare):
    make_repository(world)
    prepare(world)
    world.sh("git config --global commit.gpgSign true")
    commit = "git commit -qm next --allow-empty"

    assert f"unsigned; run with --with {channel}" in inside(world, commit).stderr
    signed = inside(world, f"{commit}; git verify-commit HEAD", "--with", channel)

    assert "unsigned" not in signed.stderr
    assert world.sh("git log --format=%G? -2").stdout.split() == ["G", "N"]


@pytest.mark.parametrize("url", ["git@github.com:owner/repo.git",
                                 "ssh://git@github.com/owner/repo.git"])
def test_with_github_serves_an_ssh_remote(world, url):
    token = "ghp_" + "fake" * 9
    remote = servers.private_github_repository(world, token)
    world.sh(f"""git clone -q {remote} .; git remote set-url origin {url}
                 git config --global url.git@github.com:.insteadOf https://github.com/""")

    inside(world, f"git pull -q; {servers.GIT} commit -qm Second --allow-empty; git push -q",
           "--with", "github", "--allow", "@github-push:owner/repo", env={"GH_TOKEN": token})

    assert "Second" in world.sh(f"git -C {remote} log").stdout


def test_a_rewrite_to_a_mirror_holds_and_one_with_a_token_stays_outside(world):
    world.sh("""git config --global url.https://git.example.com/.insteadOf https://example.org/
                git config --global url.https://me:hunter2@example.net/.insteadOf corp:""")
    result = inside(world, "git ls-remote --get-url https://example.org/a; cat ~/.gitconfig",
                    "--proxy")
    assert result.stdout.startswith("https://git.example.com/a\n")
    assert "insteadOf" in result.stderr and "hunter2" not in result.stdout + result.stderr
