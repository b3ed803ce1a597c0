"""What `http.request` makes of a response."""

import gzip
import json
import zlib
from decimal import Decimal
from io import BytesIO

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from falaj.contract.context import Log
from falaj.steps.web import requesting
from falaj.steps.web.record_tables import table_of
from tests.support.http_server import Reply

ARABIC = "مرحبا بكم في مسقط"


def test_no_number_is_changed(http, server):
    url = server.serve("[12345678901234567890123, 0.1, 19.990, 0.12345678901234567890, 1e400]")

    numbers = http(url).output

    exact = [Decimal("0.12345678901234567890"), Decimal("1e400")]
    assert numbers == [12345678901234567890123, 0.1, 19.99, *exact]
    assert str(http(url, decimals=True).output[2]) == "19.990"


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        (Reply(b'\xef\xbb\xbf{"a": 1}', type="application/vnd.api+json"), {"a": 1}),
        (Reply('{"a": 1}\r\n\n{"a": 2}\n', type="application/x-ndjson"), [{"a": 1}, {"a": 2}]),
        (Reply(status=204), None),
        (Reply(ARABIC, type="text/plain"), ARABIC),
        (Reply(ARABIC.encode("cp1256"), type="text/plain; charset=windows-1256"), ARABIC),
        (Reply(ARABIC.encode("utf-16"), type="text/plain; charset=utf-8"), ARABIC),
        (Reply("“x”".encode("cp1252"), type="text/plain; charset=ISO-8859-1"), "“x”"),
        (Reply("é", type="text/plain; charset=nonsense"), "é"),
        (Reply(ARABIC, type="text/plain; charset=ISO-8859-1"), ARABIC),
        (Reply(ARABIC.encode("cp1256"), type="text/plain"), ARABIC),
        (Reply(gzip.compress(b"[1]"), headers={"Content-Encoding": "gzip"}), [1]),
    ],
)
def test_the_content_type_decides(http, server, reply, output):
    assert http(server.serve(reply)).output == output


def test_the_encoding_that_is_set_overrules_the_one_stated(http, server):
    url = server.serve(Reply(ARABIC.encode("cp1256"), type="text/plain; charset=koi8-r"))

    assert http(url, encoding="cp1256").output == ARABIC
    assert "broken characters when read as utf-8" in http(url, encoding="utf-8").log


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        (None, "it.csv"),
        ('attachment; filename="../../a b.csv"', "a b.csv"),
        ("attachment; filename=x.csv; filename*=UTF-8''%D8%A8.csv", "ب.csv"),
        ('attachment; filename=".."', "download.csv"),
    ],
)
def test_a_download_is_a_file_that_a_reader_takes(run_steps, server, disposition, name):
    url = server.serve(
        Reply("a\n1\n", type="text/csv", headers={"Content-Disposition": disposition})
    )
    steps = {
        "get": {"uses": "http.request", "with": {"url": url}},
        "read": {"uses": "csv.read", "needs": "get", "with": {"path": "{{ data }}"}},
    }

    run = run_steps(steps, output=["{{ steps.get.name }}", "{{ steps.read.a }}"])

    assert run.output == [name, [1]]


def test_a_large_body_goes_to_a_file_unless_it_is_asked_for(http, server, monkeypatch):
    monkeypatch.setattr(requesting, "FILE_FROM_BYTES", 5_000_000)
    text = "0123456789" * 1_000_000
    url = server.serve(Reply(text, type="text/plain"))

    done = http(url)

    assert done.output.read_text() == text and "so it is a file" in done.log
    assert http(url, as_="text").output == text


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_a_body_over_the_limit_is_refused(http, server, headers):
    body = gzip.compress(bytes(2000)) if headers else bytes(2000)

    assert (
        "over 1,000 bytes" in http(server.serve(Reply(body, headers=headers)), max_bytes=1000).error
    )


def test_a_body_that_expands_without_bound_is_refused(http, server):
    packer = zlib.compressobj(wbits=31)
    start, more = (packer.compress(bytes(10**7)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    url = server.serve(Reply(start + more * 500, headers={"Content-Encoding": "gzip"}))

    assert "expands to over 500 times" in http(url).error


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply('{"a": [1,\n 2'), "Expecting ',' delimiter at line 2, column 3"),
        (Reply("<html>Sign in</html>"), "It starts: <html>Sign in"),
        (Reply("1\n{\n", type="application/jsonl"), "at line 2"),
        (Reply("[" * 100_000), "nested too deeply"),
        (Reply("9" * 100_000), "too large to read"),
        (Reply(b"no gzip", headers={"Content-Encoding": "gzip"}), "damaged compressed data"),
        (Reply({"error": "No such order"}, 404), '404 Not Found: {"error": "No such order"}'),
    ],
    ids=range(7),
)
def test_a_bad_response_fails_at_once_with_its_cause(http, server, reply, cause):
    done = http(server.serve(reply) + "?key=literal", keys={"retry": 3})

    assert cause in done.error and f"{server.url}/it " in done.error
    assert "literal" not in done.error and len(server.requests) == 1


