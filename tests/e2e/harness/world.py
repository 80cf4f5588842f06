"""A user's machine with devbox installed, and a small internet around it."""

import contextlib
import functools
import ipaddress
import json
import os
import socket
import ssl
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pexpect

from . import linux, machine, network, npm, process, sanitizers
from .dns import NameServer
from .origins import Handler, HttpOrigin, Origin, greet
from .pki import Authority

Argument = str | int | Path
Result = subprocess.CompletedProcess[str]
SomeOrigin = TypeVar("SomeOrigin", bound=Origin)

BINARY = Path(os.environ.get("DEVBOX_BINARY", machine.REPOSITORY / "build/devbox")).resolve()
SANITIZED = sanitizers.is_sanitized(BINARY)
# For a test that bounds memory by the way. One that does little else is marked release_only.
MEMORY_FACTOR = 10 if SANITIZED else 1


@functools.cache
def leave_real_machine() -> tuple[int, int]:
    """Cuts this process off from the network for good. Returns the namespaces between worlds.

    A user other than root must call it before any thread starts.
    """
    npm.install(npm.TEST_TOOLS)
    if not linux.is_administrator():
        linux.become_administrator()
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET)
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    linux.adopt_orphans()
    os.umask(0o022)
    return linux.open_namespace("mnt"), linux.open_namespace("net")


