import io
import zipfile

import pptx
import pytest

from tests.steps.documents.samples import WORD, word

RUNS = [
    *[("10", None), ("3", "sup"), (" 10", None), ("-6", "sup"), (" 101", None), ("2", "sub")],
    *[(" 2", None), ("n", "sup"), (" 350", None), ("1,2", "sup"), (" 1", None), ("st", "sup")],
]
SHOWN = "10³ 10⁻⁶ 101₂ 2^(n) 350^(1,2) 1st"


@pytest.fixture
def text_of(read_file):
    return lambda name, content: read_file(name, content, "document.read").output["text"]


def test_html(text_of):
    line = "".join(f"<{tag}>{text}</{tag}>" if tag else text for text, tag in RUNS)
    page = f"<p>{line}</p><table><tr><td>2<sup>3<sup>4</sup></sup><td><sup>5</sup>6</table>"
    assert text_of("a.html", page) == f"{SHOWN}\n\n2^(3⁴) | ⁵6"


def word_line(styles):
    runs = (
        f'<w:r><w:rPr>{styles.get(tag, "")}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'
        for text, tag in RUNS
    )
    return f"<w:p>{''.join(runs)}</w:p>"


ALIGNED = {
    tag: f'<w:vertAlign w:val="{name}script"/>' for tag, name in [("sup", "super"), ("sub", "sub")]
}


def test_word(text_of):
    line = word_line(ALIGNED)
    text = text_of("a.docx", word(f"{line}<w:tbl><w:tr><w:tc>{line}</w:tc></w:tr></w:tbl>"))
    assert text.startswith(f"{SHOWN}\n\n| {SHOWN} |")


def test_word_with_character_styles(text_of):
    file = io.BytesIO(word(word_line({tag: f'<w:rStyle w:val="1-{tag}"/>' for tag in ALIGNED})))
    styles = "".join(
        f'<w:style w:type="character" w:styleId="1-{tag}"><w:rPr>{aligned}</w:rPr></w:style>'
        for tag, aligned in ALIGNED.items()
    )
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("word/styles.xml", f'<w:styles xmlns:w="{WORD}">{styles}</w:styles>')
    assert text_of("a.docx", file.getvalue()) == SHOWN


def test_powerpoint(text_of):
    deck, file = pptx.Presentation(), io.BytesIO()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    cell = slide.shapes.add_table(1, 1, 0, 0, 1, 1).table.cell(0, 0)
    for frame in (
        slide.shapes.title.text_frame,
        cell.text_frame,
        slide.notes_slide.notes_text_frame,
    ):
        for text, tag in RUNS:
            run = frame.paragraphs[0].add_run()
            run.text = text
            run.font._element.set("baseline", {"sup": "30000", "sub": "-25000", None: "0"}[tag])
    deck.save(file)
    assert text_of("a.pptx", file.getvalue()).count(SHOWN) == 3
