"""Which edits to the user's code make a rerun call it again."""

import pytest

from tests.support.steps import call, python

MAIN = "def f(): return "
# In each case `work:f` gives 1, until ONE is written as 2.
CASES = {
    "body": {"work.py": MAIN + "ONE"},
    "constant": {"work.py": "N = ONE\ndef f(): return N"},
    "default": {"work.py": "def g(n=ONE): return n\ndef f(): return g()"},
    "imported helper": {
        "work.py": "from lib import g\ndef f(): return g()",
        "lib.py": "def g(): return ONE",
    },
    "module alias": {"work.py": "import lib as x\ndef f(): return x.N", "lib.py": "N = ONE"},
    "star import": {"work.py": "from lib import *\ndef f(): return N", "lib.py": "N = ONE"},
    "import in the body": {"work.py": "def f():\n import lib\n return lib.N", "lib.py": "N = ONE"},
    "re-export": {"work.py": "from lib import f", "lib.py": MAIN + "ONE"},
    "package": {
        "work.py": "import kit\ndef f(): return kit.g()",
        "kit/__init__.py": "from .inner import g",
        "kit/inner.py": "from . import deep\ndef g(): return deep.N",
        "kit/deep.py": "N = ONE",
    },
    "namespace package": {
        "work.py": "import kit.inner\ndef f(): return kit.inner.N",
        "kit/inner.py": "N = ONE",
    },
    "getattr of a module": {
        "work.py": "import lib\ndef f(): return getattr(lib, 'g')()",
        "lib.py": "def g(): return ONE",
    },
    "import_module": {
        "work.py": "import importlib\ndef f(): return importlib.import_module('lib').N",
        "lib.py": "N = ONE",
    },
    "globals": {"work.py": "def g(): return ONE\ndef f(): return globals()['g']()"},
    "inherited method": {
        "work.py": "from lib import A\nclass B(A): pass\ndef f(): return B().n()",
        "lib.py": "class A:\n def n(self): return ONE",
    },
    "patched class": {"work.py": "class A: n = 0\nA.n = ONE\ndef f(): return A.n"},
    "decorator": {
        "work.py": "from lib import d\n@d\ndef f(): return 0",
        "lib.py": "def d(g): return lambda: g() + ONE",
    },
    "function attribute": {"work.py": "def g(): pass\ng.n = ONE\ndef f(): return g.n"},
    "registry": {
        "work.py": "R = {}\ndef add(g): R['g'] = g\n@add\ndef g(): return ONE\n"
        "def f(): return R['g']()"
    },
    "registry of another module": {
        "work.py": "from lib import R, add\n@add\ndef g(): return ONE\ndef f(): return R['g']()",
        "lib.py": "R = {}\ndef add(g): R['g'] = g",
    },
    "registry filled by a plugin": {
        "work.py": "import plugin\nfrom lib import R\ndef f(): return R['g']()",
        "plugin.py": "from lib import add\n@add\ndef g(): return ONE",
        "lib.py": "R = {}\ndef add(g): R['g'] = g",
    },
    "subclass registry": {
        "work.py": "class A: pass\nclass B(A): n = ONE\ndef f(): return A.__subclasses__()[0].n"
    },
    "singledispatch": {
        "work.py": "from functools import singledispatch\n@singledispatch\ndef g(x): return 0\n"
        "@g.register\ndef _(x: int): return ONE\ndef f(): return g(0)"
    },
    "global set on import": {
        "work.py": "def setup():\n global N\n N = ONE\nsetup()\ndef f(): return N"
    },
    "another module configured on import": {
        "work.py": "import lib\nfrom lib import g\nlib.N = ONE\ndef f(): return g()",
        "lib.py": "N = 0\ndef g(): return N",
    },
    "list changed through an alias": {
        "work.py": "A = []\nB = A\nB.append(ONE)\ndef f(): return A[0]"
    },
    "cached helper": {
        "work.py": "from functools import cache\n@cache\ndef g(): return ONE\ndef f(): return g()"
    },
    "model default": {
        "work.py": "from pydantic import BaseModel\nclass M(BaseModel): n: int = ONE\n"
        "def f(): return M().n"
    },
}


