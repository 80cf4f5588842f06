"""Shims, `devbox shell`, `devbox auto`, and devbox inside a sandbox."""

import json

import pytest

from harness import wait_until
from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi

SHELLS = ["bash", "zsh", "fish"]
WHERE = "node -p 'process.env.DEVBOX_SANDBOX ?? \"host\"'"


def snapshot(directory):
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in directory.rglob("*")}


def typed(world, shell, line, **options):
    env = {"SHELL": f"/usr/bin/{shell}"}
    return world.run(shell, "-i", "-c", line, env=env, **options)


@pytest.mark.parametrize("shell", SHELLS)
def test_after_setup_a_plain_tool_starts_sandboxed(world, shell):
    world.devbox("setup", "--yes", env={"SHELL": f"/usr/bin/{shell}"}, check=True)
    lines = f"{WHERE}; env {WHERE}; devbox run {WHERE}; devbox outside {WHERE}"
    assert typed(world, shell, lines).stdout.split() == [str(world.project)] * 3 + ["host"]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_shims_stay_ahead_of_a_version_manager(world, shell):
    version = world.home / ".nvm/versions/node/v1/bin"
    world.write(version / "node", '#!/bin/sh\necho "v1 in ${DEVBOX_SANDBOX-host}"\n', 0o755)
    world.devbox("setup", "--yes", env={"SHELL": f"/usr/bin/{shell}"}, check=True)
    terminal = world.terminal(shell)
    for line in f"PATH={version}:$PATH && node", "env node":
        terminal.sendline(line + "; echo done$?")
        terminal.expect("done0")
        assert f"v1 in {world.project}" in terminal.before


def test_setup_asks_is_idempotent_and_undoes_exactly(world):
    world.write(world.home / "dotfiles/bashrc", "alias l=ls\r\n# no line break at the end", 0o640)
    (world.home / ".bashrc").symlink_to("dotfiles/bashrc")
    world.write(world.home / ".zshrc", "")
    world.write(world.home / ".config/fish/config.fish", "set a 1\n")
    before = snapshot(world.home)

    unasked = world.devbox("setup")
    assert unasked.returncode == 2 and "~/.bashrc" in unasked.stdout and "claude" in unasked.stdout
    assert snapshot(world.home) == before

    world.devbox("setup", "--yes", check=True)
    installed = snapshot(world.home)
    assert "Nothing to change" in world.devbox("setup", check=True).stdout
    assert snapshot(world.home) == installed

    world.devbox("setup", "--undo", "--yes", check=True)
    assert snapshot(world.home) == before


def test_undo_keeps_the_users_later_edits(world):
    world.devbox("setup", "--yes", check=True)
    world.sh("echo later >>~/.bashrc; devbox setup --undo --yes")
    assert (world.home / ".bashrc").read_text() == "later\n"


def test_setup_loses_no_text_and_no_link(world):
    rc = world.write(world.home / ".bashrc", "first")
    (world.home / "dotfile").hardlink_to(rc)
    (world.home / ".bash_profile").symlink_to(".bashrc")
    terminal = world.terminal("devbox", "setup")
    terminal.expect("Go ahead")
    world.sh("printf '\\nmeanwhile' >>~/.bashrc")
    terminal.sendline("y")
    terminal.expect("Done")
    assert "Nothing to change" in world.devbox("setup", check=True).stdout
    world.sh("echo glued >>~/.bashrc; devbox setup --undo --yes")
    assert rc.read_text() == "first\nmeanwhile\n#glued\n"
    assert rc.samefile(world.home / "dotfile")


@pytest.mark.parametrize("shell, flags, files", [
    ("bash", "-lic", {".profile": "# Unlike ~/.bashrc, this is for logins.\n"}),
    ("bash", "-ic", {".bashrc": "alias node='/usr/bin/node --no-warnings'\n"}),
    ("zsh", "-ic", {".zshrc": "alias node='\"/usr/bin/node\"'\n"}),
    ("bash", "-ic", {".bashrc": "alias node='A=1  B=2 /usr/bin/node'\n"}),
    ("zsh", "-ic", {".zshrc": "alias node='env A=1 /usr/bin/node --no-warnings'\n"}),
    ("zsh", "-ic", {".zshenv": "echo >&2 hello; ZDOTDIR=~/zsh\n", "zsh/.zshrc": ""})])
