import asyncio
import threading

from tests.support.steps import PATIENCE


class Gate:
    """Holds a step in mid-attempt until the test lets it go."""

    def __init__(self):
        self.entered, self.opened, self.left = (threading.Event() for _ in range(3))
        self.calls = 0

    async def hold(self):
        self.calls += 1
        self.entered.set()
        try:
            while not self.opened.is_set():
                await asyncio.sleep(0.002)
        finally:
            self.left.set()
        return "through"

    def wait_for_entry(self):
        assert self.entered.wait(PATIENCE)

    def open(self):
        self.opened.set()
