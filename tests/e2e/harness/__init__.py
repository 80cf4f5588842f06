"""Runs the real devbox binary on a private, disconnected machine. Start at world.py."""

from .origins import HttpOrigin, Origin, Request, Response
from .process import Process, wait_until
from .world import World

__all__ = ["HttpOrigin", "Origin", "Process", "Request", "Response", "World", "wait_until"]