def test_start_up_files_do_not_lead_around_the_shims(world, shell, flags, files):
    for name, text in files.items():
        world.write(world.home / name, text)
    env = {"SHELL": f"/usr/bin/{shell}"}
    world.devbox("setup", "--yes", env=env, check=True)
    assert world.run(shell, flags, WHERE, env=env).stdout == f"{world.project}\n"


def test_setup_is_not_done_while_a_line_is_left_to_add(world):
    world.write(world.home / ".bashrc", "", 0o444)
    result = world.devbox("setup", "--yes")
    assert result.returncode == 1 and "~/.bashrc is read-only" in result.stderr
    assert "left to you" in result.stdout and "Done" not in result.stdout


def test_a_skipped_tool_loses_its_shim(world):
    world.sh("devbox setup --yes; devbox setup --yes --skip node")
    assert typed(world, "bash", WHERE).stdout == "host\n"


def test_a_shim_survives_a_move_of_devbox_and_never_runs_the_tool_bare(world):
    world.sh("mkdir ~/old; cp $(which devbox) ~/old; ~/old/devbox setup --yes; rm -r ~/old")
    assert typed(world, "bash", WHERE).stdout == f"{world.project}\n"
    lost = typed(world, "bash", f"PATH=/usr/bin; {WHERE}")
    assert (lost.returncode, lost.stdout) == (125, "")


@pytest.mark.parametrize("shell", SHELLS)
def test_a_devbox_that_is_not_on_path_becomes_a_command(world, shell):
    env = {"PATH": "/usr/bin:/bin", "SHELL": f"/usr/bin/{shell}"}
    world.run("/usr/local/bin/devbox", "setup", "--yes", env=env, check=True)
    assert world.run(shell, "-i", "-c", f"devbox outside {WHERE}", env=env).stdout == "host\n"


@pytest.mark.parametrize("directory", ["~", "/", "/etc"])
def test_outside_any_project_a_shim_says_what_to_do(world, directory):
    world.devbox("setup", "--yes", check=True)
    result = typed(world, "bash", f"cd {directory}; {WHERE}")
    assert result.returncode == 125
    assert "cannot be the project" in result.stderr and "devbox outside node" in result.stderr


@pytest.mark.parametrize("shell, rc, text", [
    ("bash", ".bashrc", "export API_TOKEN='hunter2'\nalias hi='echo hel''lo'\nPS1='mine> '\n"),
    ("zsh", ".zshrc", "export API_TOKEN=hunter2\nalias hi='echo hel''lo'\nPS1='mine> '\n"),
    ("fish", ".config/fish/config.fish", "set -gx API_TOKEN hunter2\nalias hi='echo hel''lo'\n"
                                         "function fish_prompt; echo 'mine> '; end\n")])
def test_the_shell_is_the_users_own_marked_and_without_secrets(world, shell, rc, text):
    world.write(world.home / rc, text)
    terminal = world.terminal("devbox", "shell", env={"SHELL": f"/usr/bin/{shell}"})
    terminal.expect_exact("(devbox) mine> ")
    terminal.sendline(f"hi; env; cat ~/{rc}; chmod u+w ~/{rc}; exit 7")
    output = terminal.read()
    assert "hello" in output and "Read-only file system" in output and "hunter2" not in output
    assert terminal.wait() == 7
    assert (world.home / rc).read_text() == text


def test_the_hosts_proxy_variable_neither_shows_nor_cuts_off_the_shell(world):
    world.https("example.com")
    world.write(world.home / ".bashrc", "export https_proxy=http://me:hunter2@proxy.test:3128\n")
    result = world.devbox("shell", "--allow", "example.com", "--", "-ic",
                          "cat ~/.bashrc; curl -sS https://example.com", check=True)
    assert "hello from example.com" in result.stdout and "hunter2" not in result.stdout


