"""The filled fields of a PDF's form."""

import pytest

from tests.steps.documents.samples import pdf_of

DRAWN = "BT /F 12 Tf 50 700 Td (Invoice) Tj ET"
OPTIONS = "/Opt [[(1) (Sur)] [(2) (Nizwa)] [(3) (Ibri)]]"


def box(state):
    return f"/FT /Btn /V /{state} /AS /{state} /AP << /N << /Yes 3 0 R /Off 3 0 R >> >>"


def form(*fields, more=""):
    """Two pages, with the fields on the second."""
    widgets = " ".join(f"{7 + at} 0 R" for at in range(len(fields)))
    page = (
        "/Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 3 0 R /Resources "
        "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    )
    return pdf_of(
        [
            f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [{widgets}] {more} >> >>",
            "<< /Type /Pages /Count 2 /Kids [5 0 R 6 0 R] >>",
            f"<< /Length {len(DRAWN)} >>\nstream\n{DRAWN}\nendstream",
            "<< >>",
            f"<< {page} >>",
            f"<< {page} /Annots [{widgets}] >>",
            *(f"<< /Type /Annot /Subtype /Widget /Rect [9 9 99 29] {it} >>" for it in fields),
        ]
    )


@pytest.fixture
def pages(read_file):
    def read(content):
        return [it["text"] for it in read_file("a.pdf", content, "document.read").output["pages"]]

    return read


@pytest.mark.parametrize("more", ["", "/NeedAppearances true", "/XFA []"])
def test_filled_fields_follow_the_text_of_their_page(pages, more):
    fields = {
        "/T (total) /FT /Tx /V (9750.00)": "total: 9750.00",
        r"/T (to) /FT /Tx /Ff 4096 /V (Ali\rSur)": "to: Ali\nSur",
        "/T (arabic) /FT /Tx /V <FEFF06410644062C>": "arabic: فلج",
        f"/T (paid) {box('Yes')}": "paid: Yes",
        f"/T (town) /FT /Ch /Ff 131072 {OPTIONS} /V (2)": "town: Nizwa",
        f"/T (typed) /FT /Ch /Ff 393216 {OPTIONS} /V (Bahla)": "typed: Bahla",
        f"/T (towns) /FT /Ch /Ff 2097152 {OPTIONS} /V [(1) (3)]": "towns: Sur, Ibri",
    }

    assert pages(form(*fields, more=more)) == ["Invoice", "\n".join(["Invoice", *fields.values()])]


def test_fields_that_show_nothing_are_left_out(pages):
    fields = [
        "/T (empty) /FT /Tx",
        "/T (hidden) /FT /Tx /F 2 /V (x)",
        "/T (password) /FT /Tx /Ff 8192 /V (x)",
        f"/T (unpaid) {box('Off')}",
    ]

    assert pages(form(*fields)) == ["Invoice", "Invoice"]
