"""`sharepoint.read` and `sharepoint.write` on files."""

import random
from functools import partial

import pytest

from falaj.contract.errors import RefusedError
from falaj.steps.microsoft import library_writing
from tests.support.graph_sites import CHUNK_UNIT
from tests.support.http_server import HANG_UP, Reply
from tests.support.services import Refusal

LARGE = random.Random(0).randbytes(4_500_000)
ROWS = [{"city": "صور", "count": 3}]
AWKWARD = "Q1 #2/100% [تقرير] a+b's.txt"
CHUNK = "PUT /link/.*"


@pytest.fixture
def site(graph):
    graph.page_size = 2
    return graph.site


@pytest.fixture
def read(step, site):
    return partial(step, "sharepoint.read", connection="microsoft")


@pytest.fixture
def write(step, site):
    return partial(step, "sharepoint.write", connection="microsoft")


@pytest.fixture
def write_large(write, tmp_path, monkeypatch):
    """In three chunks."""
    monkeypatch.setattr(library_writing, "_CHUNK_BYTES", 5 * CHUNK_UNIT)
    (tmp_path / "large.bin").write_bytes(LARGE)
    source = {"uses": "file.read", "with": {"path": "large.bin"}}
    return partial(write, needs={"file": source}, path="large.bin")


def test_a_table_comes_back_from_a_workbook(write, read, site):
    written = write(path="/Reports\\2026/sales.xlsx", library="contracts", data=ROWS).output

    assert written["path"] == "Reports/2026/sales.xlsx"
    assert written["bytes"] == len(site.content("Reports/2026/sales.xlsx", "Contracts"))
    assert read(path="reports/2026/SALES.xlsx", library="Contracts").output.to_dicts() == ROWS


def test_any_name_that_sharepoint_allows_is_kept(write, read, site):
    write(path=AWKWARD, data="Hello")

    assert site.paths == [AWKWARD]
    assert read(path=AWKWARD, library="Shared Documents").output == "Hello"
    assert read(path="Q1 #2/*[تقرير]*").output == ["Hello"]


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("*.csv", ["top.csv"]),
        ("Sales/*.CSV", ["Sales/a.csv", "Sales/b.csv", "Sales/c.csv"]),
        ("*/2026/?.csv", ["Sales/2026/d.csv"]),
        ("Sales/**/d.*", ["Sales/2026/d.csv", "Sales/2026/x/d.txt"]),
        ("Sales/2026/**", ["Sales/2026/d.csv", "Sales/2026/x/d.txt"]),
        (["top.csv", "Sales/a*", "t*"], ["top.csv", "Sales/a.csv"]),
    ],
)
def test_a_glob_gives_its_files_in_order(read, site, path, names):
    for name in ("c.csv", "~$a.csv", "2026/d.csv", "a.csv", "2026/x/d.txt", "b.csv"):
        site.put(f"Sales/{name}", f"Sales/{name}")
    site.put("top.csv", "top.csv")

    files = read(path=path, format="file").output

    assert [file.name for file in files] == [file.read_text() for file in files] == names


def test_the_tables_of_a_glob_become_one(read, site):
    site.put("a.csv", "city,count\nSur,1\n"), site.put("b.csv", "count;city\n2;Ibri\n")

    assert read(path="*.csv").output.rows() == [("Sur", 1), ("Ibri", 2)]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"path": "Sales/order.csv"}, "no file 'Sales/order.csv'. Did you mean 'orders.csv'?"),
        ({"path": "Sale/*.csv"}, "no folder 'Sale'. Did you mean 'Sales'?"),
        ({"path": "Shared Documents/Sales/orders.csv"}, "starts inside the library"),
        ({"path": "Sales"}, "is a folder"),
        ({"path": "*.pdf"}, "No file matches"),
        ({"path": "../Other/a.csv"}, "has '..' in it"),
        ({"path": "a", "library": "Contract"}, "Did you mean 'Contracts'?"),
    ],
)
def test_what_is_not_there_is_named(read, site, settings, said):
    site.put("Sales/orders.csv", "a\n1\n")

    assert said in read(**settings).error


def test_a_glob_may_be_allowed_to_match_nothing(read):
    assert read(path="*.pdf", allow_empty=True).output == []


@pytest.mark.parametrize("fault", ["expiry", Refusal(503), Reply(b"Hello", cut_at=2)])
def test_a_download_outlasts_its_link_and_never_shows_it(read, graph, site, fault):
    site.put("a.txt", "Hello")
    graph.fail("GET /link/.*", graph.expire_links if fault == "expiry" else fault)

    done = read(path="a.txt")

    assert done.output == "Hello" and len(graph.storage.requests) == 2
    assert "/link/" not in done.log and "tempauth" not in done.log


def test_only_new_gives_new_and_changed_files(read, site):
    site.put("a.txt", "A"), site.put("b.txt", "B")
    new = partial(read, path="*.txt", only_new=True)
    assert (new().output, new().output) == (["A", "B"], [])

    site.put("b.txt", "B again"), site.put("c.txt", "C")

    assert new().output == ["B again", "C"]
    assert new(path="a.txt").output is None


