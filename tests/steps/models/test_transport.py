import gzip
import json
import socket
import threading

from falaj import Engine, Pipeline
from tests.steps.web.conftest import elsewhere
from tests.support.certificates import self_signed
from tests.support.http_server import Reply, Server, redirect
from tests.support.models import Say

__all__ = ["elsewhere"]

ANSWER = json.dumps({"choices": [{"message": {"content": "Hi"}}]}).encode()


def test_a_compressed_reply_is_read_and_half_of_one_is_asked_for_again(llm, model):
    model.says(
        Reply(ANSWER, cut_at=9), Reply(gzip.compress(ANSWER), headers={"Content-Encoding": "gzip"})
    )

    it = llm()

    assert it.output == "Hi" and "was cut off" in it.log


def test_a_closed_port_and_a_silent_server_are_named(llm, model, engine):
    model.says(said := Say("Never quite done", pause=threading.Event()))
    assert "silent for its 'idle_timeout'" in llm(idle_timeout="100ms", max_retries=0).error
    said.pause.set()

    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        model.connect(engine, base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        assert "could not connect" in llm().error


def test_neither_the_prompt_nor_the_key_follows_a_redirect_elsewhere(llm, model, elsewhere):
    model.says(redirect(307, elsewhere.url))

    assert "never sent on to another origin" in llm().error and not elsewhere.requests


def test_the_environment_s_proxy_is_used(model, elsewhere, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    elsewhere.serve(Reply(ANSWER), "/v1/chat/completions")
    with Engine(home=tmp_path) as engine:
        model.connect(engine)
        step = {"uses": "llm", "with": {"connection": "model", "prompt": "Hello"}}

        assert engine.run(Pipeline("p", steps={"it": step})).output == "Hi" and not model.requests


def test_a_certificate_must_be_trusted(llm, model, engine, tmp_path):
    with Server(self_signed(tmp_path / "ca.pem")) as server:
        model.connect(engine, base_url=server.url)

        assert "certificate cannot be trusted: self" in llm().error and not server.requests
