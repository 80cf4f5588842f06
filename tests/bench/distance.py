"""`distance.py ADDRESS TARGET [MBIT]`: relays port 443 as if the target were 20 ms of round trip
away, on a line of so many Mbit/s in each direction.

It delays bytes and the handshake, but does not imitate congestion windows or loss.
"""

import asyncio
import contextlib
import sys
import time

ONE_WAY = 0.010


class Line:
    """One direction, which all connections share."""

    def __init__(self) -> None:
        self._byte_time = 8 / 1e6 / float(sys.argv[3]) if sys.argv[3:] else 0
        self._free = 0.0

    def arrival(self, size: int) -> float:
        self._free = max(self._free, time.monotonic()) + size * self._byte_time
        return self._free + ONE_WAY


UP, DOWN = Line(), Line()


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, line: Line) -> None:
    in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=256)

    async def take() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 20):
                await in_flight.put((line.arrival(len(data)), data))
        await in_flight.put((time.monotonic() + ONE_WAY, b""))

    taking = asyncio.create_task(take())
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while True:
            due, data = await in_flight.get()
            await asyncio.sleep(due - time.monotonic())
            if not data:
                break
            writer.write(data)
            await writer.drain()
    taking.cancel()


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    await asyncio.sleep(2 * ONE_WAY)
    far_reader, far_writer = await asyncio.open_connection(sys.argv[2], 443, limit=1 << 20)
    await asyncio.gather(carry(reader, far_writer, UP), carry(far_reader, writer, DOWN))


async def main() -> None:
    server = await asyncio.start_server(relay, sys.argv[1], 443, backlog=1024)
    await server.serve_forever()


asyncio.run(main())
