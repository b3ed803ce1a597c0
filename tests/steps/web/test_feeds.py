from datetime import UTC, datetime

import pytest

from tests.support.corpus import CORPUS, needs_corpus
from tests.support.http_server import Reply, redirect

ARABIC = "أخبار مسقط"


def rss(*items, prolog=""):
    entries = "".join(f"<item>{item}</item>" for item in items)
    return f'{prolog}<rss version="2.0"><channel><title>News</title>{entries}</channel></rss>'


@pytest.fixture
def feed(step, server):
    def read(content, type="application/rss+xml", **settings):
        return step("rss.read", server.serve(Reply(content, type=type)), **settings)

    return read


def test_an_entry_is_a_row(feed, server):
    item = """<guid>41</guid><title>R&amp;D &lt; sales</title><link>/posts/41</link>
        <pubDate>Thu, 01 Jan 2026 04:00:00 +0400</pubDate><author>desk</author>
        <description><![CDATA[<p>One <a href="/a">link</a></p><script>x()</script><p>Two</p>]]>
        </description>
        <category>water</category><enclosure url="a.mp3" type="audio/mpeg" length="12"/>"""

    assert feed(rss(item)).output.to_dicts() == [
        {
            "id": "41",
            "title": "R&D < sales",
            "link": f"{server.url}/posts/41",
            "published": datetime(2026, 1, 1, tzinfo=UTC),
            "updated": None,
            "author": "desk",
            "summary": f'<p>One <a href="{server.url}/a">link</a></p><p>Two</p>',
            "content": None,
            "text": "One link\nTwo",
            "tags": ["water"],
            "enclosures": [{"url": f"{server.url}/a.mp3", "type": "audio/mpeg", "length": 12}],
            "feed": "News",
        }
    ]


def test_an_empty_feed_keeps_its_columns(feed):
    empty = feed(rss(), only_new=True).output

    assert (empty.height, empty.schema) == (0, feed(rss("<title>a</title>")).output.schema)


@pytest.mark.parametrize(
    ("encoding", "prolog", "type"),
    [
        ("utf-8", "", "text/xml"),
        ("utf-8-sig", "\n  <?xml version='1.0'?>", "text/html"),
        ("utf-16", '<?xml version="1.0" encoding="utf-16"?>', None),
        ("cp1256", '<?xml version="1.0" encoding="windows-1256"?>', "text/xml"),
        ("cp1256", '<?xml version="1.0" encoding="utf-8"?>', "text/xml; charset=windows-1256"),
    ],
)
def test_a_feed_is_read_in_its_encoding(feed, encoding, prolog, type):
    done = feed(rss(f"<title>{ARABIC}</title>", prolog=prolog).encode(encoding), type)

    assert done.output["title"].to_list() == [ARABIC] and "leniently" not in done.log


def test_small_faults_are_read_past_and_logged(feed):
    done = feed(rss("<guid>7</guid><title>Salt & water</title><pubDate>lately</pubDate>"))

    assert done.output.select("title", "link", "published").rows() == [("Salt & water", None, None)]
    assert "not well-formed" in done.log and "'lately' cannot be read" in done.log


def entities(*declared):
    return f"<!DOCTYPE rss [\n{''.join(f'<!ENTITY {one}>' for one in declared)}]>"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (rss("<title>a</title>", "<title>b</title>")[:-30], "was cut off (line 1: unclosed"),
        ("", "is empty, not an RSS or Atom feed"),
        ('{"items": []}', "not an RSS or Atom feed"),
        ('<html><link type="application/atom+xml" href="/feed"></html>', "set 'url' to http"),
        (rss("<title>&b;</title>", prolog=entities('a "x"', 'b "&a;&a;"')), "without bound"),
        (rss("&a;" * 9999, prolog=entities(f'a "{"x" * 9999}"')), "without bound"),
    ],
    ids=range(6),
)
def test_what_is_no_whole_feed_is_refused(feed, content, said):
    assert said in feed(content).error


def test_a_feed_cannot_read_a_local_file(feed, tmp_path):
    (tmp_path / "private").write_text("not for feeds")
    prolog = entities(f'a SYSTEM "file://{tmp_path}/private"')

    assert "not for feeds" not in str(feed(rss("<title>x&a;</title>", prolog=prolog)).output.rows())
    assert "not an RSS or Atom feed" in feed(str(tmp_path / "private")).error


def test_only_new_goes_by_id_link_or_content_and_never_by_date(feed):
    def titles(*items):
        return feed(rss(*items), only_new=True).output["title"].to_list()

    dated = "<pubDate>01 Jan {} 00:00:00 GMT</pubDate>".format
    first = [
        "<guid>1</guid><title>a</title>",
        "<link>/b</link><title>b</title>",
        "<title>c</title>",
    ]
    assert titles(*first, first[0]) == ["a", "b", "c"]
    assert titles(
        "<guid>1</guid><title>a, edited</title>" + dated(2030),
        "<link>/b</link><title>b, edited</title>",
        "<title>c</title>" + dated(2030),
        "<guid>2</guid><title>backdated</title>" + dated(1999),
    ) == ["backdated"]
    assert titles(*first) == []


