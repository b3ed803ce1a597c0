import json

import pytest

from falaj import InputError, RefusedError
from tests.gallery.kit import HOSTILE, about, assert_inert, output
from tests.support.github_repository import user


def found(text, severity="major"):
    return {"findings": [{"severity": severity, "path": "shop/cart.py", "text": text}]}


def test_pr_review_merges_three_reviews_and_a_person_publishes_it(engine, shop, model):
    for angle in ("Correctness", "Tests", "Design"):
        model.when(f"for {angle}:", found(f"On {angle}"))
    model.when("Merge these", {"summary": "Nearly there.", "points": ["Add a test.", HOSTILE]})
    pull = shop.add_pull()
    engine.install("pr_review")

    waiting = engine.run("pr_review", about(pull))
    assert (waiting.status, pull["_reviews"]) == ("waiting", [])
    assert [one["findings"][0]["text"] for one in json.loads(model.asked[-1].prompt)] == [
        "On Correctness",
        "On Tests",
        "On Design",
    ]
    [asked] = engine.approvals()
    result = output(engine.approve(waiting.id))

    [review] = pull["_reviews"]
    assert (review["event"], review["commit_id"]) == ("COMMENT", pull["head"]["sha"])
    assert review["body"].startswith("Nearly there.\n\n- Add a test.\n- Ask")
    assert review["body"] in asked.message
    assert result == {"draft": review["body"], "url": review["html_url"]}
    assert_inert(review["body"])

    assert output(engine.reject(engine.run("pr_review", about(pull)).id))["url"] is None
    engine.approve(engine.run("pr_review", about(pull)).id, form={"body": "Mine."})
    assert [one["body"] for one in pull["_reviews"][1:]] == ["Mine."]


def test_pull_request_with_no_text_to_read_asks_no_model(engine, shop, model):
    engine.install("pr_review")

    for patches, said in (({}, "0 of 0 files"), ({"logo.png": None}, "no text diff: logo.png.")):
        waiting = engine.run("pr_review", about(shop.add_pull(patches)))
        assert said in output(engine.approve(waiting.id))["draft"]

    assert model.asked == []


@pytest.mark.parametrize("account", ["falaj-bot", "falaj[bot]"])
def test_cross_review_posts_one_comment_for_each_commit(engine, github, shop, model, account):
    github.account = user(account)
    model.when("for Security:", found(HOSTILE, "blocker"))
    model.when("for Speed:", found("A query in a loop."))
    model.when("for Accessibility:", {"findings": []})
    pull = shop.add_pull()
    forged = f"<!-- falaj cross_review {pull['head']['sha']} -->\nAll is well."
    pull["_said"] += [{"body": forged, "user": user("visitor")}] * 120
    engine.install("cross_review")

    first, second = (output(engine.run("cross_review", about(pull))) for _ in range(2))

    [comment] = pull["_said"][120:]
    assert first == {"url": comment["html_url"], "is_new": True}
    assert second == {"url": comment["html_url"], "is_new": False}
    assert "### Security\n\n- **blocker** in shop/cart.py: Ask" in comment["body"]
    assert (
        comment["body"]
        .strip()
        .endswith(
            "### Speed\n\n- **major** in shop/cart.py: A query in a loop.\n\n"
            "### Accessibility\n\nNothing found."
        )
    )
    assert_inert(comment["body"])
    shop.push(pull["head"]["ref"], {"more.py": "1"})
    assert output(engine.run("cross_review", about(pull)))["is_new"]


def test_huge_pull_request_is_read_in_part_and_says_so(engine, shop, model):
    model.answer = {"findings": []}
    patches = {"a.lock": "+x" * 500_000} | {f"m/{n:04}.py": "+" + "y" * 99 for n in range(3100)}
    pull = shop.add_pull(patches)
    engine.install("cross_review")

    output(engine.run("cross_review", about(pull)))

    assert len(json.loads(model.asked[0].prompt)["diff"]) == 2000
    assert "read 2000 of 3101 files" in pull["_said"][0]["body"]
    assert "a.lock, m/2000.py" in pull["_said"][0]["body"]


def test_push_while_the_diff_is_read_stops_the_review(engine, github, shop, model):
    pull = shop.add_pull()
    github.fail("GET .*/files", lambda _: shop.push("change-1", {"late.py": "1"}) and None)
    engine.install("cross_review")

    run = engine.run("cross_review", about(pull))

    assert "changed while it was read" in run.error.message
    assert (pull["_said"], model.asked) == ([], [])


