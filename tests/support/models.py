"""A model service on this machine. It speaks as OpenAI, Azure OpenAI and Anthropic do, and refuses
what they document that they refuse.

    with FakeModel() as model:
        model.connect(engine)                      # a connection named "model"
        model.says("Hello", {"total": 3})          # in turn; a mapping or a list is sent as JSON
        model.when("invoice 7", {"total": 7})      # whenever the prompt or instructions hold that
        model.when("Plan", use("read", path="a"), "Done")    # a tool call, then the answer
        model.answer = lambda asked: asked.prompt.upper()    # for anything else
        ...
        assert model.asked[0].prompt == "…"

A reply is text, a JSON value, a `Say`, a `Failure`, `HANG_UP` or a function of what was `Asked`.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from tests.support import anthropic_wire, openai_wire
from tests.support.http_server import HANG_UP, Handler, Host, Reply
from tests.support.model_rules import Failure, require

KEY = "sk-test-0123456789abcdef"
ENTRA = {"tenant_id": "contoso", "client_id": "app", "client_secret": "entra-secret-0123456789"}
_ENTRA_TOKEN = "entra-token-0123456789"
_MODELS = {"anthropic": "claude-sonnet-4-5"}
_ROUTES = {
    "/v1/chat/completions": "openai",
    "/openai/v1/chat/completions": "azure",
    "/openai/deployments/(?P<deployment>[^/]+)/chat/completions": "azure",
    "/v1/messages": "anthropic",
}


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments, which are sent as they are if they are text."""
    stop: str = "end"
    """Or `length`, `filtered`, `refused`."""
    tokens: tuple | None = (100, 20)
    """In and out. With None the reply has no usage."""
    cached: int = 0
    thinking: str = ""
    breaks_after: int | None = None
    """A stream ends after this many events, with an error event if there is one."""
    error: str | None = None
    pause: threading.Event | None = None
    """A stream waits for it before its last events."""

    @property
    def words(self):
        return re.findall(r".{1,5}", self.text, re.DOTALL)

    @property
    def written_calls(self):
        return [(name, it if isinstance(it, str) else json.dumps(it)) for name, it in self.calls]


