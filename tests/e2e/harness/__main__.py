"""Runs a bash script, or an interactive shell, in a world with a few origins. See scripts/world."""

import contextlib
import signal
import subprocess
import sys

from .world import World, as_user


def main() -> int:
    with contextlib.closing(World()) as world:
        for name in "example.com", "*.example.com", "example.org", "*.example.org":
            world.https(name)
            world.http(name)
        world.https("private.example.net", address="private")
        world.https("ipv6.example.net", address="ipv6")
        script = ["-c", *sys.argv[1:]] if sys.argv[1:] else []
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(as_user("bash", *script), cwd=world.project, env=world.env)


sys.exit(main())
