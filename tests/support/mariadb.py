"""A throwaway MariaDB server on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.programs import free_port


class MariaDbServer:
    def __init__(self, program):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="falaj-mariadb-"))
        shared = [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            "--innodb-log-file-size=32M",
            # Tests never crash the machine, so nothing depends on syncing.
            "--innodb-flush-log-at-trx-commit=0",
            "--debug-no-sync",
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]
        install = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        install.append("--skip-name-resolve")
        subprocess.run(["mariadb-install-db", *shared, *install], check=True, capture_output=True)
        serve = [f"--port={self.port}", "--bind-address=127.0.0.1", "--skip-name-resolve"]
        serve += [f"--socket={self.folder / 'socket'}", "--log-warnings=0"]
        self._process = subprocess.Popen(
            [program, *shared, *serve], stderr=subprocess.PIPE, text=True
        )
        said = []
        for line in self._process.stderr:
            if "ready for connections" in line:
                return
            said.append(line)
        self.remove()
        raise RuntimeError(f"MariaDB did not start:\n{''.join(said)}")

    def remove(self):
        with self._process:
            self._process.kill()
        shutil.rmtree(self.folder)

    def new_database(self):
        name = f"test_{os.urandom(6).hex()}"
        with pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", ssl_disabled=True
        ) as connection:
            connection.query(f"create database {name} character set utf8mb4")
        return f"mariadb://root@127.0.0.1:{self.port}/{name}"
