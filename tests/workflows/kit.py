"""Short ways to write the flow steps, and to watch them."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from falaj import FalajError, Pipeline
from tests.support.steps import PATIENCE, call, document, eventually

HOUR, DAY = 3600, 86400


def flow(uses, settings, **keys):
    return {"uses": uses, "with": settings, **{k.removesuffix("_"): v for k, v in keys.items()}}


def sleep(duration, **keys):
    return flow("sleep", {"for": duration}, **keys)


def signal(name="go", settings=None, **keys):
    return flow("signal", {"name": name, **(settings or {})}, **keys)


def approval(settings=None, **keys):
    return flow("approval", settings or {}, **keys)


def repeat(until, steps, settings=None, **keys):
    return flow("repeat", {"until": until, **(settings or {})}, steps=steps, **keys)


def child(pipeline, settings=None, **keys):
    if isinstance(pipeline, dict):  # A builder brings its functions along.
        pipeline = Pipeline(**pipeline)
    return flow("pipeline", {"pipeline": pipeline, **(settings or {})}, **keys)


def inner(steps, **keys):
    return document(steps, **{"name": "inner", **keys})


def shell(command, env=None, **keys):
    return flow("shell", {"command": command, "env": env or {}}, **keys)


class Calls(list):
    """The steps that were called, in order. Those in `broken` fail."""

    def __init__(self):
        self.broken = set()

    def step(self, **keys):
        # What a function holds counts as its code, and a rerun must not see this list grow.
        return call(partial(_note, weakref.ref(self)), **keys)


def _note(reference, ctx, data):
    calls = reference()
    calls.append(ctx.step)
    if ctx.step in calls.broken:
        raise ValueError(f"{ctx.step} is broken")
    return data


def reaches(engine, run, status, step=None):
    def look():
        now = engine.get(run)
        subject = now.steps.get(step) if step else now
        return subject and subject.status == status and now

    return eventually(look)


def settled(engine, run):
    return engine.wait(run, PATIENCE)


def ended(engine, run):
    return eventually(lambda: (now := engine.get(run)).ended_at and now)


def race(actions):
    """What each action gave or raised, when all begin together on threads of their own."""
    start = threading.Barrier(len(actions))

    def attempt(action):
        start.wait(PATIENCE)
        try:
            return action()
        except FalajError as error:
            return error

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(attempt, actions))
