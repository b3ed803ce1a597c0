import polars as pl
import pytest

from falaj import DefinitionError, File, InputError
from falaj.definition import allowance, bounded_jinja
from falaj.definition.templates import TemplateError, renderer
from falaj.values import bounded_validation
from falaj.values.validation import BoundedSchemaCheck
from tests.trust.kit import step

TOO_LARGE, TOO_SLOW = "handles a (value|number) of over", "took over"
LOOPS = "{%% set r=range(999) %%}{%% for a in r %%}{%% for b in %s %%}{%% endfor %%}{%% endfor %%}"
DOUBLES = (
    "{%% set n = namespace(v=%s) %%}{%% for _ in range(26) %%}{%% set n.v = %s %%}{%% endfor %%}"
)


@pytest.fixture
def little_time(monkeypatch):
    monkeypatch.setattr(allowance, "MAX_SECONDS", 0.05)
    monkeypatch.setattr(bounded_validation, "MAX_SECONDS", 0.05)


def render(template, is_bounded=True):
    rows = [{"k": "b", "n": 2}, {"k": "a", "n": 1}, {"k": "b", "n": 3}]
    return renderer(template, is_bounded)(lambda _: rows)


@pytest.mark.parametrize(
    "template",
    [
        "{% for k, r in data|groupby('k') %}{{ loop.index }}{{ k }}{{ r|length }}{% endfor %}",
        "{% for r in data if r.n > 1 %}{{ r.k ~ r.n }}{{ ',' if not loop.last }}{% endfor %}",
        "{% set t=namespace(n=0) %}{% for r in data %}{% set t.n=t.n + r.n %}{% endfor %}{{ t.n }}",
        "{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(1) }}{% filter upper %}a{% endfilter %}",
        "{% set a, b = 1, 2 %}{% set c %}{{ a }}+{{ b }}{% endset %}{{ c | indent(2, true) }}",
        "{{ data | selectattr('n', 'gt', 1) | map(attribute='k') | unique | join(', ') }}",
        "{{ data | sort(attribute='n', reverse=true) | batch(2) | map('length') | list }}",
        "{{ '%05.1f %s' % (2.5, 'a') ~ '{:>4,} 20270104123'.format(1000) ~ '%d' | format(3) }}",
        "{{ ', '.join(data | map(attribute='k')).replace('b', 'c').strip(' c').split(',') }}",
        "{{ [data[1:], 'abc'[::-1], 2 ** 10, 'a' in 'ab', 1 < 2 < 3, '-' * 3, dict(a=1)] }}",
        "{{ ('2024-01-02' | date).isoformat() ~ ('a b c' | wordwrap(1)) ~ data | tojson(2) }}",
        "{% autoescape true %}<b>{{ '<' }}{{ '<' ~ data[0].k }}</b>{% endautoescape %}",
    ],
)
def test_an_ordinary_template_gives_what_it_does_when_trusted(template):
    assert render(template) == render(template, is_bounded=False)


@pytest.mark.parametrize(
    "expression",
    [
        *(
            "'a' * 10**8",
            "[0] * 10**7",
            "9 ** 99999",
            "(9 ** 4000) * (9 ** 4000)",
            "'1e99999' | int",
        ),
        *("'a' | center(10**8)", "'a'.zfill(10**8)", "['a'] | map('center', 10**8) | list"),
        *("'%99999999s' % 1", "'%*s' | format(10**8, 1)", "'{:99999999}'.format(1)"),
        *("'{:{}}'.format(1, 10**8)", "('{0}' * 10**4).format('a' * 10**4)"),
        *("('a' * 10**4) | replace('a', 'b' * 10**4)", "('a' * 10**4).replace('', 'b' * 10**4)"),
        *("range(10**4) | join('a' * 10**4)", "('a' * 10**4).join('b' * 10**4)"),
        *(
            "[1] | batch(10**7, 0) | list",
            "('a\n' * 10**4) | indent(10**4)",
            "[[1]] | tojson(10**8)",
        ),
    ],
)
def test_what_would_be_too_large_is_refused_before_it_is_made(expression, monkeypatch):
    count = allowance.Allowance.made

    def made(self, value):
        assert not isinstance(value, str | list) or len(value) < 10**6
        return count(self, value)

    monkeypatch.setattr(allowance.Allowance, "made", made)

    with pytest.raises(TemplateError, match=TOO_LARGE):
        render(f"{{{{ {expression} }}}}")


@pytest.mark.parametrize(
    "template",
    [
        DOUBLES % ("'a'", "n.v ~ n.v"),
        DOUBLES % ("'a'", "n.v + n.v"),
        DOUBLES % ("1", "[n.v, n.v]"),
        DOUBLES % ("1", "{'a': n.v, 'b': n.v}"),
        "{% for _ in range(10**4) %}" + "a" * 10**4 + "{% endfor %}",
        ["{{ 'a' * 10**7 }}"] * 4,
        "{{ ('a' * 10**7) | max }}",
    ],
    ids=range(7),
)
def test_what_grows_bit_by_bit_is_stopped(template):
    with pytest.raises(TemplateError, match=TOO_LARGE):
        render(template)


