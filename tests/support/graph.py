"""A local stand-in for Entra ID and Microsoft Graph, which holds clients to their documented rules.

    with FakeGraph() as graph:
        graph.connect(engine)                       # the connection "microsoft"
        graph.mail.receive("Invoice", attachments={"a.pdf": b"..."})
        graph.site.put("Sales/q1.xlsx", content)
        ...
        graph.mail.sent, graph.site.content("report.xlsx")

Pages are short, and an empty one follows each. Uploads and downloads go by another origin, unless
`links_url` is set to `url`: an untrusted document may reach no other local address.
"""

import json
import secrets
import threading
from email.message import Message
from urllib.parse import parse_qsl, urlencode

from tests.support.graph_mail import MAILBOX, FakeMailbox
from tests.support.graph_sites import SITE, FakeSite
from tests.support.http_server import Host, Received, Reply
from tests.support.services import FakeService, Refusal

TENANT, CLIENT_ID, CLIENT_SECRET = "acme.example", "the-client-id", "the~client.secret"
TOKEN_SECONDS, LINK_SECONDS = 3599, 300


class FakeGraph(FakeService):
    def __init__(self):
        super().__init__()
        self.base_url, self.page_size, self.latency = f"{self.url}/v1.0", 50, 0
        self.tokens, self._links = {}, {}
        self._open, self.most_at_once, self._counting = 0, 0, threading.Lock()
        self.login = self.beside(Host(lambda request: self.respond(request, self._grant)))
        self.storage = self.beside(Host(lambda request: self.respond(request, self._follow)))
        self.links_url = self.storage.url
        self.route("POST", r"/v1\.0/\$batch", self._batch)
        self.mail, self.site = FakeMailbox(self), FakeSite(self)

    def connect(self, engine, name="microsoft", **fields):
        """A field that is None is left out."""
        usual = {
            "tenant": TENANT,
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
            "mailbox": MAILBOX,
            "site": SITE,
            "graph_url": self.base_url,
            "login_url": self.login.url,
        }
        engine.set_connection(name, "microsoft", {k: v for k, v in (usual | fields).items() if v})

    def error_body(self, refusal):
        inner = {"request-id": "00000000-0000-0000-0000-000000000000"}
        return {"error": {"code": refusal.code, "message": refusal.message, "innerError": inner}}

    def _grant(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if request.path != f"/{TENANT}/oauth2/v2.0/token":
            return Reply({"error": "invalid_request", "error_description": "No such tenant."}, 400)
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return Reply({"error": "invalid_client", "error_description": "Invalid secret."}, 401)
        if (form["grant_type"], form["scope"]) != ("client_credentials", f"{self.url}/.default"):
            return Reply({"error": "invalid_scope"}, 400)
        self.tokens[token := secrets.token_urlsafe(24)] = self.now + TOKEN_SECONDS
        return {"token_type": "Bearer", "expires_in": TOKEN_SECONDS, "access_token": token}

    def _answer(self, request):
        with self._counting:
            self._open += "/users/" in request.path
            self.most_at_once = max(self.most_at_once, at_once := self._open)
        try:
            threading.Event().wait(self.latency)
            if at_once > 4 and "/users/" in request.path:
                return Reply(self.error_body(Refusal(429, "ApplicationThrottled")), 429)
            return super()._answer(request)
        finally:
            with self._counting:
                self._open -= "/users/" in request.path

    def dispatch(self, request):
        is_link = request.path.startswith("/link/")
        return self._follow(request) if is_link else super().dispatch(request)

    def admit(self, request):
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        if self.tokens.get(token, 0) <= self.now:
            raise Refusal(401, "InvalidAuthenticationToken", "The token is expired or not valid.")
        if len(request.body) > 4 << 20:
            raise Refusal(413, "RequestEntityTooLarge", "The request is too large.")

    def page(self, request, items, size=None, last=None, show=dict):
        """`last` is what the last page has in place of a next link. `show` makes each entry."""
        query = request.query
        start, is_gap = int(query.get("$skiptoken", 0)), query.pop("gap", None)
        end = start if is_gap else start + min(int(query.get("$top", size or 200)), self.page_size)
        following = urlencode({**query, "$skiptoken": end, **({} if is_gap else {"gap": 1})})
        more = {"@odata.nextLink": f"{self.url}{request.path}?{following}"}
        return {"value": [*map(show, items[start:end])], **(more if items[end:] else last or {})}

    def link(self, answer):
        """A short-lived address at which `answer` takes requests."""
        self._links[path := f"/link/{secrets.token_hex(8)}"] = answer, self.now + LINK_SECONDS
        return f"{self.links_url}{path}?tempauth=preauthenticated"

    def expire_links(self, _request=None):
        self._links.clear()

    def _follow(self, request):
        if request.headers["Authorization"]:
            raise Refusal(401, "unauthenticated", "This address takes no Authorization header.")
        answer, until = self._links.get(request.path, (None, 0))
        if until <= self.now or request.query.get("tempauth") != "preauthenticated":
            raise Refusal(404, "itemNotFound", "The address has expired.")
        return answer(request)

    def _batch(self, request):
        parts = request.json["requests"]
        if not 0 < len(parts) <= 20 or len({part["id"] for part in parts}) < len(parts):
            raise Refusal(400, "BadRequest", "A batch has 1 to 20 requests, each with its own id.")
        return {"responses": [self._inner(part) for part in parts][::-1]}

    def _inner(self, part):
        headers = Message()
        for name, value in part.get("headers", {}).items():
            headers[name] = value
        if "://" in part["url"] or ("body" in part and not headers["Content-Type"]):
            raise Refusal(400, "BadRequest", "A URL is relative, and a body has a Content-Type.")
        body = json.dumps(part.get("body")).encode()
        inner = Received(part["method"], f"/v1.0/{part['url'].lstrip('/')}", headers, body, 0)
        self.requests.append(inner)
        reply = self.respond(inner, self.find_answer)
        sent = {name: str(value) for name, value in reply.headers.items()}
        return {"id": part["id"], "status": reply.status, "headers": sent, "body": reply.body}
