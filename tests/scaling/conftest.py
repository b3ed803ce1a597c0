import base64
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from falaj import Engine
from tests.support.azurite import Azurite
from tests.support.http_server import Host, Reply
from tests.support.programs import running


@pytest.fixture(autouse=True)
def _no_cloud_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [n for n in os.environ if n.startswith(("AZURE_", "AWS_", "IDENTITY_", "OTEL_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    server = Azurite()
    with server.running(tmp_path_factory.mktemp("azurite")):
        yield server


@pytest.fixture
def container(azurite, monkeypatch):
    """A new one, which the settings point at."""
    name = azurite.new_container()
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azurite.connection_string)
    monkeypatch.setenv("FALAJ_STORAGE_URL", f"az://{name}/outputs")
    return name


@pytest.fixture
def postgres(postgres_server, postgres_template, monkeypatch):
    """A new database, which the settings point at."""
    monkeypatch.setenv("FALAJ_ENCRYPTION_KEY", "one key for every host")
    with postgres_server.passing_database(postgres_template) as url:
        monkeypatch.setenv("FALAJ_DATABASE_URL", url)
        yield url


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def host(closing, tmp_path):
    """Opens an engine with a home of its own, as on another machine."""
    return lambda name, **keys: closing(Engine(home=tmp_path / name, **keys))


@pytest.fixture
def falaj():
    def run(*words):
        command = [sys.executable, "-m", "falaj", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.fixture
def start_falaj(closing):
    return lambda *words, **keys: closing(running([sys.executable, "-m", "falaj", *words], **keys))


def _encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


@pytest.fixture
def managed_identity(closing, monkeypatch):
    """App Service's token endpoint. Gives the tokens that it hands out, by resource."""
    tokens = {}

    def answer(request):
        if request.headers.get("X-IDENTITY-HEADER") != "proof":
            return Reply({}, 401)
        resource = request.query["resource"].rstrip("/")
        now = int(time.time())
        claims = {"aud": resource, "iss": "https://sts.windows.net/tenant/"}
        claims |= {"iat": now, "nbf": now - 5, "exp": now + 3600}
        token = tokens.setdefault(resource, f"{_encoded({'alg': 'HS256'})}.{_encoded(claims)}.c2ln")
        # Within five minutes of its end, a client asks for another.
        lifetime = {"expires_on": str(now + 200), "expires_in": "200"}
        given = {"access_token": token, "resource": resource, "token_type": "Bearer"}
        return given | lifetime

    monkeypatch.setenv("IDENTITY_ENDPOINT", closing(Host(answer)).url + "/token")
    monkeypatch.setenv("IDENTITY_HEADER", "proof")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    return tokens
