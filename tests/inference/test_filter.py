import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import raystab
from raystab.inference.evalues import e_bh, e_values
from raystab.inference.evidence import Evidence

SCORES = arrays(
    float,
    st.tuples(st.integers(2, 5), st.integers(1, 25)),
    elements=st.integers(0, 4),
    fill=st.nothing(),
)


def brute_force(scores, q):
    copies = len(scores) - 1
    real = np.array([column[0] > max(column[1:]) for column in scores.T])
    tau = np.array([max(column) - np.median(sorted(column)[:-1]) for column in scores.T])
    for t in sorted(set(tau[tau > 0])):
        if (1 + sum(~real & (tau >= t))) / (copies * max(1, sum(real & (tau >= t)))) <= q:
            return real & (tau >= t)
    return np.zeros(len(tau), dtype=bool)


@given(SCORES, st.sampled_from([0.1, 0.2, 0.25, 0.5, 0.9]), st.integers(0, 3))
def test_the_filter_matches_brute_force_with_ties(scores, q, lift):
    scores[0] += lift
    result = raystab.knockoff_filter(scores, q)
    assert (result.selected == brute_force(scores, q)).all()
    for j in np.flatnonzero(result.q_values < 1):
        assert brute_force(scores, result.q_values[j])[j]
        assert not brute_force(scores, result.q_values[j] - 1e-9)[j]


@pytest.mark.parametrize(("w", "q"), [([1] * 5 + [-1] * 5, 0.2), ([3, -2, 1], 0.1), ([0, 0], 0.5)])
def test_too_little_evidence_selects_nothing(w, q):
    scores = [np.clip(w, 0, None), np.clip(np.negative(w), 0, None)]
    assert not raystab.knockoff_filter(scores, q).selected.any()


@pytest.mark.parametrize(
    ("scores", "q"), [([[1.0], [0]], 0), ([[1.0], [0]], 10), ([1, 2], 0.1), ([[np.nan], [0]], 0.1)]
)
def test_bad_arguments_are_refused(scores, q):
    with pytest.raises(raystab.InputError):
        raystab.knockoff_filter(scores, q)


def test_e_values_follow_their_formula():
    statistic = np.array([9.0, 8, 7, -6, 5])
    assert e_values(statistic, 2, 0.1).tolist() == [10, 10, 10, 0, 0]  # the stop at N = 0
    assert e_values(statistic, 2, 0.5).tolist() == [5, 5, 5, 0, 5]
    assert e_bh(np.array([10.0, 10, 5, 0, 0])).tolist() == pytest.approx([0.25, 0.25, 1 / 3, 1, 1])


@pytest.mark.parametrize(("draws", "combine"), [(1, "pooled"), (4, "evalues"), (12, "pooled")])
@pytest.mark.parametrize("chances", [False, True])
def test_fdr_holds_when_null_slots_are_exchangeable(draws, combine, chances):
    rng, fdps, powers = np.random.default_rng(0), [], []
    for _ in range(300):
        scores = rng.random((draws, 4, 60)) ** 4
        scores[:, 0, :15] += rng.random(15)
        found = Evidence.of(scores, chances).select(0.2, combine).selected
        fdps.append(found[15:].sum() / max(1, found.sum()))
        powers.append(found[:15].mean())
    assert np.mean(fdps) <= 0.2 + 2 * np.std(fdps) / 300**0.5
    assert np.mean(powers) > 0.1
