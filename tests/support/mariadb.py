"""A throwaway MariaDB server on loopback, or MySQL's if TEST_MYSQLD names its program."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.programs import free_port, program

MYSQLD = os.environ.get("TEST_MYSQLD")
PRODUCT = "MySQL" if MYSQLD else "MariaDB"


class MariaDbServer:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="falaj-mariadb-"))
        shared = [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            # Tests never crash the machine, so nothing depends on syncing.
            "--innodb-flush-log-at-trx-commit=0",
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]
        if MYSQLD:
            install = [MYSQLD, *shared, "--initialize-insecure"]
            serve = [MYSQLD, *shared, "--mysqlx=off", "--skip-log-bin"]
        else:
            shared += ["--innodb-log-file-size=32M", "--debug-no-sync", "--skip-name-resolve"]
            install = ["mariadb-install-db", *shared, "--skip-test-db"]
            install.append("--auth-root-authentication-method=normal")
            serve = [program("mariadbd", "MariaDB's server"), *shared, "--log-warnings=0"]
        subprocess.run(install, check=True, capture_output=True)
        serve += [f"--port={self.port}", "--bind-address=127.0.0.1"]
        serve.append(f"--socket={self.folder / 'socket'}")
        self._process = subprocess.Popen(serve, stderr=subprocess.PIPE, text=True)
        said = []
        for line in self._process.stderr:
            if "ready for connections" in line:
                return
            said.append(line)
        self.remove()
        raise RuntimeError(f"{PRODUCT} did not start:\n{''.join(said)}")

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
