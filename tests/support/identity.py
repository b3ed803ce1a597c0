"""An Entra ID tenant on loopback, which enforces the code flow as Microsoft documents it."""

import secrets
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.support.http_server import Reply

TENANT, CLIENT, SECRET = "72f988bf-0000-0000-0000-2d7cd011db47", "falaj-app", "a-client-secret"
MAX_GROUPS = 200


def new_key():
    return RSAKey.generate_key(2048, {"kid": secrets.token_hex(4), "use": "sig"})


class Tenant:
    def __init__(self):
        self.url, self.key, self._codes, self._groups = None, new_key(), {}, {}

    @property
    def issuer(self):
        return f"{self.url}/{TENANT}/v2.0"

    def sign_in(self, location, name, groups=(), signer=None, **changed):
        """What the person does on Microsoft's page. Gives the address that they are sent to."""
        assert location.startswith(f"{self.url}/{TENANT}/oauth2/v2.0/authorize?")
        asked = dict(parse_qsl(urlsplit(location).query))
        assert (asked["client_id"], asked["response_type"]) == (CLIENT, "code")
        assert "openid" in asked["scope"].split() and asked["code_challenge_method"] == "S256"
        now, oid = int(time.time()), sha256(name.encode()).hexdigest()[:32]
        claims = {"iss": self.issuer, "aud": CLIENT, "nbf": now, "iat": now, "exp": now + 3600}
        claims |= {"sub": "pairwise", "oid": oid, "tid": TENANT, "preferred_username": name}
        self._groups[oid], is_over = list(groups), len(groups) > MAX_GROUPS
        claims |= {"_claim_names": {"groups": "src1"}} if is_over else {"groups": list(groups)}
        claims, key = claims | {"nonce": asked["nonce"]} | changed, signer or self.key
        token = jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, key)
        self._codes[code := secrets.token_hex(8)] = (asked, token)
        return f"{asked['redirect_uri']}?code={code}&state={asked['state']}"

    def answer(self, request):
        status, told = self._answer(request.path.removeprefix(f"/{TENANT}"), request)
        return Reply(told, status)

    def _answer(self, path, request):
        base = f"{self.url}/{TENANT}"
        if path == "/v2.0/.well-known/openid-configuration":
            return 200, {
                "issuer": self.issuer,
                "authorization_endpoint": f"{base}/oauth2/v2.0/authorize",
                "token_endpoint": f"{base}/oauth2/v2.0/token",
                "jwks_uri": f"{base}/discovery/v2.0/keys",
            }
        if path == "/discovery/v2.0/keys":
            return 200, KeySet([self.key]).as_dict(private=False)
        if path == "/oauth2/v2.0/token":
            return self._token(dict(parse_qsl(request.body.decode())))
        if request.headers["Authorization"] != "Bearer graph-token":
            return 401, {"error": {"code": "InvalidAuthenticationToken"}}
        assert path.endswith("/getMemberObjects") and "securityEnabledOnly" in request.json
        return 200, {"value": self._groups[path.split("/")[3]]}

    def _token(self, form):
        if (form["client_id"], form["client_secret"]) != (CLIENT, SECRET):
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "client_credentials":
            assert form["scope"] == f"{self.url}/.default"
            return 200, {"token_type": "Bearer", "expires_in": 3599, "access_token": "graph-token"}
        asked, token = self._codes.pop(form["code"], ({}, None))
        proof = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        wanted = (asked.get("code_challenge"), asked.get("redirect_uri"))
        if wanted != (proof.decode(), form["redirect_uri"]):
            return 400, {"error": "invalid_grant"}
        return 200, {"token_type": "Bearer", "id_token": token, "access_token": "opaque"}
