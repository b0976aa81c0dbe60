"""The shape of the running objects."""

import ast
import gc
import graphlib
import types
from enum import Enum

import trio

from seeds.economy.outcomes import Service
from seeds.settings import Settings
from tests.simulation.careless import SampleLoop, Thoughtful
from tests.simulation.world import REPLICAS, play
from tests.support.tools import ROOT


def is_ours(thing):
    return type(thing).__module__.startswith("seeds.") and not isinstance(thing, Enum)


def held_by(owner):
    """Our objects that it reaches through containers, closures, partials and bound methods."""
    found, seen, waiting = {}, set(), gc.get_referents(owner)
    while waiting:
        thing = waiting.pop()
        is_outside = type(thing).__module__.startswith(("tests.", "trio"))
        if id(thing) in seen or is_outside or isinstance(thing, type | types.ModuleType):
            continue
        seen.add(id(thing))
        if is_ours(thing):
            found[id(thing)] = thing
        elif isinstance(thing, types.FunctionType):
            waiting += thing.__closure__ or ()
        else:
            waiting += gc.get_referents(thing)
    return found


def test_the_objects_of_a_running_node_form_no_cycle():
    async def script(world):
        world.start(Settings(), REPLICAS)
        world.enter(SampleLoop)
        world.enter(Thoughtful)
        await trio.sleep(100)
        assert world.seen["announcement:release"]
        (node,) = (host.node for host in world.hosts if host.leads)
        assert set(node.publishers) == set(Service)
        graph, waiting = {}, [node]
        while waiting:
            if id(thing := waiting.pop()) not in graph:
                graph[id(thing)] = held = held_by(thing)
                waiting += held.values()
        return graph

    graph = play(script)
    assert len(graph) > 60
    graphlib.TopologicalSorter(graph).prepare()


def test_the_wiring_assigns_nothing_to_an_object_that_it_has_made():
    for name in ("app.py", "node.py", "serving.py"):
        nodes = ast.walk(ast.parse((ROOT / "seeds" / name).read_text()))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        assert {type(attribute.ctx) for attribute in attributes} == {ast.Load}, name
