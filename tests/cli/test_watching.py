import signal
from pathlib import Path

WRITER = """
import pathlib

def touch(data):
    pathlib.Path("in/made.csv").write_text("n\\n{}\\n")
"""


def until_watching(process):
    said = ""
    for line in process.stderr:
        if line.startswith("Watching"):
            return said
        said += line
    raise AssertionError(f"It stopped watching:\n{said}")


def test_watch_reruns_on_each_save_and_survives_faults(spawn, document):
    Path("in").mkdir()
    Path("in/mine.csv").write_text("n\n1\n")
    Path("writer.py").write_text(WRITER.format(2))
    steps = {
        "read": {"uses": "csv.read", "with": {"path": "{{ inputs.folder }}/*.csv"}},
        "touch": {"uses": "call", "needs": "read", "with": {"function": "writer:touch"}},
    }
    process = spawn("run", document(steps), "-i", "folder=in", "--watch")
    until_watching(process)

    def after_saving(file, content):
        Path(file).write_text(content)
        said = until_watching(process)
        # The run writes a file that it reads, which must never be the cause.
        assert said.startswith(f"\n{file} changed.\n")
        return said

    good = Path("pipeline.json").read_text()
    assert "Ran read: in/*.csv changed" in after_saving("in/mine.csv", "n\n1\n5\n")
    assert "Found 1 problem" in after_saving("pipeline.json", "{")
    assert "Reused read" in after_saving("pipeline.json", good)
    assert "SyntaxError" in after_saving("writer.py", "def (")
    assert "touch  completed" in after_saving("writer.py", WRITER.format(3))
    assert "orders.csv" in after_saving("pipeline.json", good.replace("*.csv", "orders.csv"))
    assert "read   completed" in after_saving("in/orders.csv", "n\n1\n")
    process.send_signal(signal.SIGINT)
    assert process.finish().status == 0


def test_watch_follows_a_child_document(spawn, document):
    Path("child.yaml").write_text("name: child\nsteps: {a: {value: 1}}")
    steps = {"inner": {"uses": "pipeline", "with": {"pipeline": "child.yaml"}}}
    process = spawn("run", document(steps), "--watch")
    until_watching(process)

    Path("child.yaml").write_text("name: child\nsteps: {a: {value: 22}}")

    assert until_watching(process).startswith("\nchild.yaml changed.\n")
    process.send_signal(signal.SIGINT)
    assert process.finish().status == 0


def test_watch_refuses_what_it_cannot_do(falaj, document):
    assert falaj("run", "absent.yaml", "--watch").status == 2
    assert falaj("run", document({"a": {"value": 1}}), "--watch", "--detach").status == 2


def test_watch_cancels_the_paused_run_that_it_replaces(falaj, document, spawn):
    process = spawn("run", document({"a": {"value": 1}}), "--watch", "--break", "a")
    until_watching(process)
    document({"a": {"value": 22}})
    until_watching(process)
    process.send_signal(signal.SIGINT)
    process.finish()

    assert [run["status"] for run in falaj("runs", "--json").json] == ["paused", "cancelled"]