def test_an_allowed_status_comes_with_the_full_response(http, server):
    url = server.serve(Reply({"error": "gone"}, 404, headers={"X-Id": "7"}))

    output = http(url, allow_status=[404], full_response=True).output

    assert (output["status"], output["url"], output["body"]) == (404, url, {"error": "gone"})
    assert output["headers"]["x-id"] == "7"


def test_records_make_a_table_whose_types_fit_every_value(http, server):
    first = '{"id": 1, "n": 1, "big": 1, "code": 7, "who": {"name": "a"}, "tags": []}'
    late = """{"id": 2, "n": 2.5, "big": 12345678901234567890.5, "code": "x", "who": {"age": 3},
        "tags": ["t"], "extra": {}}"""
    done = http(
        server.serve(f'{{"data": {{"items": [{f"{first}," * 500}{late}]}}}}'), records="data.items"
    )

    table = done.output
    assert table.dtypes[:4] == [pl.Int64, pl.Float64, pl.Decimal(38, 1), pl.String]
    assert table.row(0) == (1, 1.0, 1, "7", {"name": "a", "age": None}, [], None)
    assert table.row(-1)[2:] == (
        Decimal("12345678901234567890.5"),
        "x",
        {"name": None, "age": 3},
        ["t"],
        "{}",
    )
    assert "'code' mixes kinds of value, so it is kept as text" in done.log


def test_columns_pick_paths_and_outlast_an_empty_result(http, server):
    picked = {"records": "items?", "columns": ["id", "who.name"]}

    full = http(server.serve({"items": [{"id": 1, "who": {"name": "a"}, "x": 0}]}), **picked)
    empty = http(server.serve({}), **picked)

    assert full.output.to_dicts() == [{"id": 1, "who.name": "a"}]
    assert (empty.output.columns, empty.output.height) == (["id", "who.name"], 0)


@pytest.mark.parametrize(
    ("document", "advice"),
    [
        ({"data": {"items": []}}, "Did you mean 'data.items'?"),
        ({"ok": False, "error": "expired"}, 'It is: {"ok": false, "error": "expired"}'),
    ],
)
def test_missing_records_are_an_error(http, server, document, advice):
    assert advice in http(server.serve(document), records="data.item").error


def test_keys_that_are_data_do_not_become_columns(http, server):
    ids = [{f"id{n}": n} for n in range(3000)]

    assert "too many different keys" in http(server.serve(ids), as_="table").error
    table = http(server.serve([{"by_id": one} for one in ids]), as_="table").output
    assert table["by_id"][-1] == '{"id2999":2999}'


def test_only_new_records_go_by_their_key(http, server):
    def read(*records):
        return http(server.serve(list(records)), only_new=True, key="id")

    assert read({"id": 1, "v": "a"}, {"id": 1, "v": "a"}).output.rows() == [(1, "a")]
    assert read({"id": 1, "v": "edited"}, {"id": 2, "v": "b"}).output.rows() == [(2, "b")]
    assert read({"id": 2, "v": "b"}).output.schema == {"id": pl.Int64, "v": pl.String}
    assert read().output.height == 0
    assert "Record 1 has nothing at its 'key' 'id'. Did you mean 'ID'?" in read({"ID": 3}).error


NUMBERS = (
    st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.decimals(allow_nan=False, allow_infinity=False, places=3)
)
KEYS = st.sampled_from(["a", "b", "", "*", "^a$"])
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def is_kept(original, found):
    if isinstance(found, str) and not isinstance(original, str):
        return is_kept(original, json.loads(found, parse_float=Decimal))
    if isinstance(original, dict):
        return all(is_kept(original.get(key), found[key]) for key in {*original, *found})
    if isinstance(original, list):
        return len(original) == len(found) and all(map(is_kept, original, found))
    if type(original) in (int, float, Decimal):
        return Decimal(str(original)) == Decimal(str(found))
    return original == found and type(original) is type(found)


@settings(max_examples=40)
@given(st.lists(st.dictionaries(KEYS, JSON, min_size=1), min_size=1, max_size=4))
def test_any_records_survive_as_a_stored_table(records):
    stored = BytesIO()
    table_of(records, (), Log(lambda *_: None)).write_parquet(stored)

    assert is_kept(records, pl.read_parquet(stored.getvalue()).to_dicts())


def test_csv_that_is_sent_as_plain_text_is_a_file(http, server):
    url = server.serve(Reply("a\n1\n", type="text/plain"), "/raw/stock.csv")

    file = http(url).output

    assert (file.name, file.read_text()) == ("stock.csv", "a\n1\n")
