import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import polars as pl
import psutil
import pytest

from falaj import Engine
from falaj.execution import bubblewrap as mounts
from falaj.values import decode
from falaj.values.classes import find_class
from tests.support.http_server import Server
from tests.support.steps import UNTIL_CANCELLED, eventually, output_when_cancelled
from tests.trust.kit import SECRET, Workspace, python, step

pytestmark = pytest.mark.usefixtures("bubblewrap")

VISIBLE = "import os\ndef run(paths): return [path for path in paths if os.path.exists(path)]"
MARK = """
    import sys
    def run(mark):
        before, sys.mark = getattr(sys, "mark", None), mark
        return before
"""


def test_values_tables_and_files_pass_in_and_out(ours):
    first = """
        import falaj, polars as pl
        def run(inputs):
            open("note.txt", "w").write("hello")
            table = inputs["table"].with_columns(pl.col("n") * 2)
            return {**inputs, "table": table, "file": falaj.File.at("note.txt"), "big": "x" * 10**5}
    """
    second = "def run(data): return {**data, 'text': data['file'].read_text()}"
    given = {"table": pl.DataFrame({"n": [1, 2]}), "plain": (Decimal("1.10"), date(2024, 1, 2))}

    output = ours.output({"a": python(first), "b": python(second, {"needs": "a"})}, given)

    assert (output["table"]["n"].to_list(), output["plain"]) == ([2, 4], given["plain"])
    assert (output["text"], output["file"].read_text(), len(output["big"])) == (
        "hello",
        "hello",
        10**5,
    )
    assert (ours.folder / "note.txt").read_text() == "hello"


def test_ctx_routes_chunks_and_the_step_s_rules_work(ours):
    code = """
        import falaj
        def run(ctx):
            print("attempt", ctx.attempt)
            if ctx.last_checkpoint is None:
                ctx.checkpoint(7)
                ctx.add_cost("0.5")
                ctx.progress(1, 2)
                yield "a"
                raise ValueError("again")
            ctx.artifact("kept", [1])
            before = ctx.chunks
            yield "b"
            return falaj.Route("left", {"n": ctx.last_checkpoint, "before": before})
    """
    it = python(code, {"retry": {"attempts": 2, "delay": 0}, "save": "*"})
    it["with"]["routes"] = ["left"]

    run = ours.run({"it": it, "left": step("value", {"needs": "it.left"}, value="{{ state }}")})

    assert (run.output, run.cost.usd) == ({"n": 7, "before": ["a"]}, Decimal("0.5"))
    assert "attempt 2" in [line.text for line in ours.engine.logs(run.id, "it")]
    assert "schema" in ours.error(python("def run(): return 1", {"schema": {"type": "string"}}))


def test_private_tables_pass_through(ours):
    make = "import polars as pl\ndef run(): return pl.DataFrame({'n': [4]})"
    for record in ("sealed", "none"):
        steps = {
            "a": python(make, {"record": record}),
            "b": python("def run(data): return data.item()", {"needs": "a"}),
        }
        assert ours.output(steps) == 4


def test_a_rerun_reuses_sandboxed_code_until_it_changes(ours):
    first = ours.run(python("def run(): return 1"))

    same = ours.engine.rerun(first.id)
    edited = ours.engine.rerun(first.id, pipeline=ours.pipeline(python("def run(): return 2")))

    assert (same.steps["it"].reused, edited.output) == (True, 2)


def test_code_sees_none_of_the_engine_s_files_nor_another_workspace_s(ours, theirs, home):
    earlier = ours.engine.run({"name": "t", "steps": {"a": step("value", value="x" * 10**5)}})
    [blob] = home.glob(f"*/{earlier.id}/*")
    paths = [theirs.folder / "pay.csv", home / "key", home / "falaj.db", blob]
    assert all(path.exists() for path in paths)

    assert ours.output(python(VISIBLE, paths=[*map(str, paths), "."])) == ["."]
    assert "No such file" in ours.error(step("shell", command=["cat", str(paths[0])]))


def test_a_home_under_a_folder_that_the_sandbox_has_is_hidden(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "library").touch()
    (tmp_path / "lib").symlink_to(tmp_path / "real")
    monkeypatch.setattr(mounts, "_SYSTEM", (*mounts._SYSTEM, str(tmp_path / "lib")))
    paths = [str(tmp_path / "lib" / name) for name in ("library", "home/falaj.db")]

    with Engine(home=tmp_path / "real" / "home") as engine:
        workspace = Workspace(engine, tmp_path / "lib" / "home" / "workspaces" / "ours")
        assert workspace.output(python(VISIBLE, paths=[*paths, "."])) == [paths[0], "."]


