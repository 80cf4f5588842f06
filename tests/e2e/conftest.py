import contextlib
import os
import shutil
import signal
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import conda, engines, npm, vm
from harness.world import SANITIZED, World, leave_real_machine

collect_ignore = [] if conda.is_available() else [
    "test_otlp_receiver.py", "test_recent_git.py", "test_package_managers.py",
    "test_real_agents.py", "test_operations_github.py", "test_package_rules.py", "test_aws.py"]
# Only root can give a world's user subordinate ids. CI must run every test, so there they fail.
if "CI" not in os.environ:
    if not conda.is_available() or os.getuid() != 0:
        collect_ignore += ["test_containers.py", "test_in_container.py"]
    elif not shutil.which("apt-get"):
        collect_ignore += ["test_in_container.py"]


def is_chosen(config: Any, name: str) -> bool:
    file = Path(__file__).resolve().with_name(name)
    chosen = [Path(argument.partition("::")[0]).resolve() for argument in config.args]
    return file in chosen or (name not in collect_ignore and any(map(file.is_relative_to, chosen)))


def pytest_configure(config: Any) -> None:
    # A suite started in the background ignores these, and its commands would inherit that.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    npm.install(npm.APIS)
    if conda.is_available():
        conda.install(conda.GH, False)
        conda.install(conda.OTLP_RECEIVER)
        conda.install(conda.RECENT_GIT)
        conda.install_podman()
        conda.install(conda.AWS_CLI)
        conda.install(conda.S3_SERVER)
        if not SANITIZED and is_chosen(config, "test_in_container.py"):
            engines.install_dockerd()
        for package, dependencies in conda.CURRENT_TOOLS.items():
            conda.install(package, dependencies)
        npm.install(npm.CURRENT_TOOLS)
        npm.install(npm.AGENTS)
    vm.install()
    leave_real_machine()


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    if SANITIZED:
        unfit = [item for item in items if item.get_closest_marker("release_only")]
        config.hook.pytest_deselected(items=unfit)
        items[:] = [item for item in items if item not in unfit]


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """A skipped test proves nothing, so it counts as failed."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"


def pytest_generate_tests(metafunc: Any) -> None:
    if metafunc.definition.get_closest_marker("both_backends"):
        in_vm = pytest.param("vm", marks=pytest.mark.release_only)
        metafunc.parametrize("backend", ["bwrap", in_vm])


@pytest.fixture
def backend() -> str:
    return os.environ.get("DEVBOX_TEST_BACKEND", "bwrap")


@pytest.fixture
def world(backend: str) -> Iterator[World]:
    in_vm = backend == "vm"
    with contextlib.closing(World({vm.KERNEL: vm.install()} if in_vm else {})) as made:
        config = vm.configure(made, memory="1G") if in_vm else None
        yield made
        assert not config or '"emulate"' in config.read_text(), "the test left the VM"
