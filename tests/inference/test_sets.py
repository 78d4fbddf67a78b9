"""From samples to signals, and from signals and the knockoffs' result to a list."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raystab.inference.filter import FilterResult
from raystab.inference.listing import listing
from raystab.inference.sets import Located, signals
from raystab.inference.tails import rests_on_few_rows


def knockoffs(q_values, fdr=0.1):
    q = np.array(q_values, dtype=float)
    return FilterResult(q <= fdr, q, 1 - q, 1.0 * (q <= fdr))


def listed(q_values, hypotheses, *found, q=0.1, stored=False):
    located = Located(
        [{"members": m, "gains": g, "size": 1} for m, g in found], np.ones(len(hypotheses)), stored
    )
    result = listing(knockoffs(q_values), np.array(hypotheses), located, q)
    return {
        tuple(np.flatnonzero(result.groups == group)): result.found_by[group]
        for group in np.flatnonzero(result.selected)
    }


def test_stand_ins_make_a_set_and_unrelated_weak_features_do_not():
    rng = np.random.default_rng(0)
    held = rng.random((8, 200, 30)) < 0.15
    held[:, :, :3] = np.eye(3, dtype=bool)[rng.choice(3, (8, 200), p=[0.2, 0.5, 0.3])]
    held[:, :, 3] = True
    likeness = np.zeros((30, 30))
    likeness[:4, :4] = 0.9
    found = signals(held, likeness, 300)
    assert [s["members"] for s in found if sum(s["gains"]) > 0.7] == [[3], [1, 2, 0]]


def test_chains_that_disagree_lower_a_chance():
    held = np.zeros((5, 100, 2), dtype=bool)
    held[:4, :, 0], held[:, :80, 1] = True, True
    first, second = signals(held, np.zeros((2, 2)), 100)
    assert (first["gains"][0], second["gains"][0]) == pytest.approx((0.6, 0.8), abs=0.01)


def test_a_group_is_narrowed_a_set_added_and_the_rest_left():
    found = listed(
        [0.02, 0.02, 1, 1], [0, 0, 0, 1, 2, 3], ([1, 0], [0.97, 0.03]), ([5, 4], [0.5, 0.48])
    )
    assert found == {(1,): "both", (3,): "knockoffs", (4, 5): "posterior"}


def test_a_lower_q_widens_a_set_and_a_doubtful_one_is_left_out():
    found = ([0, 1, 2], [0.92, 0.05, 0.02]), ([3], [0.6])
    assert list(listed([1] * 4, range(4), *found)) == [(0,)]
    assert list(listed([1] * 4, range(4), *found, q=0.05)) == [(0, 1)]


def test_sets_do_not_spend_what_the_knockoffs_have_spent():
    assert (4,) in listed([0.01] * 4 + [1], range(5), ([4], [0.85]))
    assert (4,) not in listed([0.1] * 4 + [1], range(5), ([4], [0.85]))


def test_sure_sets_give_way_when_they_leave_the_knockoffs_errors_too_little_room():
    found = listed([0.1] * 10, range(10), *(([j], [0.93]) for j in range(5)))
    assert len(found) == 10


def test_a_set_that_lengthens_the_list_outlasts_those_that_only_repeat_a_discovery():
    repeats, new = ([([j], [0.95]) for j in range(9)], [([10, 11], [0.5, 0.44])])
    assert (10, 11) in listed([0.1] * 10 + [1, 1], range(12), *repeats, *new)
    assert (10, 11) not in listed([0.1] * 10 + [1, 1], range(12), *repeats, *new, stored=True)


def test_a_set_that_grazes_a_discovery_leaves_it_alone():
    found = listed([1, 0.01, 1], range(3), ([0, 1, 2], [0.7, 0.06, 0.24]))
    assert found == {(0, 2): "posterior", (1,): "knockoffs"}


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.1, 0.2]))
def test_any_list_is_a_partition_within_its_budget(seed, q):
    rng = np.random.default_rng(seed)
    hypotheses = np.unique(rng.integers(12, size=20), return_inverse=True)[1]
    parts = np.split(rng.permutation(20), [1, 4, 9, 15])
    found = [
        {"members": m, "gains": rng.dirichlet([*[2] * len(m), 0.3])[:-1], "size": 1} for m in parts
    ]
    tested = knockoffs(np.where(rng.random(hypotheses.max() + 1) < seed % 2 / 2, q, 1), q)
    result = listing(tested, hypotheses, Located(found, rng.random(20)), q)
    assert (result.selected == (result.q_values <= q)).all()
    sets = np.isin(result.found_by, ("both", "posterior"))
    assert np.sum(1 - result.frequency[sets]) <= q * result.selected.sum() + 1e-9
    assert np.bincount(result.groups, result.shares) == pytest.approx(1)


def test_a_rare_value_that_meets_a_rare_class_is_caught():
    rng = np.random.default_rng(0)
    rare, cases = np.arange(1000) < 12, rng.random(1000) < 0.04
    cases[:4] = True
    assert np.corrcoef(rare, cases)[0, 1] * 1000**0.5 > 5
    assert rests_on_few_rows(1.0 * rare[None], 1.0 * cases[None], 1000)
    measured = 1.6 * rare + rng.standard_normal(1000)
    assert not rests_on_few_rows(1.0 * rare[None], measured[None], 1000)
