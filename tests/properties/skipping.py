"""The skipping rule by brute force: every outcome of every decision is listed."""

SKIPPED, FAILED, DONE = "skipped", "failed", "done"


class Worlds:
    """Each world maps a step id to SKIPPED, FAILED, DONE or the route that it took.

    Steps are added in dependency order. Nothing follows a failure that neither `on_error` nor
    an `.error` edge deals with, so no world has one.
    """

    def __init__(self, body):
        self.all, self._steps, self._together = [{}], {}, {}
        self._handled = {id for step in body for id, outcome in step.needs if outcome == "error"}

    @classmethod
    def of(cls, ordered):
        worlds = cls(ordered)
        for step in ordered:
            worlds.add(step)
        return worlds

    def add(self, step):
        outcomes = [*step.routes, *[DONE] * (not step.has_default), *[SKIPPED] * bool(step.passes)]
        outcomes += [FAILED] * (step.continues or step.id in self._handled)
        self.all = [
            world | {step.id: outcome}
            for world in self.all
            for outcome in (outcomes if self.is_entered(step, world) else [SKIPPED])
        ]
        self._steps[step.id] = step

    def is_live(self, edge, world):
        id, wanted = edge
        if world[id] == FAILED:
            return wanted == "error" or (wanted is None and self._steps[id].continues)
        return world[id] != SKIPPED and wanted in (None, world[id])

    def can_be_live_together(self, one, other):
        if (one, other) not in self._together:
            self._together[one, other] = any(
                self.is_live(one, world) and self.is_live(other, world) for world in self.all
            )
        return self._together[one, other]

    def are_alternatives(self, one, other):
        return one[1] == other[1] == "error" or not self.can_be_live_together(one, other)

    def is_entered(self, step, world):
        live = [edge for edge in step.needs if self.is_live(edge, world)]
        dead = [edge for edge in step.needs if edge not in live]
        if not live or not dead:
            return not dead
        if step.join != "auto":
            return step.join == "any"
        return all(any(self.are_alternatives(edge, other) for other in live) for edge in dead)

    def can_run(self, step):
        return any(self.is_entered(step, world) for world in self.all)


def in_dependency_order(body):
    """With ties in document order."""
    ordered = {}
    while len(ordered) < len(body):
        ready = (s for s in body if s.id not in ordered and all(id in ordered for id, _ in s.needs))
        step = next(ready)
        ordered[step.id] = step
    return list(ordered.values())


def ancestors_by_id(ordered):
    found = {}
    for step in ordered:
        found[step.id] = {id for parent, _ in step.needs for id in (parent, *found[parent])}
    return found
