"""A local stand-in for GitHub's REST API: its headers, paging, rate limits and archives."""

from email.utils import formatdate
from urllib.parse import urlencode

from tests.support.github_repository import ACCOUNT, FakeRepository
from tests.support.http_server import Host, Reply
from tests.support.services import FakeService, Refusal

TOKEN = "ghp_local0000000000000000000000000000"
ARCHIVE_TOKEN = "AARCHIVETOKEN0000000000"


class FakeGitHub(FakeService):
    """Add an endpoint with `route(method, pattern, answer)`, and page a list with `paged`."""

    def __init__(self):
        super().__init__()
        self.remaining, self.resets_at = 5000, self.now + 3600
        self.archives = {}
        """The bytes of each tarball, by (`owner/name`, ref)."""
        self.codeload = self.beside(Host(self._download))
        self.archives_url = self.codeload.url
        """Enterprise Server may serve them itself, and an untrusted document reaches no other."""
        self.account = ACCOUNT
        self.route("GET", "/user", self._user)
        self.route("GET", "/rate_limit", lambda _: {"rate": {"remaining": self.remaining}})
        self.route("GET", "/repos/([^/]+/[^/]+)/tarball/(.+)", self._tarball)

    def connect(self, engine, name="github", **fields):
        engine.set_connection(name, "github", {"base_url": self.url, "token": TOKEN, **fields})

    def add_repository(self, name="acme/shop", files=None, **keys):
        return FakeRepository(self, name, files, **keys)

    def _user(self, _request):
        if self.account["type"] == "Bot":
            raise Refusal(403, message="Resource not accessible by integration")
        return self.account

    def dispatch(self, request):
        if request.path.startswith("/_codeload/"):
            return self._archive(request.path.removeprefix("/_codeload"))
        return super().dispatch(request)

    def error_body(self, refusal):
        return {"message": refusal.message, "documentation_url": "https://docs.github.com/rest"}

    def admit(self, request):
        if not request.headers["User-Agent"]:
            raise Refusal(403, message="Please make sure your request has a User-Agent header")
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            raise Refusal(401, message="Bad credentials")
        if request.headers["X-GitHub-Api-Version"] not in (None, "2022-11-28"):
            raise Refusal(400, message="The API version is not supported.")
        if self.now >= self.resets_at:
            self.remaining, self.resets_at = 5000, self.now + 3600
        if not self.remaining:
            raise Refusal(403, message="API rate limit exceeded for user ID 1.")
        self.remaining -= 1

    def usual_headers(self):
        return {
            "Date": formatdate(self.now, usegmt=True),
            "x-ratelimit-remaining": self.remaining,
            "x-ratelimit-reset": int(self.resets_at),
        }

    def paged(self, request, items, by="page"):
        size, page = min(int(request.query.get("per_page", 30)), 100), request.query.get(by, 1)
        start = (int(page) - 1) * size
        query = urlencode({**request.query, "per_page": size, by: int(page) + 1})
        following = f"{self.url}{request.path}?{query}"
        link = f'<{following}>; rel="next"' if items[start + size :] else None
        return Reply(items[start : start + size], headers={"Link": link})

    def _tarball(self, _request, repository, ref):
        if (repository, ref) not in self.archives:
            raise Refusal(404, message="Not Found")
        location = f"{self.archives_url}/{repository}/legacy.tar.gz/{ref}?token={ARCHIVE_TOKEN}"
        return Reply(status=302, headers={"Location": location})

    def _download(self, request):
        if request.headers["Authorization"] or request.query.get("token") != ARCHIVE_TOKEN:
            return Reply("Not Found", 404, "text/plain")
        return self._archive(request.path)

    def _archive(self, path):
        repository, _, ref = path[1:].partition("/legacy.tar.gz/")
        named = f"attachment; filename={repository.replace('/', '-')}.tar.gz"
        content = self.archives[repository, ref]
        return Reply(content, type="application/x-gzip", headers={"Content-Disposition": named})
