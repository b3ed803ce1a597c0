import io
import zipfile

import pptx
import pytest
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI

from tests.steps.documents.samples import WORD, paragraph, slides, word
from tests.steps.tabular.workbooks import with_part

RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
DRAWING = "http://schemas.openxmlformats.org/drawingml/2006"
SMART_ART = f"""
<d:dataModel xmlns:d="{DRAWING}/diagram" xmlns:a="{DRAWING}/main"><d:ptLst>
  <d:pt><d:t><a:p><a:endParaRPr/></a:p></d:t></d:pt>
  <d:pt><d:t><a:p><a:r><a:t>Dig</a:t></a:r></a:p></d:t></d:pt>
  <d:pt><d:t><a:p>
    <a:r><a:t>Pump 10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>3</a:t></a:r>
  </a:p></d:t></d:pt>
</d:ptLst></d:dataModel>"""
MARGINS = {
    "header1": ("header", "default", paragraph("Invoice ", "77")),
    "header2": ("header", "first", paragraph("Draft") + paragraph("Invoice 77")),
    "footer1": ("footer", "default", "<w:p><w:r><w:t>VAT</w:t><w:tab/><w:t>OM1</w:t></w:r></w:p>"),
    "footer2": ("footer", "even", paragraph("Overleaf")),
}


def letter(switch="", settings="", header=None):
    margins = MARGINS | ({"header1": ("header", "default", header)} if header else {})
    references = "".join(
        f'<w:{kind}Reference xmlns:r="{RELATED}" w:type="{pages}" r:id="{name}"/>'
        for name, (kind, pages, _) in MARGINS.items()
    )
    file = io.BytesIO(word(f"{paragraph('Pay soon.')}<w:sectPr>{references}{switch}</w:sectPr>"))
    kinds = {name: kind for name, (kind, *_) in MARGINS.items()} | {"data1": "diagramData"}
    links = "".join(
        f'<Relationship Id="{name}" Type="{RELATED}/{kind}" Target="{name}.xml"/>'
        for name, kind in kinds.items()
    )
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr("word/data1.xml", SMART_ART)
        for name, (*_, text) in {**margins, "settings": [settings]}.items():
            archive.writestr(f"word/{name}.xml", f'<w:part xmlns:w="{WORD}">{text}</w:part>')
    return file.getvalue()


@pytest.mark.parametrize(
    ("switches", "first", "last"),
    [
        ({}, [], []),
        ({"switch": '<w:titlePg w:val="0"/>'}, [], []),
        ({"switch": "<w:titlePg/>"}, ["Draft", "Invoice 77"], []),
        ({"settings": "<w:evenAndOddHeaders/>"}, [], ["Overleaf"]),
    ],
)
def test_word_gives_its_smart_art_and_the_headers_and_footers_that_show(
    read_file, switches, first, last
):
    text = read_file("a.docx", letter(**switches), "document.read").output["text"]

    lines = ["Invoice 77", *first, "Pay soon.", "Dig", "Pump 10³", "VAT OM1", *last]
    assert text.split("\n\n") == lines


def test_a_header_keeps_repeated_values_and_drops_words_own_copies(read_file):
    moved = "<w:moveFrom><w:r><w:t>old</w:t></w:r></w:moveFrom>"
    number = f"<w:p>{moved}<w:r><w:t>A</w:t><w:noBreakHyphen/><w:t>1</w:t></w:r></w:p>"
    header = f"{paragraph('5 May') * 2}<Fallback>{paragraph('5 May')}</Fallback>{number}"

    text = read_file("a.docx", letter(header=header), "document.read").output["text"]

    assert text.split("\n\n")[:4] == ["5 May", "5 May", "A\u20111", "Pay soon."]


def test_a_header_does_not_hide_that_the_pages_have_no_text(read_file):
    bare = with_part(letter(), "word/document.xml", lambda xml: xml.replace(b"Pay soon.", b""))
    bare = with_part(bare, "word/data1.xml", lambda xml: b"<empty/>")

    assert "may be a scan" in read_file("a.docx", bare, "document.read").error


def test_smart_art_comes_with_its_slide_before_the_notes(read_file):
    deck, file = pptx.Presentation(io.BytesIO(slides("One", "Two"))), io.BytesIO()
    part = Part(PackURI("/ppt/diagrams/data1.xml"), "text/xml", None, SMART_ART.encode())
    deck.slides[1].part.relate_to(part, f"{RELATED}/diagramData")
    deck.save(file)

    one, two = read_file("a.pptx", file.getvalue(), "document.read").output["pages"]

    assert "Dig" not in one["text"]
    assert two["text"] == "# Two\nDig\nPump 10³\n\n### Notes:\nSay Two"
