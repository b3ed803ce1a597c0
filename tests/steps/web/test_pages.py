from datetime import date

import pytest

from tests.support.corpus import CORPUS, needs_corpus
from tests.support.http_server import Reply

SENTENCE = "The channel carries water from the mountain to the palms, and each farm has its turn. "
ARTICLE = f"""<!doctype html><html lang="en"><head><title> Water
    shares </title><meta name="description" content="How turns work">
    <meta property="article:published_time" content="2026-03-04T10:00:00Z"></head><body>
    <nav><a href="/">Home</a> <a href="/about">About us</a></nav>
    <article><h1>Water shares</h1><p>{SENTENCE * 3}</p><p>At night, {SENTENCE * 2}</p></article>
    <footer>All rights reserved</footer><script>track()</script></body></html>"""
SHOP = """<base href="/shop/"><ul>
    <li class="item" data-id="1"><a href="dates?a=1&amp;b=2"><b>Da</b>tes</a>
    <i>3<span hidden>0</span></i>
    <li class="item" data-id="2"><a href="https://limes.test/"><img alt="Limes"></a></ul>
    <a href="#top">Top</a><a href="javascript:go()">Go</a><a href="http://[bad">Bad</a>
    <a href="dates?a=1&b=2">Again</a>"""


@pytest.fixture
def page(step, server):
    def read(content, type="text/html", **settings):
        return step("web.read", server.serve(Reply(content, type=type)), **settings)

    return read


def test_the_main_text_comes_without_menus(page, server):
    output = page(ARTICLE).output

    text = output.pop("text")
    assert SENTENCE * 2 in text and "At night" in text
    assert not any(noise in text for noise in ("About us", "rights reserved", "track"))
    assert output == {
        "url": f"{server.url}/it",
        "title": "Water shares",
        "description": "How turns work",
        "author": None,
        "published": date(2026, 3, 4),
        "language": "en",
    }


@needs_corpus
def test_a_public_blog_post(page):
    text = page((CORPUS / "documents" / "blog_post.html").read_bytes()).output["text"]

    assert "an example where high cost can easily prevent a generic complex" in text
    assert "Skip to main content" not in text


@pytest.mark.parametrize(
    ("content", "type", "text"),
    [
        ('<meta charset="windows-1256"><p>مسقط</p>'.encode("cp1256"), "text/html", "مسقط"),
        ('<?xml version="1.0" encoding="utf-8"?><p>مسقط</p>', "application/xhtml+xml", "مسقط"),
        ("<p>مسقط ".encode() + b"\xd9</p>", None, "مسقط \ufffd"),
        ("a < b\n  c", "text/plain", "a < b\n  c"),
        ("<div>a<br>b  <b>c</b><p>d</p><pre>e\n  f</pre></div>", "text/html", "a\nb c\nd\ne\n  f"),
        ("<div>" * 1000 + "deep", "text/html", "deep"),
    ],
    ids=range(6),
)
def test_text_by_selector_is_what_a_browser_shows(page, content, type, text):
    assert page(content, type, extract="text", selector="body, div").output["text"] == text


def test_links_are_whole_and_listed_once(page, server):
    assert page(SHOP, extract="links", selector="ul, body").output.rows()[:2] == [
        (f"{server.url}/shop/dates?a=1&b=2", "Dates"),
        ("https://limes.test/", "Limes"),
    ]
    assert page(SHOP, extract="links").output.height == 3


def test_a_selector_gives_a_row_for_each_match(page, server):
    fields = {"id": "@data-id", "name": "a", "url": "a@href", "stock": "i"}

    assert page(SHOP, selector="li.item", fields=fields).output.rows() == [
        ("1", "Dates", f"{server.url}/shop/dates?a=1&b=2", "3"),
        ("2", "", "https://limes.test/", None),
    ]
    assert page(SHOP, selector="a > b").output.to_dicts() == [{"text": "Da", "html": "<b>Da</b>"}]


def test_finding_nothing_is_an_error_unless_allowed(page):
    assert "has no match for '.gone'" in page(SHOP, selector=".gone").error
    assert page(SHOP, selector=".gone", allow_empty=True).output.columns == ["text", "html"]


def table(*rows, start="<table>"):
    cells = (
        "".join(cell if cell.startswith("<t") else f"<td>{cell}" for cell in row) for row in rows
    )
    return start + "".join(f"<tr>{row}" for row in cells) + "</table>"


