"""`document.read` of PDF, Word and PowerPoint, checked by the sum of the numbers in the text."""

import common  # isort: skip  # noqa: F401

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from trial import Trial, feature, step

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.documents import samples

SUM = "{{ steps.s0.text.split('Owed ')[1:] | map('truncate', 9, true, '', 0) | map('int') | sum }}"


def word_paragraphs(*texts: str) -> bytes:
    return samples.word("".join(samples.paragraph(*text.partition("water")) for text in texts))


def word_rows(*texts: str) -> bytes:
    return samples.word(samples.word_table(*(text.partition("water") for text in texts)))


def slides(*texts: str) -> bytes:
    return samples.slides(*texts, notes="Ask whether it has been paid.")


def reading(suffix: str, make: Callable[..., bytes], lines: int, trial: Trial) -> None:
    columns = [trial.numbers() for _ in range(lines)]
    texts = (
        "\n".join(f"Owed {amount} for water drawn from the upper channel" for amount in amounts)
        for amounts in zip(*columns, strict=True)
    )
    (trial.folder / f"in.{suffix}").write_bytes(make(*texts))
    document = trial.write({"s0": step("document.read", path=f"in.{suffix}")}, output=SUM)
    trial.time_run(document, sum(map(sum, columns)))


for name, suffix, what, size, make, lines in (
    ("pdf", "pdf", "a PDF of {} pages", 20, samples.pdf, 30),
    ("docx", "docx", "{} paragraphs of Word", 200, word_paragraphs, 1),
    ("docx-table", "docx", "a Word table of {} rows", 100, word_rows, 1),
    ("pptx", "pptx", "{} slides with notes", 20, slides, 1),
):
    feature(f"`document.read`, {what}", size, f"read-{name}")(partial(reading, suffix, make, lines))
