"""Two network namespaces and the wire between them: the user's machine, and all the rest.

Neither has a link to anything else, so no packet can leave the pair.
"""

import contextlib
import ipaddress
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import linux

OWN_ADDRESS = "10.200.0.2"
OWN_PUBLIC_ADDRESS = "203.0.113.254"
GATEWAY = "10.200.0.1"

# Every address of these ranges answers on the far side.
RANGES = {
    "public": "198.51.100.0/24",
    "public2": "203.0.113.0/25",
    "private": "10.20.0.0/16",
    "ipv6": "2001:db8:1::/64",
    "private6": "fd20:1::/64",
}


def _ip(commands: list[str], pass_fds: tuple[int, ...] = ()) -> None:
    subprocess.run(["/bin/ip", "-batch", "-"], input="\n".join(commands), text=True, check=True,
                   pass_fds=pass_fds)


def _set(settings: dict[str, int]) -> None:
    for name, value in settings.items():
        Path("/proc/sys/net", name).write_text(str(value))


def _new_namespace() -> int:
    linux.unshare(linux.CLONE_NEWNET)
    # Duplicate address detection would leave IPv6 unusable for the first second.
    _set({"ipv6/conf/default/accept_dad": 0})
    return linux.open_namespace("net")


class Network:
    """Leaves the calling thread on the user's side."""

    def __init__(self) -> None:
        self._unused = {kind: ipaddress.ip_network(cidr).hosts() for kind, cidr in RANGES.items()}
        self._far = _new_namespace()
        # Forwarding makes the gateway answer "unreachable" where it would otherwise stay silent.
        _set({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1, "ipv6/ip_nonlocal_bind": 1,
              "ipv4/ip_unprivileged_port_start": 0})
        self._near = _new_namespace()
        _ip([f"link add eth0 type veth peer name lan netns /proc/self/fd/{self._far}",
             "link set lo up",
             "link set eth0 up",
             f"address add {OWN_ADDRESS}/24 dev eth0",
             f"address add {OWN_PUBLIC_ADDRESS}/32 dev lo",
             "address add 2001:db8:ffff::2/64 dev eth0 nodad",
             f"route add default via {GATEWAY}",
             "route add default via 2001:db8:ffff::1"], pass_fds=(self._far,))
        with self.far_side():
            _ip(["link set lo up",
                 "link set lan up",
                 f"address add {GATEWAY}/24 dev lan",
                 "address add 2001:db8:ffff::1/64 dev lan nodad",
                 *(f"route add local {cidr} dev lo" for cidr in RANGES.values())])

    def new_address(self, kind: str = "public") -> str:
        return str(next(self._unused[kind]))

    @contextlib.contextmanager
    def far_side(self) -> Iterator[None]:
        """Sockets and processes made within the block belong to the origins' network."""
        previous = linux.open_namespace("net")
        linux.enter_namespace(self._far)
        try:
            yield
        finally:
            linux.enter_namespace(previous)
            os.close(previous)

    def close(self) -> None:
        os.close(self._far)
        os.close(self._near)
