"""The world's name server: A and AAAA records over UDP, and a list of the names it was asked."""

import contextlib
import fnmatch
import ipaddress
import socket
import struct
import threading
from dataclasses import dataclass, field

_VERSION_OF_TYPE = {1: 4, 28: 6}
_HEADER_SIZE = 12
_NO_SUCH_NAME = 3


@dataclass
class _Entry:
    addresses: list[str] = field(default_factory=list)
    hold: threading.Event | None = None


class NameServer:
    def __init__(self, address: str) -> None:
        self.queries: list[str] = []
        self._entries: dict[str, _Entry] = {}
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((address, 53))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def set(self, name: str, *addresses: str, hold: threading.Event | None = None) -> None:
        """Points `name`, which may hold a `*`, at `addresses`. Answers wait until `hold` is set."""
        self._entries[name] = _Entry(list(addresses), hold)

    def addresses(self, name: str) -> list[str]:
        """What was set for exactly this name."""
        return self._entries.get(name, _Entry()).addresses

    def close(self) -> None:
        for entry in self._entries.values():
            if entry.hold:
                entry.hold.set()
        # On an unconnected socket this reports an error, yet wakes the reader.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)
        self._thread.join()
        self._socket.close()

    def _find(self, name: str) -> _Entry | None:
        patterns = [known for known in list(self._entries) if fnmatch.fnmatchcase(name, known)]
        return self._entries[max(patterns, key=lambda p: (p == name, len(p)))] if patterns else None

    def _serve(self) -> None:
        while True:
            query, peer = self._socket.recvfrom(4096)
            if peer is None:
                return
            threading.Thread(target=self._answer, args=(query, peer), daemon=True).start()

    def _answer(self, query: bytes, peer: tuple[str, int]) -> None:
        labels, at = [], _HEADER_SIZE
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode("latin-1"))
            at += 1 + query[at]
        name = ".".join(labels).lower()
        (kind,) = struct.unpack_from("!H", query, at + 1)
        self.queries.append(name)

        entry = self._find(name)
        if entry and entry.hold:
            entry.hold.wait()
        records = [struct.pack("!HHHIH", 0xC000 | _HEADER_SIZE, kind, 1, 60, len(ip.packed))
                   + ip.packed
                   for ip in map(ipaddress.ip_address, entry.addresses if entry else [])
                   if ip.version == _VERSION_OF_TYPE.get(kind)]
        flags = 0x8180 if entry else 0x8180 | _NO_SUCH_NAME
        header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        with contextlib.suppress(OSError):
            self._socket.sendto(header + query[_HEADER_SIZE:at + 5] + b"".join(records), peer)
