"""Other programs: finding them, keeping them running, and seeing that they have ended."""

import atexit
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.steps import eventually


def skip_for_lack(reason):
    """In CI the test fails instead, since everything must be installed there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, package):
    folders = [os.environ["PATH"], "/usr/sbin", f"{sys.prefix}/node_modules/.bin"]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return found or skip_for_lack(f"{package} is not installed")


def free_port():
    """It refuses connections until a server is told to listen there, and goes to nobody else."""
    claim = socket.socket()
    claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    claim.bind(("127.0.0.1", 0))
    port = claim.getsockname()[1]
    if sys.platform == "linux":  # Elsewhere the claim would keep the server out too.
        atexit.register(claim.close)
    else:
        claim.close()
    return port


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port=None, **keys):
    """Killed when the block ends. With `port`, the block begins once it listens there."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet | keys) as process:
        try:
            if port:
                eventually(lambda: process.poll() is not None or _is_listening(port))
                assert process.poll() is None, f"{command[0]} did not start"
            yield process
        finally:
            process.kill()


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
