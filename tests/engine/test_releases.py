import pytest

from falaj import NotFoundError, Pipeline, RefusedError
from tests.support.steps import document, value


@pytest.fixture
def place(open_engine):
    return lambda environment="development": open_engine(environment=environment)


def giving(output, **keys):
    return document({"a": value(output)}, **keys)


def test_rollback_goes_back_through_what_was_current_and_never_to_an_abandoned_version(place):
    engine = place()
    for output in (1, 2, 3):
        engine.publish(giving(output))
    assert engine.rollback("test").version == 2
    assert engine.publish(giving(4)).version == 4

    assert [engine.rollback("test").version for _ in range(2)] == [2, 1]
    with pytest.raises(RefusedError, match="no earlier version"):
        engine.rollback("test")
    engine.rollback("test", to=3)
    assert engine.run("test").output == 3
    with pytest.raises(NotFoundError, match="versions 1 to 4"):
        engine.rollback("test", to=9)


def test_publishing_and_promoting_name_all_that_the_target_lacks(place, tmp_path):
    development, production = place(), place("production")
    (tmp_path / "child.yaml").write_text(
        "name: c\nsteps:\n  a: {uses: value, with: {value: '{{ vars.deep }}'}}"
    )
    steps = {
        "a": value("{{ secrets.token }} {{ vars.optional | default(1) }}"),
        "b": {"uses": "http.request", "with": {"url": "/x", "connection": "api"}},
        "c": {"uses": "pipeline", "with": {"pipeline": "child.yaml"}},
    }
    triggers = {"hook": {"webhook": "github", "secret": "signing", "environments": ["production"]}}
    pipeline = Pipeline.from_dict(document(steps, triggers=triggers), folder=tmp_path)

    with pytest.raises(RefusedError) as refused:
        development.publish(pipeline)
    assert [line.split(":")[0].strip() for line in str(refused.value).splitlines()[1:]] == [
        "the connection 'api'",
        "the secret 'token'",
        "the variable 'deep'",
    ]
    for engine in (development, production):
        engine.set_secret("token", "a-long-token")
        engine.set_variable("deep", 1)
        engine.set_connection("api", "http", {"base_url": "https://example.com"})
    development.publish(pipeline)
    with pytest.raises(RefusedError, match="falaj secret set signing --env production"):
        development.promote("test", source="development", target="production")
    assert production.published() == []


def test_protected_environment_takes_only_the_version_that_a_second_person_approved(place):
    development, production = place(), place("production")
    development.protect_environment("production")
    development.publish(giving("reviewed"))
    with pytest.raises(RefusedError, match="is protected"):
        production.publish(giving("direct"))

    asked = development.promote("test", source="development", target="production", by="author")
    development.publish(giving("slipped in"))
    assert (asked.status, production.published()) == ("pending", [])
    with pytest.raises(RefusedError, match="someone else must approve"):
        development.approve_promotion(asked.id, by="Author")
    development.approve_promotion(asked.id, by="reviewer")

    assert production.run("test").output == "reviewed"
    with pytest.raises(RefusedError, match="promoted already"):
        development.reject_promotion(asked.id, by="reviewer")
    assert [(entry.by, entry.action) for entry in development.audit(limit=1)] == [
        ("reviewer", "approve_promotion")
    ]


def test_newer_request_replaces_a_pending_promotion(place):
    engine = place()
    engine.protect_environment("production")
    asked = []
    for output in (1, 2):
        engine.publish(giving(output))
        asked.append(engine.promote("test", source="development", target="production", by="author"))

    with pytest.raises(RefusedError, match="replaced"):
        engine.approve_promotion(asked[0].id, by="reviewer")
    assert [one.status for one in engine.promotions()] == ["pending", "replaced"]


def test_switches_and_a_webhooks_path_outlast_new_versions(place):
    engine = place()
    engine.set_secret("signing", "a-long-secret")
    triggers = {
        "hook": {"webhook": "github", "secret": "signing"},
        "nightly": {"cron": "0 2 * * *", "enabled": False},
    }
    engine.publish(giving(1, triggers=triggers))
    path = engine.triggers()[0].path
    engine.enable("test", trigger="nightly")
    engine.disable("test")

    assert not engine.publish(giving(2)).enabled
    engine.publish(giving(3, triggers=triggers))
    engine.enable("test")

    assert [(one.path, one.enabled) for one in engine.triggers()] == [(path, True), (None, True)]


def test_endpoint_belongs_to_one_pipeline(place):
    engine, triggers = place(), {"api": {"endpoint": "quote"}}
    engine.publish(giving(1, triggers=triggers))

    with pytest.raises(RefusedError, match="belongs to 'test'"):
        engine.publish(giving(1, name="other", triggers=triggers))
    assert [one.name for one in engine.published()] == ["test"]
    engine.publish(giving(2))
    assert engine.publish(giving(1, name="other", triggers=triggers)).version == 1
