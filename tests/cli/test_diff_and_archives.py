def test_diff_shows_values_and_tables_as_text(falaj, document):
    query = {"sql": "select $n as n", "params": {"n": "{{ inputs.n }}"}}
    file = document({"rows": {"uses": "table.query", "with": query}, "same": {"value": 1}})
    first = falaj("run", file, "-i", "n=old", "--json").json["id"]
    falaj("run", file, "-i", "n=[red]\x1b[2J")

    shown = falaj("diff", first, "last")

    assert shown.status == 0 and "\x1b" not in shown.out
    assert 'settings.params.n: "old" -> "[red]\\u001b[2J"' in shown.out
    assert '1 row removed\n    - {"n": "old"}' in shown.out
    assert shown.out.endswith("Steps: 1 different, 1 the same.\n")
    assert falaj("diff", first, "last", "--json").json["steps"][0]["step"] == "rows"
    assert falaj("diff", first, "nope").status == 2


def test_failure_travels_to_another_home(falaj, document, tmp_path, monkeypatch):
    steps = {"count": "count", "ledger": {"call": "broken", "needs": "count"}}
    failed = falaj("run", document(steps), "--json").json["id"]
    assert falaj("export", "last", "run.falaj", "--json").json["id"] == failed
    monkeypatch.setenv("FALAJ_HOME", str(tmp_path / "laptop"))

    assert falaj("import", "pipeline.json").status == 2
    assert failed in falaj("import", "run.falaj").out
    fixed = document({**steps, "ledger": {"value": "open", "needs": "count"}}, "fixed.json")

    assert falaj("rerun", failed, "--pipeline", fixed, "--json").json["output"] == "open"
    assert (tmp_path / "calls").read_text() == "x"
