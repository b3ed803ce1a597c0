import pytest

from tests.support.steps import call, fail, router, statuses, value

PICK = router({"big": "{{ data.n > 10 }}", "some": "{{ data.n > 0 }}"}, "none")


def ran(run):
    assert run.error is None
    return {path for path, status in statuses(run).items() if status == "completed"}


@pytest.mark.parametrize(("n", "route"), [(20, "big"), (5, "some"), (0, "none")])
def test_first_true_route_wins_and_the_join_runs_once(run_steps, n, route):
    sides = {
        side: value([side, "{{ data.n }}"], needs=f"pick.{side}")
        for side in ("big", "some", "none")
    }

    run = run_steps(
        {"pick": PICK, **sides, "join": value("{{ data }}", needs=list(sides))}, {"n": n}
    )

    assert ran(run) == {"pick", route, "join"}
    assert (run.steps["pick"].route, run.output) == (route, [route, n])


def test_router_with_no_true_route_and_no_default_skips_every_side(run_steps):
    run = run_steps({"pick": router({"yes": False}), "a": value(1, needs="pick.yes")})

    assert (ran(run), run.output) == ({"pick"}, None)


def test_later_route_is_not_rendered_once_one_is_true(run_steps):
    pick = router({"empty": "{{ not data.rows }}", "large": "{{ data.rows[0] > 1 }}"})

    assert run_steps({"pick": pick}, {"rows": []}).steps["pick"].route == "empty"


@pytest.mark.parametrize(
    ("join", "status"), [("auto", "skipped"), ("all", "skipped"), ("any", "completed")]
)
def test_dead_edge_without_an_alternative_skips_unless_any_will_do(run_steps, join, status):
    steps = {
        "orders": value(1),
        "pick": PICK,
        "extra": value(2, needs="pick.big"),
        "report": value(needs=["orders", "extra"], join=join),
    }

    assert run_steps(steps, {"n": 0}).steps["report"].status == status


def test_skipped_steps_say_why(run_steps):
    steps = {
        "pick": PICK,
        "side": value(needs="pick.big"),
        "after": value(needs="side"),
        "unwanted": value(if_="{{ inputs.n > 0 }}"),
        "handler": value(needs="pick.error"),
    }

    found = run_steps(steps, {"n": 0}).steps

    assert "none" in found["side"].reason
    assert "side" in found["after"].reason
    assert "'if'" in found["unwanted"].reason
    assert "pick" in found["handler"].reason
    assert found["after"].attempts == 0


def test_skipped_ancestor_reads_as_null_and_is_left_out_of_data(run_steps):
    steps = {
        "a": value(1),
        "b": value(2, if_=False),
        "c": value(["{{ data }}", "{{ steps.b }}"], needs=["a", "b"], join="any"),
    }

    assert run_steps(steps).output == [1, None]


def test_data_of_several_parents_is_a_mapping_in_needs_order(run_steps):
    run = run_steps({"a": value(1), "b": value(2), "c": value("{{ data }}", needs=["b", "a"])})

    assert list(run.output.items()) == [("b", 2), ("a", 1)]


def test_output_of_several_final_steps_is_a_mapping_by_id(run_steps):
    assert run_steps({"a": value(1), "b": value(2), "c": value(if_=False)}).output == {
        "a": 1,
        "b": 2,
    }


def test_error_edge_gets_the_error_after_the_last_attempt_and_handles_it(run_steps):
    steps = {
        "risky": call(fail, retry=2),
        "next": value(needs="risky"),
        "handler": value("{{ data }}", needs="risky.error"),
        "join": value(["{{ data }}", "{{ errors.risky }}"], needs=["next", "handler"]),
    }

    run = run_steps(steps)

    data, error = run.output
    assert ran(run) == {"handler", "join"}
    assert (data["step"], data["type"], data["message"]) == ("risky", "ValueError", "no luck")
    assert (error, run.steps["risky"].attempts) == (data, 2)


def test_one_handler_may_watch_several_steps(run_steps):
    handler = value("{{ data.step }}", needs=["a.error", "b.error"])

    run = run_steps({"a": value(), "b": call(fail), "h": handler}, output="{{ steps.h }}")

    assert (run.status, run.output) == ("completed", "b")


def test_error_is_not_handled_by_a_handler_that_is_skipped(run_steps):
    run = run_steps({"a": call(fail), "handler": value(needs="a.error", if_=False)})

    assert (run.status, run.error.step) == ("failed", "a")


def test_handler_that_fails_fails_the_run(run_steps):
    run = run_steps({"a": call(fail), "handler": call(fail, needs="a.error")})

    assert (run.status, run.error.step) == ("failed", "handler")


def test_continuing_past_an_error_gives_null_and_keeps_the_error(run_steps):
    steps = {
        "a": call(fail, on_error="continue", save="a"),
        "b": value(["{{ data }}", "{{ errors.a.message }}"], needs="a"),
    }

    run = run_steps(steps)

    assert (run.status, run.output) == ("completed", [None, "no luck"])
    assert run.steps["a"].status == "failed"


def test_condition_that_cannot_be_rendered_fails_its_step(run_steps):
    run = run_steps({"a": value(if_="{{ inputs.missing }}")})

    assert (run.status, run.error.step) == ("failed", "a")
    assert "'missing'" in run.error.message


def test_output_that_cannot_be_rendered_fails_the_run_but_no_step(run_steps):
    run = run_steps({"a": value({})}, output="{{ steps.a.missing }}")

    assert (run.status, run.error.step, statuses(run)) == ("failed", None, {"a": "completed"})
