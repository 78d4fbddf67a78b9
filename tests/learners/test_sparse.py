"""The sparse model's parts, against plain NumPy."""

from copy import deepcopy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from helpers import task
from scipy import stats
from scipy.special import gammaln, softmax

from raystab.learners.coded import Coded
from raystab.learners.sparse import effects, priors
from raystab.learners.sparse.basis import given_rows, main_terms, normal_scores, product_terms
from raystab.learners.sparse.chain import Chain
from raystab.learners.sparse.latent import Latent, LeaveOneOut
from raystab.learners.sparse.pairs import promising_pairs
from raystab.learners.sparse.posterior import Posterior
from raystab.learners.sparse.steps import best_steps
from raystab.learners.task import Whole
from raystab.table.columns import standardised


def chain(data, seed=0):
    given, latent = given_rows(data), Latent(data.target.latent, data.target.censored)
    return Chain(data, latent, main_terms(data.x, given), given, np.random.default_rng(seed))


def log_evidence(terms, variances, residual, noise):
    """Of the residual (C, n) under a Gaussian prior on the weights, by its dense covariance."""
    covariances = (np.eye(terms.shape[1]) + terms.T * v @ terms for v in variances.T)
    pairs = zip(residual, covariances, strict=True)
    return sum(stats.multivariate_normal(cov=noise * c).logpdf(r) for r, c in pairs)


def plain_sweep(unit, residual, noise, rng):
    """Every unit is visited with every shape. It takes its random numbers as the kernel does."""
    counts = unit.counts + np.bincount(unit.shape + 1, minlength=len(unit.counts))
    none, *shares = rng.standard_gamma(counts) + 1e-6
    order, (slots, shapes) = list(range(len(unit.shape))), unit.occam.shape[1:]
    for i in range(len(order)):
        swap = i + int(rng.random() * (len(order) - i))
        order[i], order[swap] = order[swap], order[i]
        u = order[i]
        terms = unit.terms[u].astype(float)
        residual += unit.coefficients[u].T @ terms[unit.slot[u]]
        options = list(product(range(slots), range(shapes)))
        logs = [
            np.log(shares[t] / slots)
            + unit.prices[u, s, t]
            + log_evidence(terms[s], unit.variances[t], residual, noise)
            for s, t in options
        ]
        logs.append(np.log(none) + log_evidence(terms[0], 0 * unit.variances[0], residual, noise))
        chances = np.exp(logs - np.logaddexp.reduce(logs))
        unit.chance[u] = chances[:-1].reshape(slots, shapes).sum(axis=1)
        unit.slot[u], unit.shape[u] = [*options, (0, -1)][
            chances.cumsum().searchsorted(rng.random())
        ]
        own, variances = terms[unit.slot[u]], unit.variances[unit.shape[u]] * (unit.shape[u] >= 0)
        unit.coefficients[u] = 0
        for b, c in np.argwhere(variances * own.any(axis=1)[:, None]):
            precision = own[b] @ own[b] + 1 / variances[b, c]
            mean, spread = own[b] @ residual[c] / precision, np.sqrt(noise / precision)
            unit.coefficients[u, b, c] = mean + spread * rng.standard_normal()
        residual -= unit.coefficients[u].T @ own


@pytest.mark.parametrize("kind", ["continuous", "multiclass"])
def test_the_sweep_is_the_plain_one(kind):
    started = chain(task(kind, n=40, p=5, slots=2, covariates=1))
    started.propose_steps()
    quick, plain = started.mains, deepcopy(started.mains)
    residuals = started.residual, started.residual.astype(float)
    for number in range(3):
        quick.heat[:] = 1
        effects.sweep(quick, residuals[0], 0.4, number, np.random.default_rng(number))
        plain_sweep(plain, residuals[1], 0.4, np.random.default_rng(number))
        assert quick.shape.tolist() == plain.shape.tolist()
        assert quick.chance == pytest.approx(plain.chance, abs=1e-3)
        assert residuals[0] == pytest.approx(residuals[1], abs=1e-3)
    assert (quick.shape >= 0).sum() >= 2