def use(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


@dataclass
class Asked:
    """One request, whichever service it was for."""

    service: str
    body: dict
    model: str
    instructions: str
    messages: list
    """Pairs of a role (`user`, `assistant` or `tool`) and its text."""
    tools: dict
    """The schema of each one's parameters, by name."""
    schema: dict | None
    files: list
    """Pairs of a media type and the bytes."""

    @property
    def prompt(self):
        """The last thing that the user said."""
        return [text for role, text in self.messages if role == "user"][-1]

    @property
    def results(self):
        """Of the tools, oldest first."""
        return [text for role, text in self.messages if role == "tool"]


class _Streaming(Handler):
    def _send(self, reply):
        if reply.type != "text/event-stream":
            return super()._send(reply)
        self.send_response_only(200)
        self.send_header("Content-Type", reply.type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in reply.body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
        return self.wfile.write(b"0\r\n\r\n")


class FakeModel(Host):
    def __init__(self):
        super().__init__(self._serve)
        self.RequestHandlerClass = _Streaming
        self.asked, self.answer = [], None
        self.deployments = {"gpt-4o-mini": "gpt-4o-mini-2024-07-18"}
        """Azure's, each with the model behind it."""
        self.most_at_once = self._at_once = 0
        self._in_turn, self._rules, self._lock = [], [], threading.Lock()

    def fields(self, type="openai"):
        path = "/v1" if type.startswith("openai") else ""
        return {
            "base_url": self.url + path,
            "api_key": KEY,
            "model": _MODELS.get(type, "gpt-4o-mini"),
        }

    def connect(self, engine, name="model", type="openai", **fields):
        given = {k: v for k, v in (self.fields(type) | fields).items() if v is not None}
        return engine.set_connection(name, type, given)

    def says(self, *replies):
        """Each is given once, before any rule is looked at."""
        self._in_turn += replies

    def when(self, text, *replies):
        """The replies are given in turn, and the last again and again. The first rule wins."""
        self._rules.append((text, list(replies)))

    def _serve(self, request):
        wire = anthropic_wire if request.path.startswith("/v1/messages") else openai_wire
        try:
            return self._route(request, wire)
        except Failure as failure:
            return Reply(wire.error(failure), failure.status, headers=failure.headers)

    def _route(self, request, wire):
        if request.path == f"/{ENTRA['tenant_id']}/oauth2/v2.0/token":
            return _token(dict(parse_qsl(request.body.decode())))
        found = [(m, it) for path, it in _ROUTES.items() if (m := re.fullmatch(path, request.path))]
        if request.method == "GET" and request.path.endswith("/models"):
            is_anthropic = "anthropic-version" in request.headers
            _require_key(
                request, "azure" if "openai" in request.path else "anthropic" * is_anthropic
            )
            return Reply({"data": []})
        require(found and request.method == "POST", "Resource not found", 404)
        (match, service), body = found[0], request.json
        _require_key(request, service)
        model = body.get("model")
        if deployment := match.groupdict().get("deployment"):
            require("api-version" in request.query, "Resource not found", 404)
            model = unquote(deployment)
        require(model, "you must provide a model parameter")
        is_deployed = service != "azure" or model in self.deployments
        require(is_deployed, "The API deployment does not exist.", 404, "DeploymentNotFound")
        asked = Asked(service, body, model, **wire.read(body, request.headers))
        said = self._reply_to(asked)
        if said is HANG_UP or isinstance(said, Reply):
            return said
        name = self.deployments[model] if service == "azure" else model
        if not body.get("stream"):
            return Reply(wire.whole(said, name, len(self.asked)))
        return Reply(
            _paced(wire, said, wire.events(said, name, len(self.asked), asked)),
            200,
            "text/event-stream",
        )

    def _reply_to(self, asked):
        with self._lock:
            self.asked.append(asked)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            reply = self._scripted(asked)
        try:
            require(reply is not None, f"The test has no reply for: {asked.prompt[:200]}")
            reply = reply(asked) if callable(reply) else reply
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(reply, Failure):
            raise reply
        if reply is HANG_UP or isinstance(reply, Say | Reply):
            return reply
        return Say(reply if isinstance(reply, str) else json.dumps(reply))

    def _scripted(self, asked):
        if self._in_turn:
            return self._in_turn.pop(0)
        for text, replies in self._rules:
            if text in asked.prompt or text in asked.instructions:
                return replies.pop(0) if replies[1:] else replies[0]
        return self.answer


def _paced(wire, said, events):
    for at, event in enumerate(events):
        if at == said.breaks_after:
            yield from [wire.error_event(said.error)] if said.error else []
            return
        if said.pause and at == len(events) - 3:
            said.pause.wait(30)
        yield event


def _require_key(request, service):
    headers = request.headers
    given = {
        "azure": headers["api-key"] == KEY or headers["authorization"] == f"Bearer {_ENTRA_TOKEN}",
        "anthropic": headers["x-api-key"] == KEY,
    }.get(service, headers["authorization"] == f"Bearer {KEY}")
    sent = headers["authorization"] or headers["api-key"] or headers["x-api-key"]
    require(given, f"Incorrect API key provided: {sent}", 401, "invalid_api_key")


def _token(form):
    wanted = {
        "grant_type": "client_credentials",
        "client_id": ENTRA["client_id"],
        "client_secret": ENTRA["client_secret"],
        "scope": "https://cognitiveservices.azure.com/.default",
    }
    if form != wanted:
        return Reply({"error": "invalid_client"}, 401)
    return Reply({"token_type": "Bearer", "expires_in": 3599, "access_token": _ENTRA_TOKEN})