@pytest.mark.parametrize("exported", [False, True])
def test_the_shell_finds_a_zshrc_that_zshenv_has_moved(world, exported):
    moved = world.home / ".config/zsh"
    world.write(moved / ".zshenv", "export ZDOTDIR=~/.config/zsh\necho from zshenv\n")
    world.write(moved / ".zshrc", "echo from zshrc\n")
    (world.home / ".zshenv").symlink_to(moved / ".zshenv")
    env = {"SHELL": "/usr/bin/zsh", **({"ZDOTDIR": str(moved)} if exported else {})}
    result = world.devbox("shell", "--", "-ic", "true", env=env, check=True)
    assert result.stdout == "from zshenv\nfrom zshrc\n"


def test_auto_in_tmux_sandboxes_a_projects_panes_and_claude_works_there(world):
    world.https("api.anthropic.com", MessagesApi())
    world.devbox("init", "--yes", check=True)
    world.write(world.home / ".tmux.conf",
                "set -g default-command 'exec devbox auto $SHELL'\n"
                "bind C new-window -c '#{pane_current_path}' '$SHELL'\n")

    def shows(text):
        wait_until(lambda: text in world.run("tmux", "capture-pane", "-pJ").stdout, text)

    terminal = world.terminal("tmux", env={"ANTHROPIC_API_KEY": FAKE_KEY})
    shows("(devbox) ")
    terminal.send("claude -p go\r")
    shows(FINAL_TEXT)

    terminal.send("\x02C")
    wait_until(lambda: "1: " in world.run("tmux", "list-windows").stdout, "a second window")
    terminal.send("echo escaped:${DEVBOX_SANDBOX-host}\r")
    shows("escaped:host")

    world.run("tmux", "new-window", "-c", world.home, check=True)
    terminal.send("echo elsewhere:${DEVBOX_SANDBOX-host}\r")
    shows("elsewhere:host")

    world.write(".devbox.json", "{broken")
    world.run("tmux", "new-window", "-c", world.project, check=True)
    shows("press Enter")


def test_a_sandbox_cannot_turn_auto_off_by_checking_out_another_commit(world):
    def where():
        return world.devbox("auto", "sh", "-c", "echo ${DEVBOX_SANDBOX-host}", check=True)

    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a"
    world.sh(f"git init -q; {commit}; devbox init --yes; git add .; {commit}")
    world.devbox("auto", "git", "checkout", "-q", "HEAD~", check=True)
    assert where().stdout == f"{world.project}\n"
    (world.project / ".devbox.json").unlink()
    after = where()
    assert after.stdout == f"{world.project}\n" and "trust --revoke" in after.stderr
    world.devbox("trust", "--revoke", check=True)
    assert where().stdout == "host\n"


def test_a_project_adds_wrappers_and_settings(world):
    world.write("bin/hello", '#!/bin/sh\necho "$GREETING"\n', 0o755)
    world.policy({"env": {"path": ["bin"], "set": {"GREETING": "hi"}}})
    assert world.devbox("auto", "hello", check=True).stdout == "hi\n"


def test_inside_run_just_runs_and_grants_nothing(world):
    origin = world.https("example.com")

    def nested(*words):
        return world.devbox("run", "--proxy", "devbox", *words)

    plain = nested("run", "--proxy", "--env", "A=b", "sh", "-c", "echo $A; exit 3")
    assert (plain.returncode, plain.stdout, plain.stderr) == (3, "b\n", "")
    assert nested("run", "no-such-command").returncode == 127
    wider = nested("run", "--allow", "example.com", "curl", "-fs", "https://example.com")
    assert wider.returncode == 22 and "ignoring --allow" in wider.stderr
    origin.assert_untouched()
    assert "lacks the grants of the claude profile" in nested("run", "claude", "--version").stderr
    assert "on the host" in nested("trust", "--yes").stderr

    for flags in ["--network=deny"], ["--read-only"], ["--deny", "example.org"], ["--ro", "."]:
        refused = nested("run", *flags, "touch", "ran")
        assert refused.returncode == 125 and "cannot be added" in refused.stderr
    assert not (world.project / "ran").exists()
    world.devbox("run", "--read-only", "devbox", "run", "--read-only", "true", check=True)


