import pytest

from tests.support.http_server import Reply, in_turn

RECORDS = [{"id": number} for number in range(1, 8)]
IDS = list(range(1, 8))
MOST = 3
"""The service sends no more on a page, whatever is asked."""


def page_from(start):
    """Its records, and where the next page starts."""
    start = int(start or 0)
    return RECORDS[start : start + MOST], start + MOST if RECORDS[start + MOST :] else None


def by_link(request):
    records, next = page_from(request.query.get("at"))
    links = f'</it?at=0>; title="a, rel=next"; rel=first, </it?x=a;b,c&at={next}>; REL="last next"'
    return Reply(records, headers={"Link": links if next else None})


def by_next_url(request):
    records, next = page_from(request.query.get("at"))
    return {"value": records} | ({"@odata.nextLink": f"?at={next}"} if next else {})


def by_cursor(request):
    records, next = page_from(request.query.get("cursor", "").removeprefix("+/=&"))
    return {"value": records, "meta": {"next": f"+/=&{next}" if next else ""}}


def by_last_id(request):
    records, next = page_from(request.query.get("after"))
    return {"value": records, "has_more": bool(next)}


def by_header(request):
    records, next = page_from(request.query.get("cursor"))
    return Reply(records, headers={"X-Next": next or ""})


def by_body(request):
    assert request.json["variables"]["first"] == 50
    records, next = page_from(request.json["variables"].get("after"))
    return {"value": records, "end": next}


def by_page(request):
    return page_from((int(request.query["page"]) - 1) * MOST)[0]


def by_offset(request):
    return {"value": page_from(request.query["offset"])[0], "count": len(RECORDS)}


@pytest.mark.parametrize(
    ("service", "paging", "settings", "requests"),
    [
        (by_link, {"by": "link"}, {}, 3),
        (by_next_url, {"by": "next_url", "next": "@odata.nextLink"}, {"records": "value"}, 3),
        (by_cursor, {"by": "cursor", "next": "meta.next"}, {"records": "value"}, 3),
        (
            by_last_id,
            {"by": "cursor", "next": "value[-1].id", "param": "after", "more": "has_more"},
            {"records": "value"},
            3,
        ),
        (by_header, {"by": "cursor", "next_header": "X-Next"}, {}, 3),
        (
            by_body,
            {"by": "cursor", "next": "end", "param": "variables.after", "in": "json"},
            {"records": "value", "json": {"variables": {"first": 50}}},
            3,
        ),
        (by_page, {"by": "page"}, {"query": {"per_page": 100}}, 4),
        (lambda request: by_page(request) or Reply(status=404), {"by": "page"}, {}, 4),
        (by_offset, {"by": "offset"}, {"records": "value", "query": {"limit": 100}}, 4),
        (by_offset, {"by": "offset", "total": "count"}, {"records": "value"}, 3),
    ],
)
def test_every_record_is_read_once_within_the_cap(
    http, server, service, paging, settings, requests
):
    done = http(server.serve(service), paging={**paging, "max_pages": 3}, **settings)

    assert (done.output["id"].to_list(), len(server.requests)) == (IDS, requests)


def test_counting_starts_where_the_request_does(http, server):
    url, paging = server.serve(by_offset), {"by": "offset", "total": "count"}

    done = http(url, query={"offset": 2}, paging=paging, records="value", as_="json")

    assert done.output == RECORDS[2:]


def test_a_transient_failure_repeats_only_its_page(http, server):
    limited = in_turn(False, True, False)
    url = server.serve(lambda request: Reply(status=429) if limited(request) else by_link(request))

    assert http(url, paging={"by": "link"}).output["id"].to_list() == IDS
    assert [request.query.get("at") for request in server.requests] == [None, "3", "3", "6"]


def test_an_empty_page_with_a_cursor_is_not_the_end(http, server):
    url = server.serve(in_turn({"value": [], "next": 0}, {"value": [1, 2], "next": None}))

    done = http(url, records="value", paging={"by": "cursor", "next": "next"})

    assert (done.output["value"].to_list(), server.requests[1].query) == ([1, 2], {"cursor": "0"})


@pytest.mark.parametrize(("service", "by"), [(by_link, "link"), (by_page, "page")])
def test_the_cap_is_an_error_unless_it_is_meant(http, server, service, by):
    url, paging = server.serve(service), {"by": by, "max_pages": 2}

    assert "There are more than 2 pages" in http(url, paging=paging).error
    assert http(url, paging={**paging, "on_max": "continue"}).output.height == 6


CURSOR = {"by": "cursor", "next": "next"}
FIRST = {"value": [1], "next": "a"}


@pytest.mark.parametrize(
    ("service", "paging", "said"),
    [
        (
            in_turn(FIRST, {"value": [2], "next": "b"}, FIRST),
            CURSOR,
            "Page 3 gives the same cursor",
        ),
        (Reply(FIRST, headers={"Link": "</it>; rel=next"}), {"by": "link"}, "the same address"),
        (FIRST, {"by": "page"}, "may be ignoring 'page'"),
        (FIRST, {"by": "cursor", "next": "meta.Next"}, "Did you mean 'next'?"),
        ({"value": [1], "more": True}, {**CURSOR, "more": "more"}, "but leads to no more"),
        (FIRST, {**CURSOR, "total": "count"}, "has no 'count', which 'total' names"),
        (in_turn(FIRST, {"error": "slow down"}), CURSOR, "Page 2: The response from"),
        (in_turn(FIRST, Reply(status=404)), CURSOR, "Page 2: GET"),
        ({**FIRST, "next": "file:///a"}, {**CURSOR, "by": "next_url"}, "not an http://"),
    ],
)
def test_paging_that_goes_wrong_gives_no_partial_result(http, server, service, paging, said):
    assert said in http(server.serve(service), records="value", paging=paging).error


def test_the_size_limit_covers_all_pages(http, server):
    assert (
        "2 pages are over 50 bytes"
        in http(server.serve(by_link), paging={"by": "link"}, max_bytes=50).error
    )


def test_pages_left_unread_are_pointed_out(http, server):
    assert "More pages follow" in http(server.serve(by_link)).log
