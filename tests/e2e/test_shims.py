"""What hooks, scripts and version managers do is the same after `devbox setup`."""

import os

import pytest

from projects import make_repository

WHERE = "node -p 'process.env.DEVBOX_SANDBOX ?? \"host\"'"
LOAD = ". ~/.nvm/nvm.sh"
LOADERS = {
    "each": "\n".join(f'{name}() {{ unset -f nvm npm node; {LOAD}; {name} "$@"; }}'
                      for name in ("nvm", "npm", "node")),
    "shared": f"start() {{ unset -f nvm npm node; {LOAD}; }}\n" + "\n".join(
        f'{name}() {{ start_nvm=1; start; {name} "$@"; }}' for name in ("nvm", "npm", "node")),
    "by-name": f'function nvm npm node {{ unfunction nvm npm node; {LOAD}; "$0" "$@"; }}',
}


def set_up(world, shell="bash"):
    world.env["SHELL"] = f"/usr/bin/{shell}"
    world.devbox("setup", "--yes", check=True)


def typed(world, line, **options):
    return world.run(world.env["SHELL"], "-ic", line, **options)


def install_nvm(world):
    world.write(world.home / ".nvm/nvm.sh",
                'export PATH=~/.nvm/versions/node/v1/bin:$PATH; nvm() { echo "nvm $1"; }')
    world.write(world.home / ".nvm/versions/node/v1/bin/npm",
                '#!/bin/sh\necho "v1 $1 in ${DEVBOX_SANDBOX-host}"\n', 0o755)


@pytest.mark.parametrize("shell, loader", [("bash", "each"), ("bash", "shared"), ("zsh", "each"),
                                           ("zsh", "shared"), ("zsh", "by-name")])
def test_a_lazy_loader_loads_and_its_tool_stays_sandboxed(world, shell, loader):
    install_nvm(world)
    world.write(world.home / f".{shell}rc", LOADERS[loader] + "\n")
    set_up(world, shell)
    ran = f"v1 install in {world.project}\n"
    assert typed(world, "nvm use 1 && npm install && env npm install").stdout == (
        f"nvm use\n{ran}{ran}")
    assert typed(world, "npm install; npm install; pwd").stdout == f"{ran}{ran}{world.project}\n"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_lazy_loader_that_is_added_later_is_taken_over_too(world, shell):
    install_nvm(world)
    set_up(world, shell)
    with open(world.home / f".{shell}rc", "a") as rc:
        rc.write(LOADERS["each"] + "\n")
    terminal = world.terminal(shell)
    terminal.sendline("npm install; echo done$?")
    terminal.expect("done0")
    assert f"v1 install in {world.project}" in terminal.before


def test_in_fish_the_shims_stay_first_within_a_line(world):
    install_nvm(world)
    set_up(world, "fish")
    line = "functions -e npm; set -p PATH ~/.nvm/versions/node/v1/bin; npm install"
    assert typed(world, line).stdout == f"v1 install in {world.project}\n"


def test_a_version_check_works_anywhere_and_stays_sandboxed(world):
    checks = "npm -v; node --version; python3 -m pip -V; cargo version"
    expected = world.sh(checks).stdout
    world.policy({"network": {"mode": "all"}}, trust=False)
    install_nvm(world)
    set_up(world)
    for directory in "~", "/", ".":
        result = typed(world, f"cd {directory}; {checks}")
        assert result.stdout == expected and "devbox:" not in result.stderr
    elsewhere = typed(world, "cd; PATH=~/.nvm/versions/node/v1/bin:$PATH npm -v").stdout
    assert elsewhere == f"v1 -v in {world.home}/.cache/devbox/empty\n"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_commands_own_variables_arrive_and_secrets_are_named(world, shell):
    world.env["EARLIER"] = "1"
    set_up(world, shell)
    show = """node -p '["MODE", "SHARD", "DB_LOGIN", "EARLIER"].map(n => process.env[n]).join()'"""
    result = typed(world, f"MODE=web:api SHARD=2 DB_LOGIN=hunter2 {show}")
    assert result.stdout == "web:api,2,,\n"
    assert "$DB_LOGIN does not come along" in result.stderr and "hunter2" not in result.stderr
    world.write("/etc/devbox/policy.json", '{"forbid": ["env"]}')
    assert typed(world, f"SHARD=2 {show}").stdout == ",,,\n"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_variables_of_an_earlier_prompt_arrive_too(world, shell):
    world.env |= {"PORT": "3000", "EARLIER": "1"}
    set_up(world, shell)
    session = world.terminal(shell, "-i", env={"TERM": "dumb"})
    for line in "export SHARD=2", "export PORT=3001", "export DB_LOGIN='able ant art'":
        session.sendline(line)
    session.sendline("""node -p '"<" + ["SHARD", "PORT", "DB_LOGIN", "EARLIER"]"""
                     """.map(n => process.env[n]) + ">"'""")
    session.expect_exact("devbox: $DB_LOGIN does not come along")
    session.expect_exact("<2,3001,,>")


