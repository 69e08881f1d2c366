"""Collects what a plugin prints, so that kkvars can mask it and put it in its place."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

current = threading.local()


class Stream:
    """Stands for stdout or stderr. Threads that collect nothing write to the real one."""

    def __init__(self, name: str) -> None:
        self.stream_name = name
        self.real = getattr(sys, name)

    def write(self, text: str) -> int:
        printed = getattr(current, "printed", None)
        if printed is None:
            self.real.write(text)
        else:
            printed[self.stream_name].append(text.encode(errors="replace").decode())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


@contextmanager
def collected() -> Iterator[dict[str, list[str]]]:
    """The pieces of text that this thread writes meanwhile, under `stdout` and `stderr`."""
    printed: dict[str, list[str]] = {"stdout": [], "stderr": []}
    for name in printed:
        if not isinstance(getattr(sys, name), Stream):
            setattr(sys, name, Stream(name))
    current.printed = printed
    try:
        yield printed
    finally:
        current.printed = None
