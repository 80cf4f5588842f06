"""Runs the real devbox binary on a private, disconnected machine. Start at world.py."""

from .origins import HttpOrigin, Origin, Request, Response
from .process import Process, peak_mebibytes, proxy_pid, wait_until
from .world import MEMORY_FACTOR, World

__all__ = ["MEMORY_FACTOR", "HttpOrigin", "Origin", "Process", "Request", "Response", "World",
           "peak_mebibytes", "proxy_pid", "wait_until"]