def test_a_table_is_typed_and_its_spans_are_filled(page):
    content = table(
        ["<th colspan=4>Harvest"],
        ["<th rowspan=2>Region", "<th rowspan=2>Code", "<th colspan=2>Tonnes"],
        ["<th>2025", "<th>2026"],
        ['<td rowspan=2>North "A"', "007", "1,200", "<td><span style='display: none'>9</span>2.5"],
        ["008", "30"],
        start='<table lang="en-GB">',
    )

    assert page(content, extract="table").output.to_dicts() == [
        {"Region": 'North "A"', "Code": "007", "Tonnes 2025": 1200, "Tonnes 2026": 2.5},
        {"Region": 'North "A"', "Code": "008", "Tonnes 2025": 30, "Tonnes 2026": None},
    ]


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        ([["a", "1"], ["b", "2"]], {}, {"column_1": ["a", "b"], "column_2": [1, 2]}),
        ([["name", "n"], ["a", "1"], ["b", ""]], {}, {"name": ["a", "b"], "n": [1, None]}),
        ([["a", "a"], ["x<br>y", "2"]], {"header": True}, {"a": ["x\ny"], "a_2": [2]}),
        ([["<th>n"], ["1"], ["n/a"]], {"nulls": ["n/a"]}, {"n": [1, None]}),
        (
            [["<th>Size", "3"], ["<th>Age", "4"]],
            {},
            {"column_1": ["Size", "Age"], "column_2": [3, 4]},
        ),
        ([["", "<th>n"], ["<th>a", "<th>1"]], {"types": "text"}, {"column_1": ["a"], "n": ["1"]}),
        ([["<th>a", "<th>b"]], {}, {"a": [], "b": []}),
        (
            [["<th>a", "<th>b"], ["x", "1"], ["a", "b"], ["<td colspan=2>Note"]],
            {},
            {"a": ["x", "a", "Note"], "b": ["1", "b", "Note"]},
        ),
    ],
)
def test_a_tables_headings_are_found_or_made_up(page, rows, settings, expected):
    assert (
        page(table(*rows), extract="table", **settings).output.to_dict(as_series=False) == expected
    )


def test_a_table_that_can_be_read_two_ways_is_not_guessed_at(page):
    content = table(["<th>day"], ["01/02/2026"])

    assert "date_order" in page(content, extract="table").error
    assert page(content, extract="table", date_order="dmy").output.item() == date(2026, 2, 1)


def test_several_tables_are_listed_or_chosen_from(page):
    content = table(
        [table(["1"], start="<div><table id=a>"), table(["2"], start="<div><table class=b>")]
    )

    assert "has 2 tables: #a, table.b" in page(content, extract="table").error
    assert page(content, extract="table", selector=".b").output.item() == 2
    assert [one.item() for one in page(content, extract="tables").output] == [1, 2]


@pytest.mark.parametrize(
    ("content", "type", "settings", "said"),
    [
        ("%PDF-", "application/pdf", {}, "is application/pdf, not a web page"),
        ("<div id=app></div><script>go()</script>", "text/html", {}, "scripts, which are not run"),
        ("", "text/html", {}, "has no text"),
        (SHOP, "text/html", {"selector": "a::text"}, "is not a CSS selector"),
        ("<div>" * 5000 + "lost", "text/html", {}, "cannot be read past line 1"),
        (
            table(["<td colspan=1000 rowspan=0>x"] * 999),
            "text/html",
            {"extract": "table"},
            "too large",
        ),
    ],
    ids=range(6),
)
def test_a_page_that_cannot_be_read_says_why(page, content, type, settings, said):
    assert said in page(content, type, **settings).error


def test_only_new_gives_changed_text_and_unseen_rows(page):
    def text(content):
        output = page(content, only_new=True).output
        return output and output["text"]

    def links(content):
        return page(content, only_new=True, extract="links").output["text"].to_list()

    def rows(*cells):
        return page(
            table(*([cell] for cell in cells)), only_new=True, extract="table"
        ).output.rows()

    assert [text("<p>Open"), text("<p class=x>Open"), text("<p>Shut")] == ["Open", None, "Shut"]
    assert links("<a href=a>A</a>") + links("<a href=a>A, edited</a><a href=b>B</a>") == ["A", "B"]
    assert rows("1") + rows("1", "2.5") == [(1,), (2.5,)]


@pytest.mark.parametrize(
    "mark",
    [
        "<sup><a href=#f>1</a></sup>",
        "<a href=#f><sup>1</sup></a>",
        "<sup>[<a href=/page#f>1</a>, <a href=#g>2</a>]</sup>",
        "<a class=note href=#f>1</a>",
        " <a role=doc-noteref href=#f>1</a>",
    ],
)
def test_a_footnote_link_is_no_part_of_a_cell(page, mark):
    content = table(["<th>Tonnes", "<th>See"], [f"350{mark}", "<a href=#f><sup>[7]</sup></a>"])

    assert page(content, extract="table").rows == [(350, "[7]")]


def test_raised_and_lowered_text_never_joins_a_number(page):
    written = "10<sup>3</sup> 7<sub>2</sub> 2<sup>n</sup> "
    written += "5<span style=vertical-align:super>1</span>"
    shown = "10³ 7₂ 2^(n) 5¹"

    assert page(table(["<th>A"], [written]), extract="table").rows == [(shown,)]
    assert page(f"<p>{written}", selector="p").output["text"].to_list() == [shown]
    assert f"At {shown} night" in page(ARTICLE.replace("At n", f"At {written} n")).output["text"]


def test_an_apostrophe_in_a_cell_is_kept(page):
    assert page(table(["<th>A"], ["'=1"]), extract="table").rows == [("'=1",)]
