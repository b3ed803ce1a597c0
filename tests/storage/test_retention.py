"""Pruning removes what has outlived its time, and nothing that is still needed."""

import asyncio
import glob
import os

import pytest

from falaj import AsyncEngine, FalajError, InputError, NotFoundError
from falaj.storage.blobs import BlobStore
from falaj.storage.pruning import Pruner
from tests.support.project import fail_until_allowed, give
from tests.support.steps import PATIENCE, value

DAY = 86400
LARGE = {"a": value("{{ 'x' * 90000 }}"), "b": give("{{ data | length }}", needs="a")}


@pytest.fixture
def open_engine(database, tmp_path, clock, long_leases):
    home = tmp_path / ".falaj"
    return lambda work="own", **options: AsyncEngine(
        database, home=home, clock=clock, work=work, **options
    )


@pytest.fixture
async def engine(open_engine):
    async with open_engine() as opened:
        yield opened


def with_blobs(project):
    # Unlike pathlib's, this glob passes over a folder that the pruner removes meanwhile.
    files = glob.glob("**/*blobs/*/*", root_dir=project.folder, recursive=True, include_hidden=True)
    return {file.split("/")[-2] for file in files}


async def kept(engine):
    return {run.id for run in await engine.runs(limit=1000)}


async def test_worker_prunes_by_itself_at_each_pipelines_own_time(open_engine, project, clock):
    async with open_engine(work=True) as engine:
        await engine.run(project.save(LARGE, retention="1h"))
        usual = await engine.run(project.save(LARGE))
        for_ever = await engine.run(project.save(LARGE, retention="none"))
        for days, left in ((29, {usual.id, for_ever.id}), (2, {for_ever.id})):
            clock.advance(days * DAY)
            async with asyncio.timeout(PATIENCE):
                while (await kept(engine), with_blobs(project)) != (left, left):
                    clock.advance(10)
                    await asyncio.sleep(0.005)

        assert await engine.output(for_ever, "a") == "x" * 90000


async def test_prune_takes_the_older_runs_of_its_own_environment(
    engine, open_engine, project, clock
):
    async with open_engine(environment="production") as production:
        elsewhere = await production.run(project.save(LARGE))
    old = await engine.run(project.save(LARGE))
    clock.advance(2 * DAY)
    young = await engine.run(project.save(LARGE))
    pruned = await engine.prune("1d")

    assert (pruned.runs, await kept(engine)) == (1, {young.id})
    assert pruned.bytes > 0
    assert with_blobs(project) == {young.id, elsewhere.id}
    with pytest.raises(NotFoundError):
        await engine.get(old)
    with pytest.raises(InputError):
        await engine.prune("soon")


async def test_unfinished_runs_outlast_any_pruning(engine, open_engine, project, clock):
    file = project.save(LARGE)
    await engine.run(file)
    paused = await engine.run(file, breaks=["b"])
    async with open_engine(work=False) as other:
        queued = await other.start(file, {"large": "y" * 90000})
    for folder in project.folder.glob("**/*blobs/*"):
        os.utime(folder, (0, 0))
    clock.advance(400 * DAY)
    await engine.prune(0)

    assert await kept(engine) == {paused.id, queued.id}
    assert (await engine.resume(paused)).output == 90000
    assert (await engine.resume(queued)).inputs == {"large": "y" * 90000}


async def test_chain_is_kept_until_its_last_rerun_goes(engine, project, clock):
    second = await engine.rerun(await engine.run(project.save(LARGE)))
    clock.advance(20 * DAY)
    third = await engine.rerun(second)
    clock.advance(20 * DAY)
    await engine.prune()
    assert await engine.output(third, "a") == "x" * 90000

    clock.advance(20 * DAY)
    await engine.prune()
    assert (await kept(engine), with_blobs(project)) == (set(), set())


async def test_key_outlives_its_run_by_ninety_days(engine, project, clock):
    file = project.save(LARGE)
    first = await engine.run(file, key="order-1")
    await engine.prune(0)
    clock.advance(89 * DAY)
    await engine.prune()
    again = await engine.run(file, key="order-1")
    assert (again.id, again.status, project.calls()) == (first.id, "completed", ["b"])
    assert again.to_json()["id"] == first.id
    with pytest.raises(NotFoundError, match="pruned"):
        await engine.rerun("order-1")

    clock.advance(2 * DAY)
    await engine.prune()
    assert (await engine.run(file, key="order-1")).id != first.id


async def test_document_can_run_again_after_its_last_run_is_pruned(engine, open_engine, project):
    file = project.save(LARGE)
    await engine.run(file)
    async with open_engine() as other:
        await other.prune(0)
    paused = await engine.run(file, breaks=["b"])

    async with open_engine() as other:
        assert (await other.resume(paused)).output == 90000


@pytest.mark.parametrize(("owner", "stage"), [(BlobStore, "remove"), (Pruner, "_delete_rows")])
async def test_pruning_that_crashes_is_finished_by_the_next(
    engine, open_engine, project, monkeypatch, owner, stage
):
    def crash(*_):
        raise InterruptedError

    plain = await engine.run(project.save(LARGE))
    keyed = await engine.run(project.save(LARGE), key="k")
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(owner, stage, crash)
        await engine.prune(0)

    async with open_engine() as other:
        assert await kept(other) == set()
        await other.prune()
        assert with_blobs(project) == set()
        assert (await other.start(project.save(LARGE), key="k")).id == keyed.id
        with pytest.raises(NotFoundError):
            await other.get(plain)


@pytest.mark.parametrize("action", ["retry", "rerun"])
async def test_race_with_pruning_keeps_all_of_a_run_or_refuses(
    engine, open_engine, project, clock, action
):
    file = project.save(LARGE | {"b": fail_until_allowed("{{ data | length }}", needs="a")})

    async def after(turns, work):
        for _ in range(turns):
            await engine.runs()
        return await work

    async with open_engine(work=False) as pruner:
        for lead in range(-4, 5):
            (project.folder / "allowed").unlink(missing_ok=True)
            failed = await engine.run(file)
            project.allow()
            clock.advance(2 * DAY)
            run, pruned = await asyncio.gather(
                after(lead, getattr(engine, action)(failed)),
                after(-lead, pruner.prune("1d")),
                return_exceptions=True,
            )

            assert not isinstance(pruned, Exception), pruned
            if isinstance(run, Exception):
                assert isinstance(run, FalajError), repr(run)
                assert "pruned" in str(run) or "no run" in str(run).lower(), run
                assert failed.id not in await kept(engine)
            else:
                assert (run.output, await pruner.output(run, "a")) == (90000, "x" * 90000)


async def test_two_pruners_count_each_run_once(engine, open_engine, project, monkeypatch):
    monkeypatch.setattr("falaj.storage.pruning.BATCH", 3)
    file = project.save(LARGE)
    await asyncio.gather(*(engine.run(file) for _ in range(10)))
    async with open_engine(work=False) as other:
        both = await asyncio.gather(engine.prune(0), other.prune(0))

    assert (sum(pruned.runs for pruned in both), with_blobs(project)) == (10, set())