@pytest.mark.parametrize(
    "template",
    [
        LOOPS % "r",
        LOOPS % "r if false",
        "{% macro m(n) %}{% if n %}{{ m(n-1) }}{{ m(n-1) }}{% endif %}{% endmacro %}{{ m(17) }}",
    ],
)
def test_what_takes_too_long_is_stopped(template, little_time):
    with pytest.raises(TemplateError, match=TOO_SLOW):
        render(template)


def test_the_limits_hold_in_steps_conditions_outputs_and_the_concurrency_key(ours):
    large, one = "{{ ('a' * 10**8) | length }}", step("value", value=1)

    assert "limit on a server" in ours.error(step("value", value=large))
    assert "limit on a server" in ours.error(one | {"if": large})
    assert "limit on a server" in ours.error(one, output=large)
    with pytest.raises(InputError, match="limit on a server"):
        ours.run(one, concurrency={"limit": 1, "key": large})
    assert (
        ours.engine.run({"name": "t", "steps": {"a": step("value", value=large)}}).output == 10**8
    )


def test_checking_works_nothing_out(ours, monkeypatch):
    called = []
    monkeypatch.setitem(bounded_jinja.BoundedJinja.default_binop_table, "**", called.append)
    monkeypatch.setattr("jinja2.nodes._binop_to_func", {"**": lambda *a: called.append(a)})

    ours.pipeline(step("value", value="{{ 7 ** 7 }} to check"))

    assert called == []
    with pytest.raises(DefinitionError, match="over 100,000 characters"):
        ours.pipeline(step("value", value="{{ 1 }}" + " " * 100_000))


def test_a_large_table_can_be_counted_and_passed_on_but_not_written_out(ours):
    given = {"table": pl.DataFrame({"n": range(2_000_000)})}
    cheap = [
        "{{ inputs.table | length }}",
        "{{ inputs.table[:2] }}",
        "{{ [inputs.table] | length }}",
    ]

    assert ours.output(step("value", value=cheap), given) == [2_000_000, [{"n": 0}, {"n": 1}], 1]
    assert "handles a value" in ours.error(step("value", value="{{ inputs | tojson }}"), given)


@pytest.mark.parametrize(
    "expression",
    [
        "inputs.file.path.parent.joinpath(inputs.target).read_bytes()",
        "(inputs.file | attr('location')).joinpath(inputs.target).read_bytes()",
        "inputs.file.at(inputs.target).read_text()",
        "'{0.path.parent}'.format(inputs.file)",
    ],
)
def test_a_template_reaches_no_file_through_a_value(ours, theirs, expression):
    (ours.folder / "own.txt").write_text("own")
    given = {
        "file": File.at(ours.folder / "own.txt"),
        "target": str(theirs.folder / "pay.csv"),
    }

    assert ours.output(step("value", value="{{ inputs.file.read_text() }}"), given) == "own"
    assert "failed" in ours.error(step("value", value=f"{{{{ {expression} }}}}"), given)


BACKTRACKS, NEARLY = {"pattern": "^(a|aa)+$"}, "a" * 36 + "!"
FORKS = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(16)}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (BACKTRACKS, NEARLY),
        ({"patternProperties": {BACKTRACKS["pattern"]: True}}, {NEARLY: 1}),
        (
            {"items": {"$schema": "http://json-schema.org/draft-07/schema#", **BACKTRACKS}},
            [NEARLY],
        ),
        ({"$ref": "#/$defs/d0", "$defs": {**FORKS, "d16": True}}, 1),
    ],
)
def test_a_costly_schema_is_given_up(schema, value, little_time):
    assert "took too long" in BoundedSchemaCheck(schema).fault(value)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [({"pattern": "(a{300}){300}"}, "too large"), ({"$ref": "#"}, "without end")],
)
def test_a_schema_that_no_time_would_do_for_is_given_up(schema, cause):
    assert cause in BoundedSchemaCheck(schema).fault("a")


def test_the_limit_holds_for_inputs_defaults_and_outputs(ours, little_time):
    one = step("value", value=1)

    assert "took too long" in ours.error(step("value", {"schema": BACKTRACKS}, value=NEARLY))
    with pytest.raises(InputError, match="took too long"):
        ours.run(one, {"a": NEARLY}, inputs={"a": BACKTRACKS})
    with pytest.raises(DefinitionError, match="took too long"):
        ours.pipeline(one, inputs={"a": {**BACKTRACKS, "default": NEARLY}})
