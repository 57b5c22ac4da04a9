"""Steps of the competitions' instances, and of the gallery's, beside those of pyRDDLGym's own simulator."""

import re
import warnings
from pathlib import Path

import numba
import numpy as np
import pytest
import rddlrepository

import tabplan_spec as tp
from tabplan_spec.spec.gallery import FOLDER
from tests.mdp.rules.worlds import sampled_steps

COMPETITIONS = Path(rddlrepository.__file__).parent / "archive/competitions"
OF_2011 = ["CooperativeRecon", "Elevators", "GameOfLife", "Navigation", "SysAdmin", "Traffic"]
OF_2014 = ["AcademicAdvising", "CrossingTraffic", "SkillTeaching", "Tamarisk", "TriangleTireworld", "Wildfire"]
OF_2018 = ["EarthObservation", "Manufacturer", "PushYourLuck", "RedFinnedBlueEye", "WildlifePreserve/p1"]
INSTANCES = [
    *(f"IPPC2011/{name}/MDP/instance3.rddl" for name in OF_2011),
    *(f"IPPC2014/{name}/MDP/instance2.rddl" for name in OF_2014),
    *(f"IPPC2018/{name}/instance1.rddl" for name in OF_2018),
    "IPPC2018/PushYourLuck/instance20.rddl",  # its draws are each read in so many places that it is compiled in parts
]
THEIR_DRAWS, OUR_DRAWS = 25, 2000


def rules_of(domain, instance):
    mdp = {"kind": "file", "path": domain.name, "instance": instance and instance.name}
    return tp.Mdp.from_spec(tp.load({"tabplan": 1, "mdp": mdp}, root=domain.parent)).rules


def simulator_of(domain, instance):
    from pyRDDLGym.core.compiler.model import RDDLLiftedModel
    from pyRDDLGym.core.parser.parser import RDDLParser
    from pyRDDLGym.core.parser.reader import RDDLReader
    from pyRDDLGym.core.simulator import RDDLSimulator

    with warnings.catch_warnings(action="ignore"):
        parser = RDDLParser()
        parser.build(write_tables=False, debug=False)
        model = RDDLLiftedModel(parser.parse(RDDLReader(domain, instance).rddltxt))
        return RDDLSimulator(model, rng=np.random.default_rng(0), keep_tensors=True, objects_as_strings=False)


def their_action(simulator, name):
    action = {key: np.array(value) for key, value in simulator.noop_actions.items()}
    for fluent in name.split(", ") if name != "noop" else []:
        key, *objects = re.findall(r"[^(),@]+", fluent)
        action[key][tuple(simulator.rddl.object_to_index[each] for each in objects)] = True
    return action


def codes_of(state):
    return [int(code) for values in state.values() for code in np.ravel(values)]


@pytest.mark.parametrize("instance", [*INSTANCES, None])
def test_the_start_the_allowed_actions_and_the_steps_agree(instance):
    instance = instance and COMPETITIONS / instance
    domain = instance.parent / "domain.rddl" if instance else FOLDER / "irrigation.rddl"
    rules, simulator, rng = rules_of(domain, instance), simulator_of(domain, instance), np.random.default_rng(0)
    names, sampler, state = list(rules.form.action_names), rules.sampled.sampler(), codes_of(simulator.reset()[0])
    assert state == [node.value for node in rules.form.start.values()]
    surplus, variance = np.zeros((2, len(state) + 1))
    for _ in range(20):
        before = dict(simulator.subs)
        for index in rng.permutation(len(names)):
            action = their_action(simulator, names[index])
            is_allowed = simulator.check_action_preconditions(action, silent=True)
            assert is_allowed == allows(sampler, np.array([*state, 0]), index)
            if is_allowed:
                break
        statuses, states, rewards = sampled_steps(rules, [*state, 0], index, OUR_DRAWS)
        ours, theirs = np.column_stack([states[:, :-1], rewards]), []
        for _ in range(THEIR_DRAWS):
            simulator.subs = dict(before)
            following, reward, has_ended = simulator.step(action)
            theirs.append([*codes_of(following), reward])
        # What we never vary, they may vary only by an event too rare for our draws to show.
        is_fixed = np.ptp(ours, axis=0) == 0
        assert np.median(theirs, axis=0)[is_fixed] == pytest.approx(ours[0, is_fixed])
        surplus += np.sum(theirs, axis=0) - THEIR_DRAWS * ours.mean(axis=0)
        variance += THEIR_DRAWS * ours.var(axis=0)
        state = theirs[-1][:-1]
        assert set(statuses[(states[:, :-1] == state).all(axis=1)]) <= {has_ended}
        if has_ended:
            break
    assert (np.abs(surplus) <= 4.5 * np.sqrt(variance) + 2).all()


@numba.njit
def allows(sampler, state, action):
    return sampler.allows_action(state, action)


def test_every_instance_of_2011_and_2014_loads():
    instances = sorted(COMPETITIONS.glob("IPPC201[14]/*/MDP/instance*.rddl"))
    forms = [rules_of(each.parent / "domain.rddl", each).form for each in instances]
    assert len(forms) == 160
    assert {(form.horizon, form.discount, form.action_names[0]) for form in forms} == {(40, 1, "noop")}


def test_constraints_cut_the_actions_down_before_they_are_listed():
    # Two elevators have four fluents each, and may set one each: 5 * 5 actions, of the 37 with at most two fluents.
    folder = COMPETITIONS / "IPPC2014/Elevators/MDP"
    form = rules_of(folder / "domain.rddl", folder / "instance2.rddl").form
    assert (len(form.action_names), form.allowed) == (25, None)
    folder = COMPETITIONS / "IPPC2018/AcademicAdvising"
    with pytest.raises(tp.SpecError, match="too many actions"):
        rules_of(folder / "domain.rddl", folder / "instance20.rddl")
