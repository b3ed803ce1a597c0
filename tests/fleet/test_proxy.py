"""The proxy cuts where it says that it does."""

import asyncpg
import pytest

from tests.fleet import proxy
from tests.fleet.waiting import until

INSERT = "INSERT INTO notes VALUES ($1)"
OTHER_SESSIONS = """
    SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
    AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""


async def alone(connection, note):
    await connection.execute(INSERT, note)


async def in_a_transaction(connection, note):
    await connection.execute("BEGIN")
    await connection.execute(INSERT, note)
    await connection.execute("COMMIT")


@pytest.mark.parametrize("write", [alone, in_a_transaction])
@pytest.mark.parametrize(
    ("moment", "stored"), [(proxy.BEFORE, [1]), (proxy.AFTER, [1, 2]), (proxy.LATE, [1, 2])]
)
async def test_sender_cannot_tell_whether_its_commit_landed(postgres_server, write, moment, stored):
    url = postgres_server.new_database()
    direct = await asyncpg.connect(url)
    await direct.execute("CREATE TABLE notes (note integer)")

    async def is_over():
        return await direct.fetchval(OTHER_SESSIONS) == 0

    async with proxy.Proxy(postgres_server.port) as cutter:
        sender = await asyncpg.connect(
            url.replace(str(postgres_server.port), str(cutter.port), 1), ssl=False
        )
        await write(sender, 1)
        made = cutter.cut_next_commit(moment, about="notes")
        await sender.fetch("SELECT * FROM notes WHERE note = $1", 1)
        assert not made.done()

        with pytest.raises(asyncpg.ConnectionDoesNotExistError):
            await write(sender, 2)
        await until(is_over, "the server has seen the end of the connection")

    assert [row[0] for row in await direct.fetch("SELECT note FROM notes ORDER BY 1")] == stored
    await direct.close()
