from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from falaj import DefinitionError, Engine
from falaj.definition.filters import FILTERS
from falaj.execution.receiving import received
from tests.support.steps import document, for_each, value

GIVEN = {
    "n": 3,
    "digits": "007",
    "nothing": None,
    "price": Decimal("19.90"),
    "day": date(2024, 2, 28),
    "row": {"items": [1, 2], "keys": "k", "name": "falaj"},
    "braces": "{{ 1 + 1 }}",
    "orders": pl.DataFrame({"id": [1, 2], "amount": [10, 30]}),
}


@pytest.fixture(scope="module", params=["trusted", "untrusted"])
def render(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")

    def run(template):
        written = document({"a": value(template)})
        is_trusted = request.param == "trusted"
        return engine.run(written if is_trusted else received(written, home / "team"), GIVEN)

    with Engine(home=home) as engine:
        yield run


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ inputs.n }}", 3),
        ("{{ inputs.n + 1 }}", 4),
        ("{{ inputs.n > 1 }}", True),
        ("{{ inputs.digits }}", "007"),
        ("{{ inputs.nothing }}", None),
        ("{{ inputs.price }}", Decimal("19.90")),
        ("{{ inputs.day }}", date(2024, 2, 28)),
        ("{{ inputs.n }}\n", 3),
        ("{{ {'a': {'b': inputs.n}} }}", {"a": {"b": 3}}),
        ("{{ inputs.n }}{{ inputs.n }}", "33"),
        ("n = {{ inputs.n }} & <b>\n", "n = 3 & <b>\n"),
        ("{{ inputs.n }}\r\nb\r\n", "3\r\nb\r\n"),
        ("{% if inputs.n %}1{% endif %}", "1"),
        ("{% raw %}{{ kept }}{% endraw %}", "{{ kept }}"),
        ({"deep": ["{{ inputs.n }}", "plain"]}, {"deep": [3, "plain"]}),
        ("{{ inputs.row.items }}", [1, 2]),
        ("{{ inputs.row.keys | upper }}", "K"),
        ("{{ {'a': 1}.items() | list }}", [("a", 1)]),
        ("{{ inputs.row.get('other', 5) }}", 5),
        ("{{ inputs.row.other | default('none') }}", "none"),
        ("{{ inputs.row.other is defined }}", False),
        ("{{ inputs.row.items | map('string') }}", ["1", "2"]),
        ("{{ inputs.braces }}", "{{ 1 + 1 }}"),
        ("say {{ inputs.braces }}", "say {{ 1 + 1 }}"),
        ("{{ inputs.price * 1.05 }}", Decimal("20.895")),
        ("{{ '0.1' | decimal + '0.2' | decimal }}", Decimal("0.3")),
        ("{{ 2.5 | round }}", 3.0),
        ("{{ inputs.digits | int }}", 7),
        ("{{ inputs.day | shift(days=2) }}", date(2024, 3, 1)),
        ("{{ inputs.day | strftime('%d/%m') }}", "28/02"),
        ("{{ '02/01/2024' | date('%d/%m/%Y') }}", date(2024, 1, 2)),
        (
            "{{ '2024-01-01T00:00:00Z' | in_zone('Asia/Muscat') }}",
            datetime(2024, 1, 1, 4, tzinfo=ZoneInfo("Asia/Muscat")),
        ),
        ("{{ [inputs.price, inputs.day] | tojson }}", '["19.90", "2024-02-28"]'),
        ("{{ '[1, null]' | fromjson }}", [1, None]),
        ("{{ inputs.orders | length }}", 2),
        ("{{ inputs.orders[0].amount }}", 10),
        ("{{ inputs.orders[-1].amount }}", 30),
        ("{{ inputs.orders | last }}", {"id": 2, "amount": 30}),
        ("{{ inputs.orders.amount | sum }}", 40),
        ("{{ inputs.orders | sum(attribute='amount') }}", 40),
        ("{{ inputs.orders.columns }}", ["id", "amount"]),
        ("{% for row in inputs.orders %}{{ row.id }};{% endfor %}", "1;2;"),
    ],
    ids=str,
)
def test_template_gives_the_value_with_its_type(render, template, expected):
    run = render(template)

    assert run.error is None
    assert (run.output, type(run.output)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ inputs.row.nmae }}", "Did you mean 'name'?"),
        ("Dear {{ inputs.row.nmae }}", "Did you mean 'name'?"),
        ("{{ [inputs.row.nmae] }}", "Did you mean 'name'?"),
        ("{{ {'a': inputs.row.nmae} | tojson }}", "Did you mean 'name'?"),
        ("{{ inputs.row.nmae | int }}", "Did you mean 'name'?"),
        ("{{ inputs.row.nmae | round }}", "Did you mean 'name'?"),
        ("{{ inputs.row.values }}", "no key 'values'"),
        ("{{ inputs.orders.amont }}", "Did you mean 'amount'?"),
        ("{{ inputs.orders | map(attribute='amont') | list }}", "Did you mean 'amount'?"),
        ("{{ inputs.nothing.name }}", "null"),
        ("See {{ inputs.orders }}", "a table has no form as text"),
        ("{{ 'many' | int }}", "not a number"),
        ("{{ inputs.n / 0 }}", "zero"),
        ("{{ inputs.price / 0 }}", "zero"),
        ("{{ inputs.day | in_zone('Muscat') }}", "Asia/Muscat"),
        ("{{ inputs.row.items.append(3) }}", "unsafe"),
        ("{{ inputs.n.__class__ }}", "unsafe"),
        ("{{ inputs.n.__class__.__mro__ | list }}", "unsafe"),
    ],
)
def test_template_that_cannot_be_rendered_fails_its_step_with_the_cause(render, template, cause):
    run = render(template)

    assert (run.status, run.error.step, run.error.traceback) == ("failed", "a", None)
    assert cause in run.error.message


def test_braces_in_data_stay_text_through_steps_items_and_the_output(run_steps):
    steps = {
        "a": value("{{ inputs.text }}"),
        "each": for_each(["{{ data }}"], {"b": value("{{ item }}")}, needs="a"),
    }

    run = run_steps(steps, {"text": "{{ run.id }}"}, output="{{ steps.each }}")

    assert run.output == ["{{ run.id }}"]


def test_templated_setting_of_the_wrong_type_fails_once_rendered(run_steps):
    steps = {"each": for_each([1], {"b": value()}, {"concurrency": "{{ inputs.n }}"}, retry=3)}

    run = run_steps(steps, {"n": "many"})

    assert "'concurrency' must be a whole number, not 'many'" in run.error.message
    assert run.steps["each"].attempts == 1


def test_template_in_a_key_is_refused_rather_than_ignored(render):
    with pytest.raises(DefinitionError, match="key"):
        render({"{{ inputs.digits }}": 1})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Version 2.0, a/b.py: fine!", "Version 2.0, a/b.py: fine!"),
        ("a\n\n# b\r\n  c", "a \\#· b c"),
        ("\\[x](y) <b> `c` *d* &lt;", "\\\\\\[x\\](y) \\<b\\> \\`c\\` \\*d\\* \\&lt;"),
        ("@all GH-1 https://a.example www.example", "@·all GH-·1 https:·//a.example www·.example"),
        ("/merge", "·/merge"),
        ("1. One", "·1. One"),
    ],
)
def test_markdown_filter_leaves_nothing_that_acts(text, shown):
    assert FILTERS["markdown"](text).replace("\N{ZERO WIDTH SPACE}", "·") == shown