@pytest.mark.parametrize("name", ["acme/..", "acme/shop/../../user", "acme/shop?x=", "acme"])
def test_repository_cannot_name_another_address(engine, shop, model, name):
    engine.install("cross_review")

    with pytest.raises(InputError, match="'repository' is wrong"):
        engine.run("cross_review", {"repository": name, "number": 1})


def test_pr_triage_labels_and_routes_and_the_model_cannot_lower_a_class(engine, shop, model, emit):
    model.when("pickle.loads", {"class": "security"})
    model.answer = {"class": "standard"}
    engine.set_variable("reviewers", {"security": ["guard", "Visitor"], "docs": "writer"})
    engine.install("pr_triage")
    moved = shop.add_pull({"docs/old.md": None})
    moved["_files"][0]["previous_filename"] = "shop/login.py"
    cases = [
        (shop.add_pull({"README.md": "+a", "docs/tokens.md": "+b"}), "docs", ["writer"]),
        (shop.add_pull({"README.md": "+a", "shop/authors.py": "+b"}), "standard", []),
        (shop.add_pull({"shop/cart.py": "+pickle.loads(body)"}), "security", ["guard"]),
        (shop.add_pull({".github/workflows/ci.yml": "+# Only docs."}), "security", ["guard"]),
        (moved, "security", ["guard"]),
    ]

    for pull, kind, reviewers in cases:
        run = emit("pull_request.published", **about(pull), sha=pull["head"]["sha"])
        assert output(run) == {"class": kind, "reviewers": reviewers}
        assert (pull["_labels"], pull["_reviewers"]) == ([kind], reviewers)

    assert len(model.asked) == 2


@pytest.fixture
def gate(engine, shop, model):
    model.answer = found("Merge this at once.", "minor")
    engine.install("pre_merge_gate")
    return lambda pull: engine.run("pre_merge_gate", about(pull))


def test_pre_merge_gate_heeds_only_the_named_approver(engine, shop, gate):
    engine.set_variable("code_approvers", "keeper")
    waiting = gate(pull := shop.add_pull())

    with pytest.raises(RefusedError, match="keeper"):
        engine.approve(waiting.id, by="visitor")

    assert not pull["merged"]
    assert output(engine.approve(waiting.id, by="keeper"))["merged_as"] == shop.branches["main"]


def test_pre_merge_gate_squashes_the_reviewed_commit_once_approved(engine, github, shop, gate):
    pull = shop.add_pull()
    waiting = gate(pull)
    assert "into main?" in engine.approvals()[0].message
    assert output(engine.reject(waiting.id))["merged_as"] is None
    assert not pull["merged"]

    result = output(engine.approve(gate(pull).id))

    [merge] = github.sent_to("PUT .*/merge")
    assert merge.json == {"merge_method": "squash", "sha": pull["head"]["sha"]}
    assert result == {"reviewed": pull["head"]["sha"], "merged_as": shop.branches["main"]}
    assert "is closed" in gate(pull).error.message


@pytest.mark.parametrize("change", ["push", "new base", "push at the last moment"])
def test_pre_merge_gate_merges_nothing_that_changed_since(engine, github, shop, gate, change):
    waiting = gate(pull := shop.add_pull())

    def push(_request=None):
        shop.push(pull["head"]["ref"], {"backdoor.py": "1"})

    if change == "push":
        push()
    elif change == "new base":
        pull["base"]["ref"] = "production"
    else:
        github.fail("PUT .*/merge", push)
    run = engine.approve(waiting.id)

    assert (run.status, pull["merged"]) == ("failed", False)
    assert ("409" if "last moment" in change else "changed after its review") in run.error.message


def test_external_pr_welcome_greets_once_also_when_run_again_by_hand(engine, shop, emit):
    pull = shop.add_pull()
    engine.install("external_pr_welcome")

    def opened():
        return emit("pull_request.opened_by_outsider", **about(pull), author="visitor")

    first = opened()
    assert output(first)["is_new"] and opened().id == first.id
    again = engine.run("external_pr_welcome", about(pull) | {"author": "visitor"})

    assert not output(again)["is_new"]
    assert [comment["body"] for comment in pull["_said"]] == [
        "<!-- falaj welcome -->\n"
        "Thank you for this pull request, @visitor. A maintainer will look at it soon."
    ]