class World:
    """From construction to `close`, the calling thread lives on the user's machine.

    Plain `Path` and `socket` calls therefore act there, /etc included, and new files belong to the
    user. A process holds one world at a time. `shared` maps paths in the world to real ones.
    """

    def __init__(self, shared: Mapping[Path, Path] = {}) -> None:
        assert BINARY.exists(), f"{BINARY} is missing: build it, or set DEVBOX_BINARY"
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(_return_to, leave_real_machine(), Path.cwd())
            linux.unshare(linux.CLONE_NEWNS)
            self.authority = Authority()
            installed = {machine.PROGRAMS / "devbox": BINARY,
                         machine.NODE_MODULES: npm.install(npm.TEST_TOOLS)}
            machine.build({**installed, **shared}, network.GATEWAY, self.authority.certificate)
            self.network = network.Network()
            cleanup.callback(self.network.close)
            with self.network.far_side():
                self.dns = NameServer(network.GATEWAY)
            cleanup.callback(self.dns.close)
            if SANITIZED:
                cleanup.callback(sanitizers.Watch().close)
            linux.create_files_as(machine.UID, machine.GID)
            self._cleanup = cleanup.pop_all()

        self.uid = machine.UID
        self.home = machine.HOME
        self.project = self.home / "project"
        self.project.mkdir(exist_ok=True)
        # What a test that writes the user's config must keep, to stay on its back end.
        self.backend_settings: dict[str, Any] = {}
        self.env = {
            "HOME": str(self.home), "USER": machine.USER, "LOGNAME": machine.USER,
            "PATH": "/usr/local/bin:/usr/bin:/bin", "SHELL": "/bin/bash", "LANG": "C.UTF-8",
            "TERM": "xterm-256color", "XDG_RUNTIME_DIR": str(machine.RUNTIME),
            **(sanitizers.Watch.env if SANITIZED else {}),
        }

    def close(self) -> None:
        process.end_descendants()
        self._cleanup.close()

    def at_close(self, action: Callable[[], object]) -> None:
        self._cleanup.callback(action)

    # Commands. Each runs as the user, in `cwd` or the project, with `env` laid over `self.env`.

    def run(self, *command: Argument, input: str = "", check: bool = False,
            timeout: float = process.TIMEOUT, **where: Any) -> Result:
        """Runs a command to its end, outside any sandbox unless it is devbox."""
        result = subprocess.run(as_user(*command), input=input, capture_output=True, text=True,
                                errors="replace", timeout=timeout, start_new_session=True,
                                **self._where(**where))
        assert not check or result.returncode == 0, (
            f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def sh(self, script: str, check: bool = True, **options: Any) -> Result:
        """Runs a bash script outside any sandbox. Unless `check=False`, it must succeed."""
        return self.run("bash", "-ec", script, check=check, **options)

    def devbox(self, *arguments: Argument, **options: Any) -> Result:
        return self.run("devbox", *arguments, **options)

    def start(self, *command: Argument, **where: Any) -> process.Process:
        pipe = subprocess.PIPE
        return process.Process(subprocess.Popen(
            as_user(*command), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True,
            **self._where(**where)))

    def terminal(self, *command: Argument, **where: Any) -> pexpect.spawn:
        """Starts a command on a pseudo-terminal of 24 rows and 80 columns."""
        program, *arguments = as_user(*command)
        return pexpect.spawn(program, arguments, timeout=process.TIMEOUT, encoding="utf-8",
                             codec_errors="replace", **self._where(**where))

    def processes(self) -> dict[int, list[str]]:
        """The arguments of every process that is running in the world, orphans included."""
        return process.descendants(os.getpid())

    def _where(self, cwd: Path | None = None, env: Mapping[str, str] = {},
               **rest: Any) -> dict[str, Any]:
        return {"cwd": cwd or self.project, "env": {**self.env, **env}, **rest}

    # Files and devbox's own state.

    def write(self, path: str | Path, content: str | bytes, mode: int = 0o644) -> Path:
        """Writes a file and its parents. A relative path starts at the project."""
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)
        return file

    def policy(self, policy: Mapping[str, Any], trust: bool = True) -> None:
        self.write(".devbox.json", json.dumps(policy, indent=2))
        if trust:
            self.devbox("trust", "--yes", check=True)

    def logs(self, *flags: Argument, **options: Any) -> list[dict[str, Any]]:
        output = self.devbox("logs", "--json", *flags, check=True, **options).stdout
        return [json.loads(line) for line in output.splitlines()]

    # Origins. `name` may be a wildcard. `address` is an address or a key of network.RANGES; left
    # out, it is the one that the name already has, or a new public one. An origin at a loopback
    # address, or at one of the machine's own, listens on the user's machine.

    def https(self, name: str, handler: Handler = greet, port: int = 443,
              address: str | None = None, tls: ssl.SSLContext | None = None) -> HttpOrigin:
        context = tls or self.authority.server_context(name)
        return self._listen(name, address, lambda at: HttpOrigin(at, port, handler, context))

    def http(self, name: str, handler: Handler = greet, port: int = 80,
             address: str | None = None) -> HttpOrigin:
        return self._listen(name, address, lambda at: HttpOrigin(at, port, handler))

    def tcp(self, name: str, port: int, serve: Callable[[socket.socket], object],
            address: str | None = None, tls: ssl.SSLContext | None = None) -> Origin:
        """A raw origin. For TLS, pass `tls=world.authority.server_context(name)`."""
        return self._listen(name, address, lambda at: Origin(at, port, serve, tls))

    def address_of(self, name: str, address: str | None = None) -> str:
        """Gives `name` an address as the origins do, for a server that the test starts itself."""
        known = self.dns.addresses(name)
        if address is None:
            address = known[0] if known else "public"
        if address in network.RANGES:
            address = self.network.new_address(address)
        if address not in known:
            self.dns.set(name, *known, address)
        return address

    def serve(self, address: str, port: int, *command: Argument, **where: Any) -> process.Process:
        """Starts a real server, and waits until it accepts connections."""
        with self._side_of(address):
            server = self.start(*command, **where)

        def accepts() -> bool:
            assert server.popen.poll() is None, f"{command} ended:\n{server.stdout}{server.stderr}"
            with contextlib.suppress(OSError), socket.create_connection((address, port)):
                return True
            return False
        process.wait_until(accepts, f"{command[0]} to listen")
        return server

    def _listen(self, name: str, address: str | None,
                make: Callable[[str], SomeOrigin]) -> SomeOrigin:
        address = self.address_of(name, address)
        with self._side_of(address):
            origin = make(address)
        self._cleanup.callback(origin.close)
        return origin

    @contextlib.contextmanager
    def _side_of(self, address: str) -> Iterator[None]:
        own = address in (network.OWN_ADDRESS, network.OWN_PUBLIC_ADDRESS)
        near = own or ipaddress.ip_address(address).is_loopback
        with contextlib.nullcontext() if near else self.network.far_side():
            yield


def as_user(*command: Argument) -> list[str]:
    """The command line that runs `command` as the world's user, without capabilities."""
    identity = [f"--reuid={machine.UID}", f"--regid={machine.GID}", "--clear-groups"]
    return ["/usr/bin/setpriv", *(identity if os.getuid() == 0 else []), "--inh-caps=-all",
            "--ambient-caps=-all", "--pdeathsig=KILL", "--", *map(str, command)]


def _return_to(namespaces: tuple[int, int], directory: Path) -> None:
    linux.create_files_as(os.getuid(), os.getgid())
    # Only a thread that shares its working directory with no other may change mount namespace.
    linux.unshare(linux.CLONE_FS)
    for namespace in namespaces:
        linux.enter_namespace(namespace)
    os.chdir(directory)
