"""Azurite on loopback, which is Microsoft's emulator of Azure Blob Storage."""

import base64
import hmac
import os
import urllib.request
from urllib.parse import urlencode

from tests.support.programs import free_port, program, running


class Azurite:
    ACCOUNT = "falajtest"

    def __init__(self, scheme="http", context=None):
        self.port, self.key = free_port(), base64.b64encode(os.urandom(32)).decode()
        self.endpoint, self._context = f"{scheme}://127.0.0.1:{self.port}/{self.ACCOUNT}", context

    def running(self, folder, *options):
        command = [program("azurite-blob", "Azurite"), "--blobHost", "127.0.0.1"]
        command += ["--blobPort", self.port, "--location", folder, "--silent"]
        command += ["--disableTelemetry", "--skipApiVersionCheck", *options]
        accounts = {"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.key}"}
        return running(command, self.port, env=os.environ | accounts)

    @property
    def connection_string(self):
        return f"AccountName={self.ACCOUNT};AccountKey={self.key};BlobEndpoint={self.endpoint};"

    def sas(self, rights="rwdlc"):
        fields = {"sp": rights, "ss": "b", "srt": "sco", "se": "2099-01-01T00:00:00Z"}
        fields["sv"] = "2019-12-12"
        signed = [self.ACCOUNT, rights, "b", "sco", "", fields["se"], "", "", fields["sv"], ""]
        digest = hmac.digest(base64.b64decode(self.key), "\n".join(signed).encode(), "sha256")
        return urlencode(fields | {"sig": base64.b64encode(digest).decode()})

    def _ask(self, method, path):
        request = urllib.request.Request(f"{self.endpoint}/{path}&{self.sas()}", method=method)
        with urllib.request.urlopen(request, context=self._context) as answer:
            return answer.read().decode()

    def new_container(self):
        name = f"test-{os.urandom(6).hex()}"
        self._ask("PUT", f"{name}?restype=container")
        return name

    def names(self, container):
        listing = self._ask("GET", f"{container}?restype=container&comp=list")
        return [part.partition("<")[0] for part in listing.split("<Name>")[1:]]

    def read(self, container, name):
        request = f"{self.endpoint}/{container}/{name}?{self.sas()}"
        with urllib.request.urlopen(request, context=self._context) as answer:
            return answer.read()
