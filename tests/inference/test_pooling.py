import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from raystab.inference.evidence import Evidence

STATISTICS = arrays(
    float,
    st.tuples(st.integers(2, 6), st.integers(1, 12)),
    elements=st.integers(-3, 6),
    fill=st.nothing(),
)


def plain_rule(w, copies, q):
    """The list, and the threshold."""
    mean = w.mean(axis=0)
    for t in np.unique(np.abs(w[w != 0])):
        if (1 + np.sum(w <= -t)) / (copies * max(1, np.sum(w >= t))) <= q:
            k = int(np.sum(w >= t) / len(w) + 0.5)
            return np.array([m > 0 and np.sum(mean >= m) <= k for m in mean]), t
    return np.zeros(len(mean), dtype=bool), np.inf


@given(STATISTICS, st.integers(1, 3), st.sampled_from([0.05, 0.1, 0.2, 0.5]))
def test_the_pooled_list_follows_its_formula(w, copies, q):
    found, (wanted, threshold) = (
        Evidence(w, copies, False).select(q, "pooled"),
        plain_rule(w, copies, q),
    )
    assert (found.selected == wanted).all()
    assert found.frequency == pytest.approx(np.mean(w >= threshold, axis=0))
    for j in np.flatnonzero(found.q_values < 1):
        assert plain_rule(w, copies, found.q_values[j])[0][j]
        assert not plain_rule(w, copies, found.q_values[j] - 1e-9)[0][j]


def test_a_copys_win_counts_in_full_only_against_a_feature_that_does_not_lead():
    w = np.zeros((20, 3))
    w[:, 0], w[:12, 1] = 0.9, 0.8
    signals_copy, nulls_copy = w.copy(), w.copy()
    signals_copy[12:16, 1] = nulls_copy[12:16, 2] = -0.85
    q = [Evidence(s, 1, True).select(0.1, "pooled").q_values[1] for s in (signals_copy, nulls_copy)]
    assert q == pytest.approx([1 / 32, 5 / 32])


def test_resampling_the_draws_tells_the_firm_from_the_marginal():
    w = np.zeros((40, 3))
    w[:, 0], w[:20, 1] = 1, 0.9
    firm, marginal, absent = np.mean(
        [found.selected for found in Evidence(w, 1, True).resampled(0.1)], axis=0
    )
    assert (firm, absent) == (1, 0)
    assert 0.2 < marginal < 0.8
