import os

import pytest
import sqlalchemy as sa

from tests.steps.tabular.conftest import step  # noqa: F401
from tests.support.mariadb import MariaDbServer

DRIVERS = {"postgresql": "postgresql+psycopg", "mariadb": "mysql+pymysql", "sqlite": "sqlite"}


@pytest.fixture(scope="session")
def mariadb_server():
    server = MariaDbServer()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def postgres_url(postgres_server):
    """Emptying one database for each test is far quicker than making another."""
    return postgres_server.new_database()


@pytest.fixture(autouse=True)
def _no_authorities(monkeypatch):
    """PyMySQL would load the system's certificates for each connection, though it checks none."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)


class Target:
    """A new database: the steps on one side, and a plain connection on the other."""

    def __init__(self, url, run_step):
        self.url, self._step = url, run_step
        self.kind = url.partition(":")[0]
        options = {"ssl_disabled": True} if self.kind == "mariadb" else {}
        self.engine = sa.create_engine(
            sa.make_url(url).set(drivername=DRIVERS[self.kind]), connect_args=options
        )

    def sql(self, *statements):
        """The rows of the last."""
        with self.engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement.replace("%", self._percent))
            return [tuple(row) for row in result] if result.returns_rows else None

    @property
    def _percent(self):
        return "%" if self.kind == "sqlite" else "%%"

    @property
    def tables(self):
        return sa.inspect(self.engine).get_table_names()

    def read(self, sql, **params):
        return self._step("sql.read", {"url": self.url, "sql": sql, "params": params})

    def write(self, data, table="t", **settings):
        return self._step("sql.write", {"url": self.url, "table": table, **settings}, given=data)


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def db(request, step, tmp_path):  # noqa: F811
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path / 'shop.db'}"
        (tmp_path / "shop.db").touch()
    elif request.param == "mariadb":
        url = request.getfixturevalue("mariadb_server").new_database()
    else:
        url = request.getfixturevalue("postgres_url")
    target = Target(url, step)
    if request.param == "postgresql":
        reset = f"alter database {target.engine.url.database} reset all"
        target.sql("drop schema public cascade", "create schema public", reset)
    yield target
    target.engine.dispose()
