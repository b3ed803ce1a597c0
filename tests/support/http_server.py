"""An HTTP/1.1 server on this machine, which answers by the routes that a test gives it."""

import json
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HANG_UP = object()


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """A body that is neither text nor bytes is sent as JSON."""

    body: object = b""
    status: int = 200
    type: str | None = "application/json"
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None


def redirect(status, location, **headers):
    return Reply(status=status, headers={"Location": location, **headers})


def in_turn(*replies):
    """The last one is repeated."""
    waiting = list(replies)
    return lambda _: waiting.pop(0) if waiting[1:] else waiting[0]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._answer

    def _answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, sent, self.client_address[1])
        self.server.requests.append(request)
        reply = self.server.routes.get(request.path, self.server.otherwise)
        reply = reply(request) if callable(reply) else reply
        if reply is HANG_UP:
            self.close_connection = True
        else:
            self._send(reply if isinstance(reply, Reply) else Reply(reply))

    def _send(self, reply):
        body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        has_body = reply.status not in (204, 304)
        self.send_response_only(reply.status)
        usual = {"Date": self.date_time_string(), "Content-Type": reply.type}
        usual["Content-Length"] = len(body) if has_body else None
        for name, value in (usual | reply.headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if has_body and self.command != "HEAD":
            self.wfile.write(body[: reply.cut_at])
        self.close_connection |= reply.cut_at is not None


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    otherwise = Reply({"error": "no such thing"}, 404)

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.routes, self.requests, self._clients = {}, [], []

    def serve(self, reply, path="/it"):
        """`reply` may be a function of the request. Returns the URL."""
        self.routes[path] = reply
        return self.url + path

    def requests_to(self, path):
        return [request for request in self.requests if request.path == path]

    def verify_request(self, request, _address):
        self._clients.append(request)
        return True

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # A client may leave at any time.
            super().handle_error(request, address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        self.server_close()


class Host(Server):
    """An origin at which one reply, or one function, answers every request."""

    def __init__(self, answer):
        super().__init__()
        self.otherwise = answer
