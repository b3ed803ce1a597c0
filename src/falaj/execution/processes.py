"""Warm child processes, and the messages between them and the worker."""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from typing import Any

from msgspec import msgpack

MAX_PROCESSES = 64
PATIENCE = 0.05
"""How long a step waits for a busy process before another is started."""
IDLE_SECONDS = 60.0


def python_command(module: str, *arguments: object) -> list[str]:
    """With -P, a user's `json.py` in the current folder cannot hide the real one."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def _framed(message: Any) -> bytes:
    data = msgpack.encode(message)
    return len(data).to_bytes(8) + data


class ProcessDiedError(Exception):
    """A child process ended without an answer."""


class Child:
    """The worker's end of one process."""

    def __init__(self, module: str) -> None:
        self._socket, theirs = socket.socketpair()
        their_lifeline, self._lifeline = os.pipe()
        self.idle_timer: asyncio.TimerHandle | None = None
        self._writer: asyncio.StreamWriter | None = None
        with theirs:
            # Its own session keeps Ctrl-C from it, and lets one signal end all that it started.
            self._process = subprocess.Popen(
                python_command(module, theirs.fileno(), their_lifeline),
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=(theirs.fileno(), their_lifeline),
                start_new_session=True,
            )
        os.close(their_lifeline)

    async def connect(self) -> None:
        self._reader, self._writer = await asyncio.open_unix_connection(sock=self._socket)
        await self.receive()

    def send(self, message: Any) -> None:
        assert self._writer is not None
        self._writer.write(_framed(message))

    async def receive(self) -> Any:
        try:
            size = int.from_bytes(await self._reader.readexactly(8))
            return msgpack.decode(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self._process.wait, 1)
            raise ProcessDiedError(self._how_it_ended()) from None

    def _how_it_ended(self) -> str:
        code = self._process.returncode or 0
        if code >= 0:
            return f"exited with status {code}"
        cause = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
        return f"was killed by {signal.Signals(-code).name}{cause}"

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self, with_strays: bool) -> None:
        if with_strays:
            import psutil

            with suppress(psutil.Error):  # Those that have left its process group.
                for descendant in psutil.Process(self._process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        descendant.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        (self._writer or self._socket).close()
        os.close(self._lifeline)
        threading.Thread(target=self._process.wait, daemon=True).start()


class Processes:
    """Quick steps share a few processes; steps that block each get their own."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._all: set[Child] = set()
        self._idle: list[Child] = []
        self._waiting: deque[asyncio.Future[Child]] = deque()
        self._starting: set[asyncio.Task[None]] = set()
        self._next_look: asyncio.TimerHandle | None = None
        self._cores = os.cpu_count() or 1

    async def acquire(self) -> Child:
        while self._idle:
            child = self._idle.pop()
            if child.idle_timer:
                child.idle_timer.cancel()
            if child.is_alive:
                return child
            self.discard(child)
        turn: asyncio.Future[Child] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._grow(up_to=self._cores)
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self.release(turn.result())
            raise

    def _grow(self, up_to: int) -> None:
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft()
        while len(self._starting) < min(len(self._waiting), self._cores) and len(self._all) < up_to:
            try:
                child = Child(self._module)
            except OSError as error:
                self._refuse_one(error)
                break
            self._all.add(child)
            self._starting.add(asyncio.create_task(self._start(child)))
        if self._waiting and self._next_look is None:
            self._next_look = asyncio.get_running_loop().call_later(PATIENCE, self._look_again)

    def _look_again(self) -> None:
        self._next_look = None
        self._grow(up_to=MAX_PROCESSES)

    async def _start(self, child: Child) -> None:
        try:
            await child.connect()
        except ProcessDiedError as error:
            self.discard(child)
            self._refuse_one(RuntimeError(f"A process for the step could not start: it {error}."))
        else:
            self.release(child)
        finally:
            self._starting.discard(asyncio.current_task())

    def _refuse_one(self, error: Exception) -> None:
        if turn := self._next_turn():
            turn.set_exception(error)

    def _next_turn(self) -> asyncio.Future[Child] | None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                return turn
        return None

    def release(self, child: Child) -> None:
        loop = asyncio.get_running_loop()
        if child not in self._all:
            return
        if turn := self._next_turn():
            turn.set_result(child)
            if self._next_look:  # The queue is moving, so it needs no more processes yet.
                self._next_look.cancel()
                self._next_look = loop.call_later(PATIENCE, self._look_again)
        else:
            self._idle.append(child)
            child.idle_timer = loop.call_later(IDLE_SECONDS, self.discard, child)

    def discard(self, child: Child) -> None:
        if child in self._all:
            self._all.remove(child)
            child.kill(with_strays=child not in self._idle and child.is_alive)
        if child in self._idle:
            self._idle.remove(child)

    def close(self) -> None:
        for pending in (*self._starting, self._next_look, *(c.idle_timer for c in self._idle)):
            if pending:
                pending.cancel()
        for child in list(self._all):
            self.discard(child)


class Parent:
    """A child process's end."""

    def __init__(self) -> None:
        channel, lifeline = map(int, sys.argv[1:])
        for descriptor in (channel, lifeline):
            os.set_inheritable(descriptor, False)
        # When the worker dies its end closes, and the kernel signals this whole process group.
        # On Linux that signal ends a process by default, even one that holds the GIL.
        if sys.platform != "linux":
            signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        self._socket = socket.socket(fileno=channel)
        self._incoming = self._socket.makefile("rb")
        self._sending, self._asking = threading.Lock(), threading.Lock()

    def send(self, message: Any) -> None:
        with self._sending:
            try:
                self._socket.sendall(_framed(message))
            except ConnectionError:
                os._exit(0)

    def receive(self) -> Any:
        header = self._incoming.read(8)
        if not header:
            os._exit(0)
        return msgpack.decode(self._incoming.read(int.from_bytes(header)))

    def ask(self, message: Any) -> Any:
        with self._asking:
            self.send(message)
            return self.receive()
