"""`whatsapp.send`."""

import io
from decimal import Decimal
from functools import partial

import openpyxl
import pytest

from falaj.contract.errors import DefinitionError, InputError, RefusedError
from tests.support.http_server import HANG_UP, Reply
from tests.support.services import Refusal
from tests.support.whatsapp import FakeWhatsApp, refusal

SENDING = "POST .*/messages"


@pytest.fixture
def whatsapp(connected):
    fake = connected(FakeWhatsApp())
    fake.templates = {("ready", "ar"): 2, ("named", "en"): ["who"], ("report", "en"): 0}
    return fake


@pytest.fixture
def send(step, whatsapp):
    return partial(step, "whatsapp.send", connection="whatsapp", to="+15550100001")


@pytest.mark.parametrize(
    "to",
    ["+1 (555) 010-0001", "001 555.010.0001", "\u202a+١ ٥٥٥ ٠١٠٠٠٠١\u202c", "+1 (0)5550100001"],
)
def test_text_reaches_a_number_however_it_is_typed(send, whatsapp, to):
    done = send(to=to, text="مرحبا\n*Hello*")

    assert done.output == {"id": "wamid.1", "to": "+15550100001", "status": "accepted"}
    assert whatsapp.sent[0]["to"] == "+15550100001"
    assert whatsapp.sent[0]["text"] == {"body": "مرحبا\n*Hello*", "preview_url": False}


def test_only_a_message_that_may_not_arrive_is_warned_of(send, engine):
    def warnings(done):
        return [line.text for line in engine.logs(done.run.id, "it") if line.level == "warning"]

    [warning] = warnings(send(text="Hello"))

    assert "last 24 hours" in warning
    assert warnings(send(template="report", language="en")) == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"to": "9123 4567", "text": "Hi"}, "with \\+ and its country code"),
        ({"to": 15550100001, "text": "Hi"}, "Put it in quotes"),
        ({"to": "+15550100001, +15550100002", "text": "Hi"}, "must be one number"),
        ({"text": "x" * 4097}, "takes 4,096"),
        ({"text": "x" * 1025, "document": "a.pdf"}, "takes 1,024"),
        ({"text": " "}, "needs 'text'"),
        ({"template": "ready"}, "needs 'language'"),
        ({"template": "ready", "language": "ar", "parameters": ["a", None]}, "nothing for 2"),
    ],
)
def test_a_wrong_message_fails_the_check(send, settings, said):
    with pytest.raises(DefinitionError, match=said):
        send(**settings)


def test_a_templates_values_become_text_that_whatsapp_takes(send, whatsapp):
    inputs = {"lines": "One\n\ttwo      three", "price": Decimal("1.50")}
    values = ["{{ inputs.lines }}", "{{ inputs.price }}"]

    send(template="ready", language="ar", parameters=values, inputs=inputs)
    send(template="named", language="en", parameters={"who": "Acme"})

    assert [sent["template"]["components"][0]["parameters"] for sent in whatsapp.sent] == [
        [{"type": "text", "text": "One two three"}, {"type": "text", "text": "1.50"}],
        [{"type": "text", "parameter_name": "who", "text": "Acme"}],
    ]


def test_a_file_is_uploaded_whole_even_on_a_second_try(send, whatsapp, tmp_path):
    (tmp_path / "فاتورة.pdf").write_bytes(b"%PDF \xff")
    whatsapp.fail("POST .*/media", HANG_UP)

    send(document="فاتورة.pdf", text="Your invoice")

    document = {"id": "1000", "filename": "فاتورة.pdf", "caption": "Your invoice"}
    assert [sent["document"] for sent in whatsapp.sent] == [document]
    assert whatsapp.media["1000"].content == b"%PDF \xff"


def test_a_table_goes_as_a_workbook_in_a_templates_header(send, whatsapp):
    send(template="report", language="en", document=[{"count": 3}])

    [header] = whatsapp.sent[0]["template"]["components"]
    assert header["parameters"][0]["document"] == {"id": "1000", "filename": "table.xlsx"}
    sheet = openpyxl.load_workbook(io.BytesIO(whatsapp.media["1000"].content)).active
    assert list(sheet.values) == [("count",), (3,)]


def test_csv_goes_as_plain_text_and_a_link_is_left_to_whatsapp(send, whatsapp):
    send(document={"name": "rows.csv", "data": [{"count": 3}]})
    send(document="https://files.example/a%20b.pdf?key=1")

    assert [media.type for media in whatsapp.media.values()] == ["text/plain"]
    link = {"link": "https://files.example/a%20b.pdf?key=1", "filename": "a b.pdf"}
    assert whatsapp.sent[1]["document"] == link


def test_a_document_that_is_null_is_not_left_out_silently(send, whatsapp):
    done = send(document="{{ inputs.file }}", text="Attached", inputs={"file": None})

    assert "not null" in done.error and whatsapp.sent == []


@pytest.mark.parametrize(
    ("reply", "waits"),
    [
        (refusal(131056), [1, 4, 16]),
        (refusal(131016, status=503), [1, 4, 16]),
        (Refusal(429, 130429, headers={"Retry-After": 9}), [9, 9, 9]),
    ],
)
def test_throttling_is_known_by_its_code_and_waited_out(send, whatsapp, reply, waits):
    whatsapp.fail(SENDING, reply, times=3)

    assert send(text="Hi").output["id"] == "wamid.1"
    assert [int(wait) for wait in whatsapp.waits] == waits


def test_throttling_that_lasts_says_what_to_do(send, whatsapp):
    whatsapp.fail(SENDING, refusal(130429), times=99)

    assert "'throttle'" in send(text="Hi").error and len(whatsapp.requests) == 6


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (190, "permanent token"),
        (230, "whatsapp_business_messaging"),
        (131030, "allowed recipients"),
        (131042, "payment method"),
        (131047, "Send a 'template' instead"),
        (132012, "against the approved template"),
        (999999, "gave error 999999"),
    ],
)
def test_a_refusal_is_final_and_says_what_to_do(send, whatsapp, code, said):
    whatsapp.fail(SENDING, refusal(code, "The details."))

    error = send(text="Hi", keys={"retry": 3}).error

    assert said in error and "The details." in error and len(whatsapp.requests) == 1


def test_a_wrong_template_says_what_to_check(send):
    assert "Check 'template' and 'language'" in send(template="ready", language="en").error
    assert "one value for each variable" in send(template="ready", language="ar").error


@pytest.mark.parametrize(
    "reply", [HANG_UP, refusal(131000, status=500), Reply("Bad gateway", 502), Reply("OK")]
)
def test_what_may_have_been_accepted_is_not_sent_again(engine, send, whatsapp, reply):
    whatsapp.fail(SENDING, reply, after=True)

    done = send(text="Hi", keys={"retry": 3})

    assert "may have taken effect" in done.error
    with pytest.raises(RefusedError):
        engine.retry(done.run.id)
    assert len(whatsapp.sent) == 1


def test_the_connection_can_be_tested(engine, whatsapp):
    assert engine.test_connection("whatsapp") == "It sends as Acme, +1 555-010-0000."

    whatsapp.connect(engine, token="EAAanother000000")
    with pytest.raises(RefusedError, match="wrong or has expired"):
        engine.test_connection("whatsapp")
    with pytest.raises(InputError, match="not the number itself"):
        whatsapp.connect(engine, phone_number_id="+15550100000")
