"""The policy that is learned from counts of transitions: the estimated optimum, or a cautious one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Indices, Mask, marked, run_starts
from tabplan_spec.core.progress import Progress
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.reachability import end_components
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.flat_answer import FlatAnswer
from tabplan_spec.solvers.solution import Solution, Task, optimised
from tabplan_spec.solvers.stochastic_policies import StochasticSolution, highest_pairs, within_states


@dataclass(frozen=True, eq=False, repr=False)
class LearnedSolution(StochasticSolution):
    is_rare: Mask
    """[pairs]: those that keep their logged share. The policy does not weigh them up, so their losses are nan."""

    def flat(self, periods: range | None = None) -> FlatAnswer:
        flat = super().flat(periods)
        if not self.is_rare.any():
            return flat
        return replace(flat, losses=np.where(np.resize(self.is_rare, len(flat.losses)), np.nan, flat.losses))


def learned(task: Task, table: Table, min_count: int, progress: Progress | None = None) -> LearnedSolution:
    """The best policy in which pairs with a count below `min_count` keep their logged share of their state.

    That is safe policy improvement with baseline bootstrapping (Laroche, Trichelair and Tachet des Combes, 2019).
    """
    assert table.counts is not None
    if not (is_rare := table.counts < min_count).any():
        answer = _best_observed(task, table, task.optimum(table, progress))
        return LearnedSolution(table, answer, None, 0.0, dp.pair_probabilities(table, answer.pair), is_rare)
    share = table.counts / within_states(np.add, table, table.counts.astype(float))
    fixed, free = share * is_rare, within_states(np.add, table, share * ~is_rare)
    # Where every pair is rare, the commonest stands for the one choice that there is.
    commonest = highest_pairs(table, table.counts)[~table.terminal]
    choices = np.flatnonzero(~is_rare | marked(commonest, table.pair_count))
    owner = table.state_of_pair[choices]
    as_logged = sparse_rows(fixed, np.arange(table.pair_count), table.first_pair, table.pair_count)[owner]
    as_chosen = sparse_rows(free[choices], choices, np.arange(len(choices) + 1), table.pair_count)
    restricted = replace(mixed(table, as_logged + as_chosen, owner), counts=table.counts[choices])
    answer = _best_observed(task, restricted, task.optimum(restricted, progress))
    answer = replace(answer, pair=np.append(choices, -1)[answer.pair])
    probability = fixed + free * dp.pair_probabilities(table, answer.pair)
    return LearnedSolution(table, answer, None, 0.0, probability / within_states(np.add, table, probability), is_rare)


def sparse_rows(entries: Floats, column: NDArray[np.integer], first: NDArray[np.integer], width: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((entries, column, first), (len(first) - 1, width))


def mixed(table: Table, weights: Any, owner: Indices) -> Table:
    """With new pairs, in the states `owner`. Each is the mixture of old pairs in its row of the sparse `weights`."""
    moves = weights @ sparse_rows(table.probability, table.next_state, table.first_outcome, table.state_count)
    return replace(
        table,
        first_pair=run_starts(np.bincount(owner, minlength=table.state_count)),
        action=table.action[weights.indices[weights.indptr[:-1]]],
        reward=weights @ table.reward,
        first_outcome=moves.indptr.astype(np.uint32),
        next_state=moves.indices.astype(np.uint32),
        probability=moves.data / np.repeat(moves.sum(axis=1), np.diff(moves.indptr)),
        outcome_reward=None,
        counts=None,
    )


def _best_observed(task: Task, table: Table, answer: dp.Answer) -> dp.Answer:
    """Among tied actions, the one that was logged most often; but not where that is worth less, as a loop may be."""
    assert table.counts is not None
    losses = Solution(table, answer, None, 0.0).flat().losses.reshape(*answer.pair.shape[:-1], -1)
    score = np.where(losses == 0, table.counts + dp.pair_probabilities(table, answer.pair) / 2, 0.0)
    pair = highest_pairs(table, score)
    tolerance = task.tolerance / 1000
    while (is_changed := pair != answer.pair).any():
        probability = dp.pair_probabilities(table, pair)
        found = task.policy_values(table, probability, tolerance=tolerance, strict=False)
        best, attained = optimised(answer), optimised(found)
        is_as_good = (attained >= best - answer.error_bounds - min(found.error_bound, tolerance))[: len(pair)]
        if is_as_good.all():
            return replace(answer, pair=pair)
        is_undone = is_changed & ~is_as_good
        if table.horizon is None and (in_loop := is_undone & (end_components(table, probability > 0)[0] >= 0)).any():
            is_undone = in_loop  # the states that only lead there may be right
        if not is_undone.any():
            break
        pair = np.where(is_undone, answer.pair, pair)
    return answer
