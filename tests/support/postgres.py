"""A throwaway PostgreSQL server on loopback, and a pool in front of it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.programs import free_port, program, running


def find_programs():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (installed and installed[-1])
    return Path(found).resolve().parent if found else None


def execute(url, statement):
    """Gives its rows. It has a connection of its own."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


class PostgresServer:
    def __init__(self, programs):
        self.programs, self.port = programs, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="falaj-postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=falaj", "--encoding=UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self, syncs=False):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        # Tests crash the server but never the machine, so nothing depends on syncing.
        options += "" if syncs else " -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://falaj@127.0.0.1:{self.port}/{database}"

    def new_database(self, like="template1"):
        name = f"test_{os.urandom(6).hex()}"
        execute(self.url("postgres"), f"CREATE DATABASE {name} TEMPLATE {like}")
        return self.url(name)

    @contextmanager
    def passing_database(self, like="template1"):
        """Dropped before its files reach the disk, where they would slow every other sync."""
        yield (url := self.new_database(like))
        execute(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@contextmanager
def pgbouncer(postgres):
    """In transaction mode, handing each transaction the next server connection. Gives its port."""
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=falaj\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    with running([program("pgbouncer", "PgBouncer"), settings], port, user=postgres.user):
        yield port