@pytest.mark.parametrize("kind", ["continuous", "multiclass", "survival"])
def test_the_residual_stays_that_of_the_model(kind):
    sampler = chain(task(kind, covariates=2))
    for _ in range(2):
        sampler.propose_pairs(sampler.average(5).main)
        sampler.propose_steps()
    if sampler.outputs > 1:
        sampler.align(3)
    sampler.average(20)
    left = sampler.latent.response - sampler.residual
    for part in (sampler.mains, sampler.products):
        left -= np.einsum(
            "ubc,ubn->cn", part.coefficients, part.terms[range(len(part.slot)), part.slot]
        )
    assert left - left @ sampler.given.rows.T @ sampler.given.rows == pytest.approx(0, abs=1e-3)
    censored = sampler.task.target.censored
    assert (sampler.latent.response >= sampler.latent.seen - 1e-5)[:, censored].all()


def test_a_byte_keeps_measurements_closely_and_codes_exactly():
    z = np.random.default_rng(0).standard_normal(20_000)
    clusters = np.sign(z) + 0.01 * z
    x = standardised(np.array([z, np.exp(z), z**3, clusters, z > 3, z.round()]).T).T[None]
    errors = np.mean((Coded.of(x.astype("f"))[:, :] - x) ** 2, axis=2)[0]
    assert errors[:4].max() < 4e-4 and not errors[4:].any()


@pytest.mark.parametrize("kind", ["continuous", "multiclass"])
def test_terms_by_level_give_the_chain_of_terms_by_row(kind):
    data = task(kind, n=203, slots=2, covariates=2)
    x = Coded.of(standardised((4 * data.x.T).round()).T.astype("f"))
    data = replace(data, groups=np.array([0, 0, 1, 2, 3, 4, 5]))
    plain, quick = chains = [chain(replace(data, x=each)) for each in (x[:, :], x)]
    for sampler in chains:
        sampler.propose_pairs(sampler.average(3).main)
        sampler.propose_steps()
        sampler.products.slot_prior[:] = 0
        sampler.average(5)
    assert (plain.products.shape >= 0).any()
    for ours, wanted in ((quick.mains, plain.mains), (quick.products, plain.products)):
        assert ours.norms == pytest.approx(wanted.norms, rel=2e-3)
        assert ours.chance == pytest.approx(wanted.chance, abs=2e-3)
    assert quick.residual == pytest.approx(plain.residual, abs=2e-3)


def test_the_chain_finds_the_noise_and_the_slots_of_the_signals():
    sampler = chain(task(n=400))
    chances = sampler.average(60)
    assert sampler.noise == pytest.approx(0.25 / 3.25, rel=0.3)
    assert chances.main[:3, 0].min() > 0.95
    assert np.median(chances.main[3:]) < 0.2


def test_terms_are_orthogonal_to_each_other_and_to_what_is_given():
    data = task(covariates=2)
    data.x[0, 0] = standardised(np.exp(data.x[0, 0]))
    given = given_rows(data)
    for terms in (main_terms(data.x, given), product_terms(data.x, np.array([[0, 1]]), given)):
        assert np.abs(terms @ given.rows.T).max() < 1e-3
        gram = terms @ terms.swapaxes(2, 3)
        assert np.abs(gram * (1 - np.eye(gram.shape[2]))).max() < 1e-2
    assert main_terms(data.x, given)[0, 0, 1].any()  # a skewed column keeps its normal score


def test_normal_scores_are_those_of_the_mean_ranks():
    x = standardised(np.random.default_rng(0).integers(9, size=(50, 2)) * 1.0).T.copy()
    wanted = stats.norm.ppf((stats.rankdata(x, axis=1) - 0.5) / 50)
    assert normal_scores(x) == pytest.approx(wanted, abs=1e-6)


def test_screening_offers_a_product_across_slots():
    data = task(n=300, p=40, slots=2)
    residual = (data.x[0, 5] * data.x[1, 31])[None]
    assert [5, 31] in promising_pairs(data, residual, np.zeros((40, 2))).tolist()