def test_a_rerun_goes_by_the_etags(engine, read, graph, site):
    site.put("a.txt", "A")
    one, every = read(path="a.txt").run, read(path="*.txt").run
    downloads = len(graph.storage.requests)

    assert engine.rerun(one.id).steps["it"].reused and engine.rerun(every.id).steps["it"].reused
    assert len(graph.storage.requests) == downloads
    site.put("b.txt", "B")
    assert engine.rerun(one.id).steps["it"].reused and engine.rerun(every.id).output == ["A", "B"]
    site.put("a.txt", "A again")
    assert engine.rerun(one.id).output == "A again"
    site.remove("a.txt")
    assert "no file 'a.txt'" in engine.rerun(one.id).error.message


def test_a_rerun_writes_again_only_what_has_gone(engine, write, site):
    done = write(path="a.txt", data="A")

    assert engine.rerun(done.run.id).steps["it"].reused
    site.remove("a.txt")
    assert engine.rerun(done.run.id).status == "completed" and site.paths == ["a.txt"]


@pytest.mark.parametrize("is_large", [False, True])
def test_conflicts_mean_the_same_at_any_size(write, write_large, site, is_large):
    upload = write_large if is_large else partial(write, path="large.bin", data="New")
    content = LARGE if is_large else b"New"
    site.put("large.bin", "Old")

    assert "is there already" in upload(if_exists="fail").error
    assert upload(if_exists="rename").output["path"] == "large 1.bin"
    assert (site.content("large.bin"), site.content("large 1.bin")) == (b"Old", content)
    assert upload().output["path"] == "large.bin" and site.content("large.bin") == content


def test_the_usual_chunks_are_ones_that_sharepoint_takes(write, graph, site, tmp_path):
    (tmp_path / "a.bin").write_bytes(LARGE * 3)

    write(needs={"file": {"uses": "file.read", "with": {"path": "a.bin"}}}, path="In/")

    assert site.content("In/a.bin") == LARGE * 3 and len(graph.storage.requests) == 2


@pytest.mark.parametrize(
    ("reply", "skip", "after", "sessions"),
    [
        (Refusal(429, headers={"Retry-After": 3}), 1, False, 1),
        (HANG_UP, 1, True, 1),
        (Refusal(500), 1, False, 1),
        (Refusal(429, headers={"Retry-After": 600}), 1, False, 2),
        (HANG_UP, 2, True, 2),
    ],
)
def test_an_upload_resumes_or_starts_again(write_large, graph, site, reply, skip, after, sessions):
    graph.fail(CHUNK, reply, skip=skip, after=after)

    done = write_large()

    assert done.output["bytes"] == len(LARGE) and site.content("large.bin") == LARGE
    assert len(graph.sent_to("POST .*/createUploadSession")) == sessions
    assert "/link/" not in done.log


@pytest.mark.parametrize("is_large", [False, True])
def test_a_copy_that_may_have_been_made_is_not_made_again(write, write_large, graph, is_large):
    upload = write_large if is_large else partial(write, path="large.bin", data="New")
    graph.fail("PUT .*", HANG_UP, skip=2 * is_large, after=True)

    assert "may have taken effect" in upload(if_exists="rename", keys={"retry": 3}).error
    assert graph.site.paths == ["large.bin"]


def test_a_refused_upload_is_cancelled(write_large, graph):
    graph.fail(CHUNK, Refusal(507, "quotaLimitReached"), skip=1)

    assert "quota is used up" in write_large().error
    assert graph.storage.requests[-1].method == "DELETE"


def test_a_file_that_stays_locked_says_so(write, graph):
    graph.fail("PUT .*", Refusal(423, "resourceLocked"), times=9)

    assert "has the file open" in write(path="a.txt", data="A").error


def test_a_retry_goes_on_after_the_files_that_were_uploaded(engine, write, graph, tmp_path):
    for name in "abcdef":
        (tmp_path / f"{name}.pdf").write_text(name)
    graph.fail("PUT .*", Refusal(403), skip=2)
    graph.fail("PUT .*/e.pdf.*", Refusal(403))
    source = {"uses": "file.read", "with": {"path": "*.pdf"}}

    done = write(needs={"files": source}, path="In/", if_exists="rename")

    assert "403" in done.error
    with pytest.raises(RefusedError, match="--repeat"):
        engine.rerun(done.run.id)
    assert "403" in engine.retry(done.run.id).error.message
    paths = [one["path"] for one in engine.retry(done.run.id).output]
    assert paths == graph.site.paths == [f"In/{name}.pdf" for name in "abcdef"]


@pytest.mark.parametrize(
    ("path", "said"),
    [("08:00.txt", "does not take"), ("a./b.txt", "does not take"), ("In/", "is a folder")],
)
def test_a_wrong_path_is_refused_before_any_request(write, graph, path, said):
    assert said in write(path=path, data="A").error and graph.requests == []
