"""Reruns of functions that have no file: closures, and a notebook's cells."""

from functools import partial

import pytest

from falaj import Pipeline

# In each case `f` gives 1 after the first cell, and 2 after the second.
CELLS = {
    "function": ("def f(): return 1", "def f(): return 2"),
    "global": ("N = 1\ndef f(): return N", "N = 2"),
    "helper": ("def g(): return 1\ndef f(): return g()", "def g(): return 2"),
    "mapping": ("C = {'n': 1}\ndef f(): return C['n']", "C['n'] = 2"),
    "counter": (
        "from collections import Counter\nC = Counter(n=1)\ndef f(): return C['n']",
        "C['n'] = 2",
    ),
    "defaultdict": (
        "from collections import defaultdict\nC = defaultdict(int, n=1)\ndef f(): return C['n']",
        "C['n'] = 2",
    ),
    "property": (
        "class A:\n @property\n def n(self): return 1\ndef f(): return A().n",
        "class A:\n @property\n def n(self): return 2",
    ),
    "base class": (
        "class A: n = 1\nclass B(A): pass\ndef f(): return B.n",
        "class A: n = 2\nclass B(A): pass",
    ),
    "private attribute": ("class A: _n = 1\ndef f(): return A._n", "class A: _n = 2"),
    "instance": ("class A: pass\na = A()\na.n = 1\ndef f(): return a.n", "a.n = 2"),
    "model default": (
        "from pydantic import BaseModel\nclass M(BaseModel): n: int = 1\ndef f(): return M().n",
        "class M(BaseModel): n: int = 2",
    ),
    "enum": (
        "from enum import Enum\nclass E(Enum): A = 1\ndef f(): return E.A.value",
        "class E(Enum): A = 2",
    ),
    "frame": (
        "import polars as pl\nT = pl.DataFrame({'n': [1]})\ndef f(): return T.item()",
        "T = pl.DataFrame({'n': [2]})",
    ),
    "lazy frame": (
        "import polars as pl\nT = pl.LazyFrame({'n': [1]})\ndef f(): return T.collect().item()",
        "T = pl.LazyFrame({'n': [2]})",
    ),
    "expression": (
        "import polars as pl\nE = pl.lit(1) + 0\ndef f(): return pl.select(E).item()",
        "E = pl.lit(2) + 0",
    ),
    "long series": (
        "import polars as pl\nS = pl.Series([1] * 99)\ndef f(): return S[50]",
        "S[50] = 2",
    ),
    "mapping that is also written": (
        "C = {'n': 1}\ndef f():\n C['used'] = True\n return C['n']",
        "C['n'] = 2",
    ),
}


def alone(function):
    return Pipeline("live").step("a", function)


@pytest.mark.parametrize("case", CELLS)
def test_rerun_follows_what_a_later_cell_redefines(engine, case):
    notebook = {"__name__": "notebook"}
    exec(CELLS[case][0], notebook)
    first = engine.run(alone(notebook["f"]))
    exec(CELLS[case][1], notebook)

    assert (first.output, engine.rerun(first, pipeline=alone(notebook["f"])).output) == (1, 2)


def test_cell_run_again_unchanged_is_reused(engine):
    notebook = {"__name__": "notebook"}
    exec("N = 1\ndef f(): return N", notebook)
    first = engine.run(alone(notebook["f"]))
    exec("# moved down\nN = 1\ndef f(): return N", notebook)

    assert engine.rerun(first, pipeline=alone(notebook["f"])).steps["a"].reused


def closure(number):
    return lambda: number


def same(number):
    return number


@pytest.mark.parametrize("make", [closure, lambda number: partial(same, number)])
def test_function_is_reused_only_while_it_holds_the_same_values(engine, make):
    first = engine.run(alone(make(1)))

    assert engine.rerun(first, pipeline=alone(make(1))).steps["a"].reused
    assert engine.rerun(first, pipeline=alone(make(2))).output == 2
    assert engine.rerun(first).output == 1