def test_what_a_build_goes_by_arrives_or_is_named(world):
    preload = world.write(world.home / "preload.js", "")
    world.env |= {"CFLAGS": "-O2 -I/usr/include", "MAVEN_OPTS": "-DkeyPassword=hunter2 -ea",
                  "NODE_OPTIONS": f"--require {preload}"}
    show = "sh", "-c", 'echo "$CFLAGS|$MAVEN_OPTS|$NODE_OPTIONS"'
    result = world.devbox("run", *show)
    assert result.stdout == "-O2 -I/usr/include||\n" and "hunter2" not in result.stderr
    assert "--env MAVEN_OPTS" in result.stderr and "--ro ~/preload.js" in result.stderr
    assert world.devbox("run", "--ro", preload, *show).stdout.endswith(f"||--require {preload}\n")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_pip_as_a_module_is_sandboxed_and_python_is_not(world, shell):
    set_up(world, shell)
    result = typed(world, "python3 -m pip config set a.b c; python3 -c 'open(\"../made\", \"w\")'")
    assert "Writing to" in result.stdout and not (world.home / ".config/pip").exists()
    assert (world.home / "made").exists()


def test_the_users_own_node_scripts_run_as_before_and_say_so(world):
    make_repository(world)
    script = "#!/usr/bin/env node\nconsole.log(process.env.DEVBOX_SANDBOX ?? 'host')\n"
    for path in "bin/mine", "hooks/pre-commit", "project/bin/ours", "lib/node_modules/a/cli":
        world.write(world.home / path, script, 0o755)
    (world.home / "bin/installed").symlink_to("../lib/node_modules/a/cli")
    world.sh("git config --global core.hooksPath ~/hooks")
    world.env["PATH"] += f":{world.home}/bin:{world.project}/bin"
    set_up(world)

    result = typed(world, "mine; git commit -qm a --allow-empty 2>&1; ours; installed")

    assert [line for line in result.stdout.splitlines() if "devbox:" not in line] == [
        "host", "host", str(world.project), str(world.project)]
    assert "~/bin/mine is your own script, and runs outside" in result.stderr
    assert "~/hooks/pre-commit is your own script" in result.stdout


@pytest.mark.parametrize("chooser", ["path", "manager"])
def test_a_project_does_not_choose_the_node_that_runs_outside(world, chooser):
    make_repository(world)
    world.write(world.home / "bin/mine", "#!/usr/bin/env node\nconsole.log('mine')\n", 0o755)
    world.write("bin/node", "#!/bin/sh\necho the project\n", 0o755)
    node = world.sh("command -v node").stdout.strip()
    world.write(world.home / "manager/node",
                f'#!/bin/sh\n[ ! -x bin/node ] || exec bin/node\nexec {node} "$@"\n', 0o755)
    first = world.project / "bin" if chooser == "path" else world.home / "manager"
    world.env["PATH"] = f"{first}:{world.home}/bin:{world.env['PATH']}"
    set_up(world)
    result = typed(world, "mine")
    assert result.stdout == "mine\n" and "runs outside" in result.stderr


def test_a_script_for_an_interpreter_that_obeys_the_project_stays_sandboxed(world):
    world.write(world.home / "bin/mine", "#!/usr/bin/env bun\n", 0o755)
    world.write(world.home / "bin/bun", '#!/bin/sh\necho "${DEVBOX_SANDBOX-host}"\n', 0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    set_up(world)
    assert typed(world, "mine").stdout == f"{world.project}\n"


def test_a_program_of_the_system_is_not_the_users_own_script(world):
    script = "#!/usr/bin/env node\nconsole.log(process.env.DEVBOX_SANDBOX ?? 'host')\n"
    os.chown(world.write(world.home / "bin/linter", script, 0o755), 0, 0)
    world.env["PATH"] += f":{world.home}/bin"
    set_up(world)
    assert typed(world, "linter").stdout == f"{world.project}\n"


def test_an_index_out_of_sight_stops_a_shim(world):
    make_repository(world)
    set_up(world)
    result = typed(world, f"GIT_INDEX_FILE=/tmp/index {WHERE}")
    assert result.returncode == 125 and "outside the project" in result.stderr