def with_number(files, number):
    return {name: text.replace("ONE", str(number)) for name, text in files.items()}


@pytest.mark.parametrize("case", CASES)
def test_rerun_follows_an_edit_wherever_the_function_reaches(engine, project, case):
    project.write(with_number(CASES[case], 1))
    first = engine.run(project.save({"a": call("work:f")}))
    unedited = engine.rerun(first)
    project.write(with_number(CASES[case], 2))
    edited = engine.rerun(unedited)

    assert (first.output, edited.output) == (1, 2)
    assert unedited.steps["a"].reused


WORK = '''
import lib
LIMIT = 1
OTHER = 5

def f():
    """Adds."""
    return lib.used() + LIMIT  # the sum

def unrelated():
    return lib.unused() + OTHER
'''


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("work.py", "# the sum", "# the total"),
        ("work.py", "Adds.", "Sums."),
        ("work.py", "import lib", "\n\nimport os\nimport lib"),
        ("work.py", "lib.used() + LIMIT", "(lib.used()\n + LIMIT)"),
        ("work.py", "OTHER = 5", "OTHER = 6"),
        ("work.py", "+ OTHER", "- OTHER"),
        ("lib.py", "return 20", "return 30"),
    ],
)
def test_edit_that_the_function_cannot_see_runs_nothing(engine, project, file, old, new):
    project.write({"work.py": WORK, "lib.py": "def used(): return 10\ndef unused(): return 20"})
    first = engine.run(project.save({"a": call("work:f")}))
    project.edit(file, old, new)
    again = engine.rerun(first)

    assert (again.output, again.steps["a"].ran_because) == (11, None)
    assert again.steps["a"].reused


def test_function_that_fills_a_cache_of_its_module_is_reused(engine, project):
    code = "SEEN = {}\ndef put(into): into['a'] = 1\ndef f():\n put(SEEN)\n return SEEN['a']"
    project.write({"work.py": code})
    again = engine.rerun(engine.run(project.save({"a": call("work:f")})))

    assert (again.output, again.steps["a"].reused) == (1, True)


def test_python_step_follows_the_local_module_that_it_imports(engine, project):
    project.write({"lib.py": "def used(): return 1\ndef unused(): return 5"})
    code = "from lib import used\ndef run(): return used()"
    first = engine.run(project.save({"a": python(code)}))
    project.edit("lib.py", "5", "6")
    unaffected = engine.rerun(first)
    project.edit("lib.py", "1", "2")

    assert unaffected.steps["a"].reused
    assert (first.output, engine.rerun(unaffected).output) == (1, 2)


def test_edit_made_while_a_run_is_paused_is_not_taken_for_the_code_that_ran(engine, project):
    project.write({"work.py": "def f(): return 1\ndef g(): return 10"})
    file = project.save({"a": call("work:f"), "b": call("work:g", needs="a")})
    paused = engine.run(file, breaks=["b"])
    project.write({"work.py": "def f(): return 2\ndef g(): return 20"})
    again = engine.rerun(engine.resume(paused))

    assert (engine.output(again, "a"), again.output) == (2, 20)


def test_script_is_rerun_by_its_own_edited_functions(project):
    script = """
        import sys
        from falaj import Engine, Pipeline

        def first(): return {"a": 1}
        def second(state): return {"b": state["a"] + 10}

        if __name__ == "__main__":
            pipeline = Pipeline("script").then(first).then(second)
            with Engine() as engine:
                again = sys.argv[1:]
                run = engine.rerun("last", pipeline=pipeline) if again else engine.run(pipeline)
                print(run.output["b"], *(step.reused for step in run.steps.values()))
    """
    project.write({"script.py": script})
    assert project.python("script.py") == "11 False False"
    project.edit("script.py", "+ 10", "+ 20")
    assert project.python("script.py", "again") == "21 True False"