def test_the_best_step_is_found_and_pays_for_the_search():
    x = task(n=500).x[:, :1].swapaxes(0, 1)
    truth = standardised(1.0 * (x[0, 1] >= 0.75))
    steps, prices = best_steps(x, 0.3 * truth[None, None].astype("f"), 1.0, x)
    assert steps[0, 1] == pytest.approx(-truth, abs=1e-3)
    assert prices[0, 1] < -2 < prices[0, 0] < 0


def test_half_of_a_products_prior_goes_to_the_slots_with_main_effects():
    chance = np.array([[1.0, 0], [0, 1], [1, 0], [0, 0]])
    prior = np.exp(priors.product_slots(chance, np.array([[0, 1]]), 4))
    even, favoured = 0.5 / 8, 0.5 / 8 + 0.5 / 3
    assert prior[0] == pytest.approx(2 * np.outer([favoured, even], [even, favoured]).ravel())


def test_the_weighted_draws_give_the_leave_one_out_mean():
    rng = np.random.default_rng(0)
    y = rng.standard_normal((1, 12))
    rows = LeaveOneOut(Latent(y, np.zeros(12, dtype=bool)))
    for mean in rng.normal(y.mean(), 12**-0.5, 20_000):
        rows.add(np.full_like(y, mean), 1.0)
    assert rows.errors() == pytest.approx(y - (y.sum() - y) / 11, abs=0.02)


def linked(n=60, p=6, slots=1):
    """The first three columns are near copies of each other."""
    data = task(n=n, p=p, slots=slots)
    data.x[:, 1:3] = standardised((data.x[:, :1] + 0.3 * data.x[:, 1:3]).T).T
    return data


def shapes_visited(posterior, steps):
    found = []
    for _ in range(steps):
        posterior.walk(1)
        found.append(posterior.chain.mains.shape + 1)
    return np.array(found)


def test_with_no_data_the_posterior_is_the_prior():
    posterior = Posterior(replace(linked(), whole=Whole(np.arange(6), 9, 9)))
    mains = posterior.chain.mains
    mains.terms[:], mains.norms[:], mains.occam[:] = 0, 0, 0
    shapes, prior = shapes_visited(posterior, 20_000), mains.counts / mains.counts.sum()
    assert np.bincount(shapes.ravel()) / shapes.size == pytest.approx(prior, abs=0.006)
    assert np.mean(shapes > 0, axis=0) == pytest.approx(1 - prior[0], abs=0.02)


def test_the_posterior_is_that_of_all_models_counted_out():
    data = linked(n=40, p=3)
    y = standardised(data.x[0, 0] + np.random.default_rng(1).standard_normal(40))
    data = replace(data, target=replace(data.target, latent=y[None]))
    posterior = Posterior(data)
    mains = posterior.chain.mains
    variances = np.vstack([0 * mains.variances[:1], mains.variances])[:, :, 0]
    models, logs = np.array(list(product(range(len(variances)), repeat=3))), []
    terms = mains.terms.reshape(-1, 40).astype(float)
    for model in models:
        covariance = np.eye(40) + terms.T * variances[model].ravel() @ terms
        squares = priors.NOISE_SQUARES + y @ np.linalg.solve(covariance, y)
        logs.append(
            gammaln(mains.counts + np.bincount(model, minlength=len(variances))).sum()
            - np.linalg.slogdet(covariance)[1] / 2
            - (priors.NOISE_ROWS + 39) / 2 * np.log(squares)
        )
    wanted = softmax(logs) @ (models > 0)
    assert 0.1 < wanted.min() < wanted.max() < 0.9
    assert np.mean(shapes_visited(posterior, 20_000) > 0, axis=0) == pytest.approx(wanted, abs=0.02)


def test_a_group_keeps_its_effects_in_one_slot_and_scores_the_chance_of_any():
    data = task(n=400, slots=2)
    data.x[:, :3] = data.x[::-1, :3].copy()
    sampler = chain(replace(data, groups=np.array([0, 0, 0, 1, 1, 1, 1])))
    sampler.average(20)
    chances, mains = sampler.average(200), sampler.mains
    assert mains.slot[:3].tolist() == [1, 1, 1]
    assert chances.any[0] == pytest.approx([0, 1], abs=0.02)
    assert chances.main[:3].sum() == pytest.approx(1, abs=0.02)
