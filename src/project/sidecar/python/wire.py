"""Conversations with kkvars.

Each request is served on a thread of its own, so that it can wait for an answer while others go on.
Only one thread runs at a time: the one that wrote last reads the next line, and hands it over.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from importlib import import_module
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

from . import controller, values

Message = list[Any]

incoming: BinaryIO
outgoing: BinaryIO
# The threads that wait for an answer, by the number of their conversation.
waiting: dict[int, SimpleQueue[Message]] = {}
idle: list[SimpleQueue[Message]] = []
current = threading.local()


class Refusal(Exception):
    """An error of kkvars's. If the plugin lets it through, it goes back unchanged."""

    def __init__(self, held: values.Held) -> None:
        super().__init__(held.message)
        self.held = held


def ask(call: str, /, **arguments: object) -> Any:
    """Calls back to kkvars, within the request that is being served."""
    send(["call", call, arguments])
    waiting[current.number] = current.inbox
    message = read()
    if message[1] == current.number:
        del waiting[current.number]
    else:
        hand_over(message)
        message = current.inbox.get()
    if message[0] == "refusal":
        raise Refusal(values.held_behind(message[2]))
    return message[2]


def send(message: Message) -> None:
    line = values.encode(message)
    flush_prints()
    outgoing.write(line + b"\n")
    outgoing.flush()


def flush_prints() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream and not stream.closed:
            stream.flush()


def read() -> Message:
    line = incoming.readline()
    if not line:
        leave()
    message: Message = values.decode(line)
    return message


def leave() -> NoReturn:
    try:
        atexit._run_exitfuncs()
        flush_prints()
    finally:
        os._exit(0)


def hand_over(message: Message) -> None:
    if message[0] != "request":
        waiting.pop(message[1]).put(message)
    elif idle:
        idle.pop().put(message)
    else:
        threading.Thread(target=work, args=[message], daemon=True).start()


def work(message: Message) -> NoReturn:
    current.inbox = SimpleQueue()
    try:
        while True:
            respond(*message[1:])
            message = read()
            if message[0] != "request":
                idle.append(current.inbox)
                hand_over(message)
                message = current.inbox.get()
    except BaseException as error:  # noqa: BLE001
        # With this thread gone, nobody would read the next line.
        print(describe(error), file=sys.stderr)
        os._exit(1)


def respond(number: int, kind: str, request: dict[str, Any], folders: list[str]) -> None:
    current.number = number
    module, function = kind.split(".")
    try:
        controller.add_folders(folders)
        send(["result", getattr(import_module(f"{__package__}.{module}"), function)(request)])
    except BaseException as error:  # noqa: BLE001
        cause = failure_behind(error)
        send(["failure", describe(error)] if cause is None else ["refusal", cause])


def failure_behind(error: BaseException | None) -> object:
    """The undefined value or the error of kkvars's that `error` stands for, however it was wrapped."""
    while error is not None:
        if isinstance(error, Refusal):
            return error.held
        failure = values.failure_of(error)
        if failure is not None:
            return failure
        error = error.__cause__
    return None


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it exits with {error.code!r}"
    text = str(error).encode(errors="replace").decode()
    is_plain = isinstance(error, values.Unfit) or type(error).__module__.startswith("ansible.")
    return text if is_plain and text else f"{type(error).__name__}: {text}"


def serve(requests: BinaryIO, replies: BinaryIO) -> NoReturn:
    global incoming, outgoing
    incoming, outgoing = requests, replies
    work(read())
