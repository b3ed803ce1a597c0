from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from falaj.cli.escaping import json_text, one_line
from falaj.cli.views.board import Board
from falaj.cli.views.preview import Preview
from falaj.cli.views.screen import plain
from falaj.cli.views.timeline import bars
from falaj.contract.results import StepSummary

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def step(status):
    return StepSummary(status, "call", 1)


def shown(value, width=80):
    return [plain(line) for line in Preview(value, width).lines]


def test_controls_are_escaped_and_every_script_is_kept():
    assert one_line("مسقط\x1b\n\x9b\u202e\ud800") == r"مسقط\x1b\n\x9b\u202e\ud800"
    assert json_text("مسقط\x1b\x9b\u202e\ud800") == r'"مسقط\u001b\u009b\u202e\ud800"'


def test_a_huge_board_shows_failures_and_running_steps_within_its_height():
    board = Board({f"s{n}": step("pending") for n in range(20_000)})
    for n in range(15_000):
        board.add(f"s{n}", step("failed" if n == 7 else "completed"))
    board.add("s15000", step("running"))

    lines = [line.plain for line in board.lines(80, NOW, most=10)]

    assert len(lines) == 11
    assert lines[0].startswith("✗ s7 ") and lines[-2].startswith("● s15000")
    assert lines[-1] == "20,000 steps: 14,999 completed, 1 failed, 1 running, 4,999 pending"


def test_an_item_is_done_once_none_of_its_steps_is_unfinished():
    board = Board({"each": step("running")})
    changes = {"[0].a": "completed", "[0].b": "running", "[1].a": "failed", "[2].a": "completed"}
    for path, status in changes.items():
        board.add(f"each{path}", step(status))
    assert str(board.rows["each"].items) == "2 items done, 1 failed"

    board.add("each[0].b", step("completed"))
    board.add("each[1].a", step("completed"))
    assert str(board.rows["each"].items) == "3 items done"


@pytest.mark.parametrize("width", [50, 80, 200])
def test_a_wide_table_fits_without_cutting_a_number(width):
    row = {"big": 10**30, "small": Decimal("1E-7"), **{f"c{n}": "東京" * 50 for n in range(40)}}

    preview = Preview([row, row], width)

    assert max(line.cell_len for line in preview.lines) <= width
    assert preview.lines[2].plain.split()[:2] == [str(10**30), "0.0000001"]
    assert preview.is_partial and "not shown" in preview.lines[-1].plain


def test_an_arabic_cell_is_kept_apart_from_the_next():
    line = Preview([{"city": "مسقط", "n": 1}] * 2, 80).lines[2]

    assert (line.plain, line.cell_len) == ("مسقط\u200e  1", 7)


@pytest.mark.parametrize(
    "value",
    [list(range(10_000)), "line\n" * 10_000, "x" * 10_000, dict.fromkeys(range(10_000))],
    ids=["list", "lines", "line", "mapping"],
)
def test_a_large_value_is_cut_and_says_so(value):
    assert len("\n".join(shown(value))) < 1000 and Preview(value, 80).is_partial


@pytest.mark.parametrize(
    ("value", "line"), [(None, "null"), ("", '""'), ([], "[]"), ("[b]:smile:", "[b]:smile:")]
)
def test_a_small_value_is_shown_as_it_is(value, line):
    assert shown(value) == [line]


def test_bars_keep_overlaps_and_leave_out_a_pause():
    seconds = {"a": (0, 4), "beside": (2, 6), "instant": (6, 6), "next day": (86_400, 86_404)}
    spans = {k: tuple(NOW + timedelta(seconds=s) for s in span) for k, span in seconds.items()}

    assert list(bars(spans, 10).values()) == ["━━━━", "  ━━━━", "      ╸", "      ━━━━"]
