"""Documents for the tests, made as they run."""

import io
import zipfile

import pptx
from PIL import Image

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def pdf(*pages, locked=False):
    """A page for each text. None makes one with only a picture, as a scanner does."""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids ["
        + " ".join(f"{6 + 2 * index} 0 R" for index in range(len(pages)))
        + "] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        "<< /Title (Water shares) /Author (Records office) "
        "/CreationDate (D:20260131093000+04'00') >>",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>",
    ]
    for text in pages:
        drawn = "BI /W 1 /H 1 /CS /G /BPC 8 ID x EI"
        if text is not None:
            drawn = f"BT /F 12 Tf 14 TL 50 700 Td {' T* '.join(f'({t}) Tj' for t in text.splitlines())} ET"  # noqa: E501
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /F 3 0 R >> >> >>",
            f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream",
        ]
    return pdf_of(objects, locked)


def pdf_of(objects, locked=False):
    """The first object is the catalog, the fourth the metadata and the fifth any lock."""
    body, index = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size, lock = len(objects) + 1, "/Encrypt 5 0 R /ID [<00> <00>]" if locked else ""
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R /Info 4 0 R {lock} >>"
    return f"{body}xref\n0 {size}\n{index}{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode()


def paragraph(*runs):
    """Every second run is bold."""
    styles = ["", "<w:rPr><w:b/></w:rPr>"]
    xml = (
        f'<w:r>{styles[at % 2]}<w:t xml:space="preserve">{text}</w:t></w:r>'
        for at, text in enumerate(runs)
    )
    return f"<w:p>{''.join(xml)}</w:p>"


def word_table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def word(body):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "word/document.xml",
            f'<w:document xmlns:w="{WORD}"><w:body>{body}</w:body></w:document>',
        )
        archive.writestr(
            "docProps/core.xml",
            '<core xmlns:dc="dc"><dc:title>Water shares</dc:title><dc:creator>Records office'
            "</dc:creator><dc:modified>2026-01-31T05:30:00Z</dc:modified></core>",
        )
    return out.getvalue()


def slides(*titles, notes="Say {}"):
    """None makes a slide with only a picture."""
    deck, out = pptx.Presentation(), io.BytesIO()
    for title in titles:
        slide = deck.slides.add_slide(deck.slide_layouts[5])
        if title is None:
            picture = io.BytesIO()
            Image.new("L", (1, 1)).save(picture, "PNG")
            slide.shapes.add_picture(picture, 0, 0)
        else:
            slide.shapes.title.text = title
            slide.notes_slide.notes_text_frame.text = notes.format(title)
    deck.save(out)
    return out.getvalue()
