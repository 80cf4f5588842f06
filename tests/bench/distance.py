"""`distance.py ADDRESS TARGET`: relays port 443 as if the target were 20 ms of round trip away.

It delays bytes and the handshake, but does not imitate congestion windows or loss.
"""

import asyncio
import contextlib
import sys
import time

ONE_WAY = 0.010


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=256)

    async def take() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 20):
                await in_flight.put((time.monotonic() + ONE_WAY, data))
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
    await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))


async def main() -> None:
    server = await asyncio.start_server(relay, sys.argv[1], 443, backlog=1024)
    await server.serve_forever()


asyncio.run(main())