def test_entries_that_share_a_link_are_each_delivered_once(feed):
    def titles(*names):
        items = (f"<link>/home</link><title>{name}</title>" for name in names)
        return feed(rss(*items), only_new=True).output["title"].to_list()

    assert [titles("a"), titles("a", "b", "c"), titles("c")] == [["a"], ["b", "c"], []]


def test_a_feed_that_moves_is_not_new_but_another_feed_is(step, server, elsewhere):
    content = Reply(rss("<guid>1</guid><title>a</title>"), type="text/xml")

    def count(url, **settings):
        return step("rss.read", url, only_new=True, **settings).output.height

    assert count(server.serve(content)) == 1
    assert count(server.serve(redirect(301, elsewhere.serve(content)))) == 0
    assert count(elsewhere.url + "/it") == 1
    assert [count(f"{elsewhere.url}/it?day={day}", remember_as="news") for day in (1, 2)] == [1, 0]


def test_the_memory_moves_only_when_a_run_completes(engine, server):
    url = server.serve(Reply(rss("<guid>1</guid>"), type="text/xml"))
    steps = {
        "it": {"uses": "rss.read", "with": {"url": url, "only_new": True}},
        "use": {
            "uses": "value",
            "needs": "it",
            "with": {"value": "{{ (data | length) // inputs.n }}"},
        },
    }

    def run(n, **options):
        done = engine.run({"name": "t", "steps": steps}, {"n": n}, **options)
        return done.status, done.output

    assert run(0) == ("failed", None)
    assert run(1, dry_run=True) == ("completed", 1)
    assert [run(1), run(1)] == [("completed", 1), ("completed", 0)]


EXPECTED = {
    "rss/item_title": ("title", "Item 1 title"),
    "rss/item_description": ("summary", "Example description"),
    "rss/item_description_escaped_markup": ("summary", "<p>Example description</p>"),
    "rss/item_pubDate": ("published", datetime(2004, 1, 1, 19, 48, 21, tzinfo=UTC)),
    "rss/item_pubDate_map_updated_parsed": (
        "published",
        datetime(2004, 1, 1, 19, 48, 21, tzinfo=UTC),
    ),
    "rss/item_dc_creator": ("author", "Example editor"),
    "rss/item_author": ("author", "Example editor"),
    "rss/item_guid_isPermaLink_map_link": ("link", "http://guid.example.com/"),
    "rss/item_guid_not_permalink_not_url": ("id", "abc"),
    "rss/item_image_link_conflict": ("link", "http://item.TEST/"),
    "rss/item_description_and_summary": ("content", "Example summary"),
    "rdf/rdf_item_link": ("link", "http://example.com/1"),
    "rdf/rdf_item_rdf_about": ("id", "http://example.org/1"),
    "atom10/entry_title": ("title", "Example Atom"),
    "atom10/entry_id": ("id", "http://example.com/"),
    "atom10/entry_summary": ("summary", "Example Atom"),
    "atom10/entry_content_value": ("content", "Example Atom"),
    "atom10/entry_content_inline_markup": ("content", "Example <b>Atom</b>"),
    "atom10/entry_link_no_rel": ("link", "http://www.example.com/"),
    "atom10/entry_link_alternate_map_link_2": ("link", "http://www.example.com/"),
    "atom10/entry_link_multiple": ("link", "http://www.example.com/"),
    "atom10/entry_category_term_non_ascii": ("tags", ["Freiräume"]),
    "atom10/entry_title_text_plain_brackets": ("title", "History of the <blink> tag"),
    "real/microsoft_blog": ("id", "https://blogs.microsoft.com/?p=52562029"),
}


@needs_corpus
def test_public_feeds_give_their_known_answers(feed):
    folder, tables = CORPUS / "feeds", {}
    for path in folder.glob("*/*.xml"):
        done = feed(path.read_bytes())
        tables[f"{path.parent.name}/{path.stem}"] = done.output.to_dicts()
        assert "leniently" not in done.log

    found = {name: (column, tables[name][0][column]) for name, (column, _) in EXPECTED.items()}
    assert found == EXPECTED
    assert tables["rss/item_enclosure_url"][0]["enclosures"][0]["url"] == "http://example.com/"
    second = {"url": "http://example.com/2", "type": "image/gif", "length": 200000}
    assert tables["rss/item_enclosure_multiple"][0]["enclosures"][1] == second
    blog = tables["real/microsoft_blog"]
    assert (len(blog), blog[0]["feed"]) == (10, "The Official Microsoft Blog")
    assert blog[0]["published"] == datetime(2024, 11, 19, 13, 30, 2, tzinfo=UTC)
