"""What the check works out about a graph, against brute force."""

import os
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise
from random import Random

from falaj import DefinitionError, Pipeline
from tests.properties.plans import random_step, written
from tests.properties.skipping import SKIPPED, Worlds, ancestors_by_id, in_dependency_order

GRAPHS = int(os.environ.get("PROPERTY_GRAPHS", 600))


def random_graph(seed):
    random, steps = Random(seed), []
    for number in range(random.randint(3, 9)):
        # Drawing from the latest steps makes graphs deep, so that joins lie behind joins.
        earlier = steps[-random.choice([2, 3, 9]) :]
        steps.append(random_step(random, f"s{number}", earlier, ["task", "task", "router"]))
    random.shuffle(steps)
    return steps


def problems_of(steps):
    try:
        Pipeline.from_dict({"name": "random", "steps": steps})
    except DefinitionError as error:
        return error.problems
    return []


def never_run(body, worlds):
    return {step.id for step in body if all(world[step.id] == SKIPPED for world in worlds.all)}


def test_a_step_is_refused_exactly_when_no_outcome_lets_it_run():
    met = Counter()
    for seed in range(GRAPHS):
        ordered = in_dependency_order(body := random_graph(seed))
        impossible, ancestors = never_run(body, Worlds.of(ordered)), ancestors_by_id(ordered)

        problems = problems_of(written(body))

        assert all("can never run" in problem.message for problem in problems), seed
        refused = {problem.path[1] for problem in problems}
        # What lies behind such a step is judged once that step is mended.
        judged = {id for id in ancestors if not ancestors[id] & impossible}
        assert refused & judged == impossible & judged, seed
        met[bool(refused)] += 1
    assert min(met[True], met[False]) > GRAPHS / 20


def test_edges_are_alternatives_exactly_when_no_outcome_makes_both_live():
    met = Counter()
    for seed in range(GRAPHS):
        worlds = Worlds(body := random_graph(seed))
        for step in in_dependency_order(body):
            step.join = step.join if worlds.can_run(step) else "any"
            worlds.add(step)

        checked = Pipeline.from_dict({"name": "random", "steps": written(body)}).check().graph.body

        for step in (step for step in body if step.join == "auto"):
            found = checked.by_id[step.id]
            groups = {(edge.source.id, edge.outcome): edge.group for edge in found.edges}
            for one, other in combinations(step.needs, 2):
                exclusive = not worlds.can_be_live_together(one, other)
                for a, b in ((one, other), (other, one)):
                    marked = groups[b] in found.alternatives.get(groups[a], ())
                    assert marked == exclusive, (seed, step.id, a, b)
                met[exclusive, one[0] == other[0]] += 1
    assert len(met) == 4 and min(met.values()) > 20


def has_cycle(needs):
    try:
        TopologicalSorter(needs).prepare()
    except CycleError:
        return True
    return False


def test_a_cycle_is_reported_exactly_when_there_is_one_and_each_shown_is_real():
    met = Counter()
    for seed in range(GRAPHS):
        random = Random(seed)
        ids = [f"s{number}" for number in range(random.randint(3, 12))]
        needs = {id: random.sample(ids, random.choice([0, 0, 1, 1, 2])) for id in ids}

        problems = problems_of(
            {id: {"uses": "value", "with": {"value": 1}, "needs": needs[id]} for id in ids}
        )

        assert bool(problems) == has_cycle(needs), seed
        for problem in problems:
            path = re.search(r"s\d+( -> s\d+)+", problem.message)[0].split(" -> ")
            assert path[0] == path[-1] and len(set(path)) == len(path) - 1, seed
            assert all(source in needs[target] for source, target in pairwise(path)), seed
        met[min(len(problems), 2)] += 1
    assert min(met[count] for count in (0, 1, 2)) > 20