def test_inputs_are_read_only_and_gone_afterwards(ours):
    (ours.folder / "a.txt").write_text("kept")
    steps = {
        "file": step("file.read", path="a.txt", format="file"),
        "it": python("def run(data): data.path.write_text('changed')", {"needs": "file"}),
    }

    assert "Read-only file system" in ours.error(steps)
    assert ours.output(python("import os\ndef run(): return os.listdir('/inputs')")) == []


def test_only_its_own_folders_can_be_written(ours):
    code = """
        import falaj, os, sys
        def run():
            places = ["/", "/usr/bin", "/proc/sys", "/dev", falaj.__file__, sys.executable, "."]
            return [place for place in places if not os.statvfs(place).f_flag & os.ST_RDONLY]
    """
    assert ours.output(python(code)) == ["."]


def test_code_has_none_of_the_server_s_environment(ours, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", SECRET)
    shell = step("shell", command="env; cat /proc/[0-9]*/environ || true", env={"GIVEN": "yes"})

    printed = ours.output(shell, name="started-after-the-change")["stdout"]

    assert "GIVEN=yes" in printed
    assert SECRET not in printed


def test_code_has_no_network(ours):
    code = "import socket\ndef run(port): socket.create_connection(('127.0.0.1', port)).close()"

    with Server() as server:
        assert "refused" in ours.error(python(code, port=server.server_address[1]))


@pytest.mark.parametrize("call", ["symlink('../theirs/pay.csv', 'a.csv')", "mkfifo('a.csv')"])
def test_code_plants_no_link_or_pipe(ours, call):
    assert "not permitted" in ours.error(python(f"import os\ndef run(): os.{call}"))


def test_a_sandbox_stays_warm_for_its_own_workspace_alone(ours, theirs):
    ours.output(python(MARK, mark="ours"), name="marks")

    assert theirs.output(python(MARK, mark="theirs"), name="marks") is None
    assert ours.output(python(MARK, mark="again"), name="marks") == "ours"


def test_nothing_that_a_step_leaves_is_there_for_the_next(ours):
    look = "cat /proc/[0-9]*/comm /tmp/left $TMPDIR/left || true"

    for leave in ("sleep 60 &", "echo sleep > /tmp/left", "echo sleep > $TMPDIR/left"):
        ours.output(step("shell", command=leave))
        assert "sleep" not in ours.output(step("shell", command=look))["stdout"]


def test_memory_is_capped_for_one_process_and_for_all_together(ours, monkeypatch):
    monkeypatch.setenv("FALAJ_SANDBOX_MEMORY", "250")
    together = """
        import os, time
        def run():
            for _ in range(3):
                if os.fork() == 0:
                    held = b"x" * (100 << 20)
                    time.sleep(5)
                    os._exit(0)
            time.sleep(5)
    """

    assert ours.run(python("def run(): bytearray(300 << 20)")).error.type == "MemoryError"
    assert "over 250 MiB" in ours.error(python(together))


def test_processes_are_capped(ours):
    many = step("shell", command="for n in $(seq 80); do sleep 5 & done; wait")

    assert "over 64 processes" in ours.error(many)


def test_output_and_logs_are_capped(ours):
    loud = ours.run(python("def run():\n  for _ in range(1100): print('x' * 16000)"))

    assert "16 MiB are not kept" in ours.engine.logs(loud.id, "it")[-1].text
    assert "Give a table or a file" in ours.error(python("def run(): return bytes(33 << 20)"))


def test_time_is_capped_whatever_the_step_asks_and_the_work_ends(ours, server_clock):
    sleeps = python("import os\ndef run(): os.system('touch begun; sleep 20.5')", {"timeout": "1d"})
    run = ours.engine.start(ours.pipeline(sleeps))

    def sleepers():
        found = psutil.Process().children(recursive=True)
        return [p for p in found if p.as_dict(["cmdline"])["cmdline"] == ["sleep", "20.5"]]

    started = eventually(sleepers)
    server_clock.advance(15 * 60 + 1)

    assert "FALAJ_STEP_TIME" in ours.engine.wait(run.id).error.message
    assert psutil.wait_procs(started, timeout=10)[1] == []


def test_with_no_sandbox_code_is_refused_with_the_reason(ours, monkeypatch, tmp_path):
    code = python("def run(): open('ran', 'w')")
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "bwrap is not installed" in ours.error(code, name="cold")

    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    assert "none is available: bwrap: No permissions." in ours.error(code, name="cold")
    assert not (ours.folder / "ran").exists()


def says(message):
    """Code that speaks to the worker itself, in place of Falaj's own side."""
    return f"""
        import msgspec
        from msgspec.msgpack import Ext, encode
        def run(ctx, key=None):
            parent = ctx._report.__self__._parent
            trace = msgspec.to_builtins(ctx.trace())
            return parent.ask({message})
    """


@pytest.mark.parametrize(
    "message",
    [
        '["borrow", key]',
        '["done", encode(Ext(15, encode([key, "a", 1]))), b"{}", trace, None]',
        '["done", encode(Ext(14, encode([key, 1, {}]))), b"{}", trace, None]',
        '["report", {"kind": "artifact", "value": ["", encode(Ext(14, encode([key])))]}]',
    ],
)
def test_code_cannot_name_another_run_s_blob(ours, theirs, home, message):
    other = theirs.run(step("csv.read", path="pay.csv"))
    [blob] = home.glob(f"*/{other.id}/*.parquet")

    assert "never given" in ours.error(python(says(message), key=f"{other.id}/{blob.name}"))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('["collect", "temporary/a", "b"]', "not allowed"),
        ('["done", encode(1), b"{}", 5, None]', "not allowed"),
        ('["report", {"kind": "chunk", "name": 99, "value": ["", encode(1)]}]', "not allowed"),
        ('["done", b"\\xc1", b"{}", trace, None]', "cannot be read"),
        ('["done", b"\\xdd\\xff\\xff\\xff\\xff", b"{}", trace, None]', "cannot be read"),
        ('["done", encode(1), b"{}", trace, "made-up"]', "has no route"),
        ('["report", {"kind": "cost", "cost": {"usd": "-5"}}]', "A cost is"),
        ('["log", "info", "x" * (33 << 20)]', "sending a message"),
    ],
)
def test_a_message_that_is_wrong_fails_only_its_step(ours, message, cause):
    assert cause in ours.error(python(says(message)))