def test_a_variable_does_not_make_devbox_believe_that_it_is_inside(world):
    canary = world.write(world.home / "canary", "host")
    result = world.devbox("run", "cat", canary, env={"DEVBOX_SANDBOX": str(world.project)})
    assert result.returncode == 1


def test_init_writes_a_trusted_policy_from_lockfiles_and_remotes(world):
    for name in "web/pnpm-lock.yaml", "Cargo.lock", "go.sum":
        world.write(name, "")
    world.sh("git init -q; git remote add origin https://me:hunter2@git.test/team/app.git;"
             "git remote add hub git@github.com:me/app.git")
    assert world.devbox("init").returncode == 2
    assert not (world.project / ".devbox.json").exists()
    world.devbox("init", "--yes", check=True)

    written = (world.project / ".devbox.json").read_text()
    assert "hunter2" not in written and '// "@go"' in written
    shown = world.devbox("policy", "show", "--json", check=True).stdout.splitlines()
    values = {row["value"] for row in map(json.loads, shown)}
    assert {"@npm", "@crates", "@github", "claude", "pnpm", "cargo"} <= values
    assert not {"@go", "go", "tcp://github.com:22"} & values
    for service, status in ("upload", 0), ("receive", 1):
        url = f"https://git.test/team/app.git/git-{service}-pack"
        assert world.devbox("policy", "check", "POST", url).returncode == status

    assert world.devbox("init", "--yes").returncode == 2
    assert (world.project / ".devbox.json").read_text() == written


def test_clean_removes_caches_and_the_rest_only_by_name(world):
    def inside(script):
        return world.devbox("run", "sh", "-ec", script).returncode == 0

    inside(f"mkdir -p ~/.cache/a; head -c 3000000 /dev/zero >~/.cache/a/b; chmod 500 ~/.cache/a;"
           f"echo x >~/.note; ln -s {world.project} ~/.npm; mkdir _cacache; touch _cacache/kept")
    assert "Would free 2.9 MiB" in world.devbox("clean", "--dry-run", check=True).stdout

    live = world.start("devbox", "run", "sh", "-c", "echo up; read x; test -e ~/.cache/a/b")
    live.wait_for("up")
    assert "in use" in world.devbox("clean", "homes", check=True).stdout
    live.popen.stdin.close()
    assert live.popen.wait() == 0

    world.devbox("clean", check=True)
    assert inside("test ! -e ~/.cache/a; test -e ~/.note; test -e _cacache/kept")
    world.devbox("clean", "homes", check=True)
    assert inside("test ! -e ~/.note")


def test_clean_finds_the_projects_that_are_gone(world):
    world.sh("devbox run true; mkdir ~/old; cd ~/old; devbox run touch ~/.note; rmdir ~/old")
    everything = ["clean", "--gone", "logs", "homes", "forks", "quarantine"]
    unasked = world.devbox(*everything)
    assert unasked.returncode == 2 and "~/old (gone)" in unasked.stdout
    world.devbox(*everything, "--yes", check=True)
    assert len(list(world.home.glob(".local/state/devbox/projects/*"))) == 1


def test_cleaning_a_replaced_repository_leaves_the_new_one_its_home(world):
    world.sh("git init -q; devbox run true; rm -rf .git; git init -q; devbox run touch ~/.note")
    world.devbox("clean", "--gone", "--yes", "logs", "homes", "forks", "quarantine", check=True)
    world.devbox("run", "test", "-e", world.home / ".note", check=True)
