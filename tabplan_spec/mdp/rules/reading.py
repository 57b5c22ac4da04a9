"""Picks the reader for a spec's rules."""

from dataclasses import replace

from tabplan_spec.core.problems import SpecError
from tabplan_spec.mdp.rules.domains import Domains
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.formulas import FormulaScope, scope_of
from tabplan_spec.mdp.rules.model import Rules
from tabplan_spec.mdp.rules.spec_reader.form_reader import read_form
from tabplan_spec.mdp.rules.tails import longer_tails
from tabplan_spec.mdp.tables import Space
from tabplan_spec.spec import Spec
from tabplan_spec.spec.expressions.float_promotion import promoted
from tabplan_spec.spec.expressions.tree import Node


def read_rules(spec: Spec) -> Rules:
    if "rules" not in spec.kept:
        form = _form_of(spec)
        spec.kept["rules"] = Rules(form, spec.limits, _tails(form, spec))
    rules: Rules = spec.kept["rules"]
    return rules


def _form_of(spec: Spec) -> RulesForm:
    """Kept apart from the rules, since a formula at each point of a sweep needs no more."""
    if "form" not in spec.kept:
        spec.kept["form"] = _read_form(spec)
    form: RulesForm = spec.kept["form"]
    return form


def share_form(first: Spec, spec: Spec) -> None:
    """Spare `spec` the reading of its rules. The two may differ only in parameters that the MDP does not read."""
    if "form" in first.kept and "form" not in spec.kept and first.parameters.keys() == spec.parameters.keys():
        form = first.kept["form"]
        changed = {
            name: value for name, value in spec.parameters.items() if repr(value) != repr(first.parameters[name])
        }
        own = promoted(changed, [], [], {}) if spec.mdp.reads_parameters else changed
        spec.kept["form"] = replace(form, parameters={**form.parameters, **own})


def _read_form(spec: Spec) -> RulesForm:
    if spec.mdp.kind == "rules":
        return read_form(spec)
    from tabplan_spec.mdp.rules.rddl_reader.grounding import read_rddl  # other specs need not wait for it to load

    return read_rddl(spec)


def _tails(form: RulesForm, spec: Spec) -> dict[Node, Node]:
    """Found at once, so that a mean that may be infinite is refused before anything runs."""
    try:
        return {} if spec.files.reads_as_first_release else longer_tails(form)
    except SpecError:
        if spec.is_stored:
            return {}
        raise


def formula_scope(spec: Spec, states: Space, actions: Space = Space(())) -> FormulaScope:
    """What formulas can name in the spec's MDP, of whatever kind, whose table has these states and actions."""
    if spec.mdp.has_rules:
        return FormulaScope.of_rules(_form_of(spec), states, spec.limits)
    state, action = (Domains.of_space(space, spec.place / "mdp") for space in (states, actions))
    return FormulaScope(scope_of(state, action, spec.parameters, {}, spec.place / "mdp"), states, action, spec.limits)