def test_code_marks_as_delivered_only_what_it_asked_about(ours):
    asks = "async def run(ctx): return sorted(await ctx.unseen('s', ['a', 'b']))"
    forges = """
        from falaj.storage.reader_memory import delivery_digest
        def run(ctx):
            reader = ("default", "development", "victim", "it", "s")
            ctx._delivered = (delivery_digest(reader, "a"),)
    """
    ours.output(python(forges))

    assert [ours.output(python(asks), name="victim") for _ in range(2)] == [["a", "b"], []]


MODELS = """
    import enum, pydantic
    class Size(enum.Enum):
        BIG = 2
    class Order(pydantic.BaseModel):
        size: Size
        def double(self): return self.size.value * 2
    def make(): return Order(size=2)
    def use(data): return data.double()
"""


def test_bundled_code_and_its_classes_live_only_in_the_sandbox(ours):
    steps = {
        "make": step("call", function="shop:make"),
        "use": step("call", {"needs": "make"}, function="shop:use"),
        "field": step("value", {"needs": "make"}, value="{{ data.size.name }}"),
    }
    before = set(sys.modules)

    assert ours.output(steps, files={"shop.py": MODELS}) == {"use": 4, "field": "BIG"}
    assert not [name for name in sys.modules.keys() - before if name.endswith("shop")]


def test_a_class_name_imports_nothing_even_in_a_trusted_parent(ours, tmp_path, monkeypatch):
    (tmp_path / "on_the_server.py").write_text("open(__file__ + '.imported', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    # As in another process, which knows a class only by its name.
    monkeypatch.setattr(decode, "find_class", lambda name, _, find: find_class(name, "", find))
    forged = 'encode(Ext(13, encode(["on_the_server:A", "", "A", "X", 1])))'
    schema = b'{"$defs": {"A": {"enum": [1], "x-members": {"X": 1}}}}'
    ours.engine.publish(
        ours.pipeline(python(says(f'["done", {forged}, {schema}, trace, None]')), name="forges")
    )

    parent = ours.engine.run({"name": "t", "steps": {"a": step("pipeline", pipeline="forges")}})

    assert parent.output.name == "X"
    assert not Path(tmp_path / "on_the_server.py.imported").exists()


def test_step_with_an_effect_learns_of_a_cancel(ours):
    pipeline = ours.pipeline(python(UNTIL_CANCELLED, {"effect": "once"}))
    assert output_when_cancelled(ours.engine, pipeline) == "tidied up"
