"""What the stand-ins for remote services share: routes, a clock and faults to inject.

with FakeGraph() as graph:
    graph.connect(engine)
    graph.pass_time_in_waits(monkeypatch)
    graph.fail("POST .*/sendMail", Refusal(429, headers={"Retry-After": 7}))
"""

import re
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from falaj.steps.web import retrying
from tests.support.http_server import HANG_UP, Host, Reply


@dataclass
class Refusal(Exception):
    """An error, which each service sends in its own form."""

    status: int
    code: object = "error"
    message: str = "It went wrong."
    headers: dict = field(default_factory=dict)


@dataclass
class _Fault:
    pattern: str
    reply: object
    times: int
    skip: int
    after: bool


class FakeService(Host):
    def __init__(self):
        super().__init__(self._answer)
        self.now = 1_780_000_000.0
        self.waits = []
        self.lock = threading.RLock()
        self._endpoints, self._faults, self._others = [], [], ExitStack()

    def __exit__(self, *_):
        self._others.close()
        super().__exit__()

    def beside(self, host):
        return self._others.enter_context(host)

    def pass_time_in_waits(self, monkeypatch):
        """A step's wait before a retry moves this service's clock, and takes no time."""

        async def wait(seconds):
            self.waits.append(seconds)
            self.now += seconds

        monkeypatch.setattr(retrying, "sleep", wait)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    def route(self, method, pattern, answer):
        """`answer` takes the request and the pattern's groups. A later route comes first."""
        self._endpoints.insert(0, (method, re.compile(pattern), answer))

    def fail(self, pattern, reply, times=1, skip=0, after=False):
        """Give `reply` to requests whose "METHOD /path" matches, once `skip` of them have passed.

        With `after`, the request takes effect first. `reply` is a `Refusal`, a `Reply`, `HANG_UP`,
        or a function of the request that gives one of these or None.
        """
        self._faults.append(_Fault(pattern, reply, times, skip, after))

    def sent_to(self, pattern):
        return [one for one in self.requests if re.fullmatch(pattern, f"{one.method} {one.path}")]

    def admit(self, request):
        """Raises a `Refusal` for a request that may not go on."""

    def error_body(self, refusal):
        raise NotImplementedError

    def usual_headers(self):
        return {}

    def _answer(self, request):
        reply = self.respond(request, self.dispatch)
        if reply is HANG_UP:
            return reply
        return replace(reply, headers=self.usual_headers() | reply.headers)

    def respond(self, request, handle):
        with self.lock:
            fault = self._fault_for(request)
            try:
                reply = handle(request) if fault and fault.after else None
                if fault:
                    reply = (
                        fault.reply(request) if callable(fault.reply) else fault.reply
                    ) or reply
                reply = handle(request) if reply is None else reply
            except Refusal as refusal:
                reply = refusal
        if isinstance(reply, Refusal):
            return Reply(self.error_body(reply), reply.status, headers=reply.headers)
        return reply if reply is HANG_UP or isinstance(reply, Reply) else Reply(reply)

    def dispatch(self, request):
        self.admit(request)
        return self.find_answer(request)

    def find_answer(self, request):
        for method, pattern, answer in self._endpoints:
            if method == request.method and (found := pattern.fullmatch(request.path)):
                return answer(request, *(unquote(part or "") for part in found.groups()))
        raise Refusal(404, "notFound", "Not Found")

    def _fault_for(self, request):
        for fault in self._faults:
            if fault.times and re.fullmatch(fault.pattern, f"{request.method} {request.path}"):
                fault.skip -= 1
                if fault.skip < 0:
                    fault.times -= 1
                    return fault
        return None
