"""`shell`, routes, streams, and what `ctx` keeps."""

from decimal import Decimal

import polars as pl
import pytest

from falaj import Route
from falaj.cli.views.ledger import compensations
from tests.support.programs import is_gone
from tests.support.steps import call, document, eventually, python, statuses, value
from tests.workflows.kit import ended, shell

AT_ONCE = {"attempts": 2, "delay": 0}
TREE = 'sh -c \'trap "" TERM; echo $$ >> "$PIDS"; exec sleep 600\' & echo $$ >> "$PIDS"; wait'


def test_shell_takes_values_as_data_and_runs_beside_the_document(run_steps, tmp_path):
    text = "a b; $(echo c) 'd'"
    steps = {
        "list": shell(["printf", "%s|", "{{ inputs.text }}", 3]),
        "script": shell('printf %s "$TEXT" > note; echo oops >&2', {"TEXT": "{{ inputs.text }}"}),
    }
    output = run_steps(steps, {"text": text}).output
    assert output["list"] == {"stdout": f"{text}|3|", "stderr": "", "exit_code": 0}
    assert (output["script"]["stderr"], (tmp_path / "note").read_text()) == ("oops\n", text)


@pytest.mark.parametrize(
    ("command", "words"),
    [("echo why >&2; exit 3", "status 3.\nwhy"), (["no-such-program"], "'no-such-program'")],
)
def test_shell_that_fails_says_why(run_steps, command, words):
    assert words in run_steps({"a": shell(command)}).error.message


@pytest.mark.parametrize("effect", ["none", "once"])
def test_cancel_kills_a_process_step_and_its_tree(engine, clock, tmp_path, effect):
    (note := tmp_path / "pids").touch()
    run = engine.start(document({"a": shell(TREE, {"PIDS": str(note)}, effect=effect)}))
    eventually(lambda: len(note.read_text().split()) == 2 or engine.get(run).ended_at)
    pids = note.read_text().split()
    assert len(pids) == 2, engine.get(run)
    engine.cancel(run, wait=False)
    if effect == "once":  # It first gets its time to finish.
        eventually(lambda: clock.advance(1) or engine.get(run).ended_at)
    run = ended(engine, run)
    assert (run.status, run.steps["a"].outcome_unknown) == ("cancelled", effect == "once")
    assert run.steps["a"].status == "cancelled"
    assert ["NOT UNDONE" in line for line in compensations(run, 80)] == [True] * (effect == "once")
    eventually(lambda: all(map(is_gone, pids)))


@pytest.mark.parametrize(
    "pick",
    [
        call(lambda: Route("big", 7), routes=["big", "small"]),
        {
            "uses": "python",
            "with": {
                "code": "import falaj\ndef run(): return falaj.Route('big', 7)",
                "routes": ["big", "small"],
            },
        },
    ],
    ids=["call", "python"],
)
def test_function_picks_a_route_and_gives_its_output(run_steps, pick):
    after = {id: value("{{ data }}", needs=f"pick.{id}") for id in ("big", "small")}
    run = run_steps({"pick": pick, **after})
    assert (run.output, run.steps["pick"].route, statuses(run)["small"]) == (7, "big", "skipped")


@pytest.mark.parametrize(
    ("result", "routes", "words"),
    [(Route("bgi", 1), ["big"], "big"), (1, ["big"], "Route"), (Route("big", 1), [], "routes")],
)
def test_route_that_does_not_fit_fails_the_step(run_steps, result, routes, words):
    assert words in run_steps({"pick": call(lambda: result, routes=routes)}).error.message


def count(ctx):
    for n in range(len(ctx.chunks), 4):
        if (n, ctx.attempt) == (2, 1):
            raise ValueError("cut off")
        yield (n, ctx.attempt)


async def count_async(ctx):
    for chunk in count(ctx):
        yield chunk


COUNT = """
def run(ctx):
    for n in range(len(ctx.chunks), 4):
        if (n, ctx.attempt) == (2, 1):
            raise ValueError("cut off")
        yield (n, ctx.attempt)
"""


@pytest.mark.parametrize(
    "step", [call(count), call(count_async), python(COUNT)], ids=["sync", "async", "process"]
)
def test_generator_carries_on_from_its_chunks(run_steps, step):
    run = run_steps({"a": {**step, "retry": AT_ONCE}})
    assert (run.output, run.steps["a"].chunks) == ([(0, 1), (1, 1), (2, 2), (3, 2)], 4)


def test_generator_that_ignores_its_chunks_starts_afresh(run_steps):
    def stream(ctx):
        yield ctx.attempt
        if ctx.attempt == 1:
            raise ValueError("cut off")

    assert run_steps({"a": call(stream, retry=AT_ONCE)}).output == [2]


def test_chunks_and_progress_are_visible_while_the_step_runs(open_engine, gate):
    async def stream(ctx):
        yield "first"
        ctx.progress(1, 2, "half")
        yield await gate.hold()

    engine, watcher = open_engine(), open_engine(work=False)
    run = engine.start(document({"a": call(stream)}))
    progress = eventually(lambda: watcher.get(run).steps["a"].progress)
    assert (progress.done, progress.total, progress.message) == (1, 2, "half")
    assert watcher.step(run, "a").chunks.get() == ["first"]
    gate.open()
    assert [event.chunk for event in engine.follow(run) if event.chunk] == ["first", "through"]


KEEP = """
import polars as pl

def run(ctx):
    ctx.add_cost("0.25", 3)
    if ctx.last_checkpoint is None:
        ctx.checkpoint({"page": (1, 2)})
        raise ValueError("cut off")
    (path := ctx.scratch() / "note.txt").write_text("hello")
    ctx.artifact("note", path)
    ctx.artifact("rows", pl.DataFrame({"n": [1]}))
    return ctx.last_checkpoint
"""


@pytest.mark.parametrize("runs_in", ["worker", "process"])
def test_checkpoint_cost_and_artifacts_outlast_an_attempt(engine, run_steps, tmp_path, runs_in):
    (tmp_path / "keeping.py").write_text(KEEP)
    run = engine.retry(run_steps({"a": call("keeping:run", runs_in=runs_in)}))
    assert (run.output, run.cost.usd, run.cost.input_tokens) == (
        {"page": (1, 2)},
        Decimal("0.5"),
        6,
    )
    kept = engine.step(run, "a").artifacts.get()
    assert kept["note"].read_bytes() == b"hello" and kept["rows"].equals(pl.DataFrame({"n": [1]}))


def test_checkpoint_outlasts_its_engine(open_engine, gate):
    async def work(ctx):
        if ctx.last_checkpoint is None:
            await ctx.checkpoint(41)
            await gate.hold()
        return ctx.last_checkpoint + 1

    with open_engine() as first:
        run = first.start(document({"a": call(work)}))
        gate.wait_for_entry()
    assert ended(open_engine(), run).output == 42


def test_sealed_step_shows_no_chunk_checkpoint_artifact_or_progress(engine, run_steps):
    def stream(ctx, inputs):
        private = "hid" + "den-words"
        ctx.checkpoint(private)
        ctx.artifact("note", private)
        ctx.progress(1, 2, private)
        yield private

    run = run_steps({"a": call(stream, record="sealed"), "b": value(1, needs="a")})
    shown = [run.to_json(), engine.step(run, "a").to_json(), list(engine.follow(run))]
    assert run.status == "completed" and "hidden-words" not in repr(shown)
