"""Imports what modules share once, and then forks for each module. No module's code runs in this process.

It is a resident, as `transport/resident.rs` describes them. Its arguments are the command that started Python. A request
is a line of JSON with the arguments of `start.py`, and then the module's input. An answer is a line with the module's
status and the length of its output, then that output, and then its errors.

It ends without taking a request if a new Python could differ from it. A host's Python may be as old as 3.6.
"""

import gc
import glob
import importlib
import importlib.machinery
import json
import os
import select
import shutil
import signal
import site
import sys
import time
from typing import BinaryIO

import kkvars_start

# The packages that are slow to import, and that find out nothing about the host while they are.
ALWAYS_IMPORTED = "ansible.module_utils.basic"
IMPORTED_ON_DEMAND = ("ansible.module_utils.facts", "ansible.module_utils.urls")

# What a process reads as it starts. The linker's cache changes with any shared library.
SYSTEM_FILES = (
    "/etc/crypto-policies/config",
    "/etc/ld.so.cache",
    "/etc/ld.so.preload",
    "/etc/localtime",
    "/etc/ssl/openssl.cnf",
    "/usr/lib/locale",
    "/usr/lib/locale/locale-archive",
)

REQUESTS, ANSWERS = 5, 6
SHELL = os.getppid()
# Seconds: between looks for the end of the session, and for a finished module's children to stop writing.
IDLE_CHECK = 2
LATE_OUTPUT = 1


def stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


class Sources:
    """The files and folders that this process was made from."""

    def __init__(self, command: "list[str]") -> None:
        self.command = command[1:] if os.path.basename(command[0]) == "env" else command
        # The first entry is the code's folder, which changes with each new module.
        folders = sys.path[1:] + site.getsitepackages() + [site.getusersitepackages()]
        paths = [sys.executable, *SYSTEM_FILES, *folders]
        for folder in folders:
            paths += glob.glob(glob.escape(folder) + "/*.pth")
        self.stamps = {path: stamp(path) for path in paths}

    def load(self, name: str) -> None:
        if name in sys.modules:
            return
        importlib.invalidate_caches()
        importlib.import_module(name)
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if path and path not in self.stamps:
                self.stamps[path] = stamp(path)
        # A fork then copies fewer pages, since the collector leaves these objects alone.
        if hasattr(gc, "freeze"):
            gc.freeze()

    def are_current(self) -> bool:
        # What a wrapper or a flag does can't be watched.
        if len(self.command) != 1 or shutil.which(self.command[0]) != sys.executable:
            return False
        return all(stamp(path) == known for path, known in self.stamps.items())


def names_in(module: str) -> "tuple[str, ...]":
    """The names at a module's top level, among them what it imports. A fault is left for its own run to report."""
    path = os.path.join(sys.path[0], *module.split(".")) + ".py"
    try:
        code = importlib.machinery.SourceFileLoader(module, path).get_code(module)
    except Exception:  # noqa: BLE001
        return ()
    return code.co_names if code else ()


def wait_for(readable: "list[int]", writable: "list[int]") -> None:
    """Ends this process if the session ends first."""
    while not any(select.select(readable, writable, [], IDLE_CHECK)):
        if os.getppid() != SHELL or os.fstat(REQUESTS).st_nlink == 0:
            sys.exit()


def send(data: bytes) -> None:
    unsent = memoryview(data)
    while unsent:
        wait_for([], [ANSWERS])
        unsent = unsent[os.write(ANSWERS, unsent) :]


def next_request(requests: BinaryIO, sources: Sources) -> "bytes | None":
    """None if this process is to end."""
    wait_for([REQUESTS], [])
    length = requests.readline().strip()
    if not length or not sources.are_current():
        return None
    return requests.read(int(length))


def become_module(stdin: int, stdout: int, stderr: int, others: "list[int]") -> None:
    """Makes a fork what a new process would be."""
    for number, pipe in enumerate([stdin, stdout, stderr]):
        os.dup2(pipe, number)
    for descriptor in [stdin, stdout, stderr, REQUESTS, ANSWERS, *others]:
        os.close(descriptor)
    # The old streams took their files for /dev/null, in which one can seek.
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        old = getattr(sys, name)
        mode, buffering = ("r", "w", "w")[number], 1 if name == "stderr" else -1
        new = open(number, mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, "__" + name + "__", new)
    # A shell has its background commands ignore these.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    importlib.invalidate_caches()
    if "random" in sys.modules:
        sys.modules["random"].seed()


def attend(child: int, data: bytes, stdin: int, stdout: int, stderr: int) -> bytes:
    """Feeds a module and collects what it writes. Returns the answer."""
    written: dict[int, bytearray] = {stdout: bytearray(), stderr: bytearray()}
    readable, writable, unsent = [stdout, stderr], [stdin], memoryview(data)
    os.set_blocking(stdin, False)
    ended, status, give_up = 0, 0, float("inf")
    while (readable or writable) and time.monotonic() < give_up:
        can_read, can_write, _ = select.select(readable, writable, [], LATE_OUTPUT / 10)
        if can_write:
            try:
                unsent = unsent[os.write(stdin, unsent) :]
            except BrokenPipeError:
                unsent = unsent[:0]
            if not unsent:
                os.close(writable.pop())
        for pipe in can_read:
            chunk = os.read(pipe, 1 << 16)
            written[pipe] += chunk
            if not chunk:
                readable.remove(pipe)
        if not ended:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                give_up = time.monotonic() + LATE_OUTPUT
    for pipe in [stdout, stderr, *writable]:
        os.close(pipe)
    if not ended:
        _, status = os.waitpid(child, 0)
    status = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return b"%d %d\n%s%s" % (status, len(written[stdout]), written[stdout], written[stderr])


def fork_for(request: bytes, sources: Sources) -> "list[str] | None":
    """In the fork, returns the arguments for `start.py`. Here, it returns None once the module has ended."""
    header, _, data = request.partition(b"\n")
    arguments: list[str] = json.loads(header.decode())
    sources.load(ALWAYS_IMPORTED)
    for name in names_in(arguments[0]):
        if name.startswith(IMPORTED_ON_DEMAND):
            sources.load(".".join(name.split(".")[:3]))

    send(b"taken\n")
    (its_input, stdin), (stdout, its_output), (stderr, its_errors) = os.pipe(), os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        become_module(its_input, its_output, its_errors, [stdin, stdout, stderr])
        return arguments
    for pipe in [its_input, its_output, its_errors]:
        os.close(pipe)
    answer = attend(child, data, stdin, stdout, stderr)
    send(b"%d\n%s" % (len(answer), answer))
    return None


def serve() -> "list[str] | None":
    """Returns in each fork, as `fork_for` does."""
    sources = Sources(sys.argv[1:])
    os.set_blocking(ANSWERS, False)
    with open(REQUESTS, "rb", closefd=False) as requests:
        while True:
            request = next_request(requests, sources)
            if request is None:
                return None
            arguments = fork_for(request, sources)
            if arguments:
                return arguments


def main() -> None:
    arguments = serve()
    if arguments:
        sys.argv[1:] = arguments
        kkvars_start.main()


if __name__ == "__main__":
    main()
