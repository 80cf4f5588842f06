"""devbox as it is installed: from its .deb, and built from a git URL."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.machine import REPOSITORY
from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi
from harness.world import BINARY, World

PREFIX = Path("/usr/local/installed")
pytestmark = pytest.mark.release_only


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", directory)
    [deb] = directory.glob("devbox_*.deb")
    return deb


def dpkg(root, *arguments):
    """dpkg itself, with the package's scripts, on a root that holds nothing else."""
    for directory in "info", "updates":
        (root / "var/lib/dpkg" / directory).mkdir(parents=True, exist_ok=True)
    run("dpkg", f"--root={root}", "--force-depends,not-root,script-chrootless,bad-path",
        "--log=/dev/null", *arguments)


@pytest.fixture
def installed(package, tmp_path):
    dpkg(tmp_path / "root", "--install", package)
    with contextlib.closing(World({PREFIX: tmp_path / "root/usr"})) as world:
        world.env["PATH"] = f"{PREFIX}/bin:{world.env['PATH']}"
        yield world


def do_the_main_job(world):
    api = MessagesApi("curl -sS https://example.org")
    world.https("api.anthropic.com", api)
    result = world.run(PREFIX / "bin/devbox", "run", "--proxy", "claude", "-p", "go",
                       "--allowedTools", "Bash", env={"ANTHROPIC_API_KEY": FAKE_KEY}, check=True)
    assert FINAL_TEXT in result.stdout
    assert "devbox allow example.org" in api.results[0]
    assert {"api.anthropic.com", "example.org"} <= {record["host"] for record in world.logs()}


def test_the_package_does_the_main_job(installed):
    do_the_main_job(installed)


def test_the_package_depends_on_what_it_runs_and_links(package):
    depends = run("dpkg-deb", "--field", package, "Depends")
    for name in "bubblewrap", "passt", "libssl3", "libnftables1", "libseccomp2", "libzstd1":
        assert name in depends
    assert "Inst devbox" in run("apt-get", "--simulate", "--reinstall", "install", package)


@pytest.mark.parametrize("abi", ["3.0", "4.0"])
def test_the_apparmor_profile_goes_only_where_it_can_load(package, tmp_path, abi):
    profiles = tmp_path / "etc/apparmor.d"
    (profiles / "abi").mkdir(parents=True)
    (profiles / "abi" / abi).touch()
    dpkg(tmp_path, "--install", package)
    assert (profiles / "devbox").exists() == (abi == "4.0")
    dpkg(tmp_path, "--remove", "devbox")
    assert not (profiles / "devbox").exists()


def test_every_command_has_an_example_in_its_help_and_the_manual(installed):
    source = PREFIX / "share/man/man1/devbox.1.gz"
    page = installed.sh(f"zcat {source} | groff -man -ww -Tascii -P-cbou")
    assert page.stderr == ""

    def commands_below(*path):
        text = installed.devbox(*path, "--help", check=True).stdout
        assert re.search(r"Examples:\n  .*devbox", text), path
        listed = text.lower().partition("subcommands:\n")[2].partition("\n\n")[0]
        for name in re.findall(r"(?m)^  (\S+)", listed):
            yield " ".join([*path, name])
            yield from commands_below(*path, name)

    commands = list(commands_below())
    assert {"run", "setup", "policy check"} <= set(commands)
    assert all(f"devbox {command}\n" in page.stdout for command in commands)


@pytest.mark.parametrize("shell, prepare", [
    ("bash", f". {PREFIX}/share/bash-completion/completions/devbox"),
    ("zsh", f"fpath=({PREFIX}/share/zsh/site-functions $fpath); autoload compinit; compinit -u"),
    ("fish", f"source {PREFIX}/share/fish/vendor_completions.d/devbox.fish")])
def test_a_shell_completes_commands_flags_and_values(installed, shell, prepare):
    installed.write(installed.home / ".zshrc", "")
    terminal = installed.terminal(shell)
    terminal.sendline(prepare + "; echo rea''dy")
    terminal.expect("ready")
    terminal.sendline("devbox poli\tsh\t--netw\tloo\t")
    terminal.expect(r"network.mode +loopback")


def test_a_build_from_a_git_url_does_the_main_job(tmp_path):
    source, cache = tmp_path / "source", (BINARY.parent / "CMakeCache.txt").read_text()
    run("git", "-c", "safe.directory=*", "clone", "-q", REPOSITORY.as_uri(), source)
    # With the tested build's place and flags, ccache already has every object.
    build = source / BINARY.parent.relative_to(REPOSITORY)
    flags = re.findall(r"(?m)^(?:CMAKE_BUILD_TYPE|CMAKE_CXX_FLAGS|DEVBOX_WERROR):.*", cache)
    env = {**os.environ, "CCACHE_BASEDIR": str(source), "CCACHE_IGNOREOPTIONS": "-Werror"}
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", *(f"-D{f}" for f in flags), env=env)
    run("cmake", "--build", build, "--parallel", "2", env=env)
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    run("rm", "-rf", source)
    with contextlib.closing(World({PREFIX: tmp_path / "prefix"})) as world:
        do_the_main_job(world)
