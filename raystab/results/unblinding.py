"""From a complete pool to scores in which the real slot is known. Nothing else unblinds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from raystab.base.errors import InputError, RunError
from raystab.config import Config, Rule
from raystab.hypotheses.groups import Hypotheses
from raystab.knockoffs.blinding import Keys
from raystab.results.records import Curve, Member
from raystab.results.result import AnyResult
from raystab.search.ensembles import RULES, ensemble
from raystab.search.pool import Pool, Record

OTHER_KNOCKOFFS = (
    "The knockoffs made here differ from those that the pool was trained on, as can happen on "
    "another machine or version. Name a new folder."
)


@dataclass(frozen=True)
class Unblinded:
    """Hypotheses are in the user's order. `Result` describes the fields."""

    scores: np.ndarray
    agreement: np.ndarray
    settings: list[Member]


def check_fingerprints(pool: Pool, keys: Keys) -> None:
    """A draw's packs must share their knockoffs, and have been blinded with this key."""
    for draw, records in pool.draws.items():
        prints = [record.fingerprint for record in records if record.fingerprint]
        if prints and not (
            prints[0].key == keys.digest(draw) and all(map(prints[0].matches, prints))
        ):
            raise InputError(OTHER_KNOCKOFFS)


def unblinded(
    pool: Pool,
    config: Config,
    hypotheses: Hypotheses,
    order: np.ndarray,
    rules: Collection[Rule] = RULES,
) -> Unblinded:
    """`order` has the feature at each place in the pool."""
    keys = Keys(config.seed, hypotheses.reordered(order), int(config.knockoffs.copies) + 1)
    check_fingerprints(pool, keys)
    size, quantile = int(config.ensemble.size), config.ensemble.quantile
    scores, agreement = [], []
    settings: list[Member] = []
    for draw in range(int(config.knockoffs.draws)):
        if draw not in pool.draws:
            raise RunError(f"The pool has no finished trial for draw {draw}.")
        found = ensemble(pool, draw, keys.hypotheses.groups, size, quantile, rules)
        real = keys.unblind(np.stack([found.scores, found.wins]), draw)
        scores.append(real[0])
        agreement.append(real[1, :, 0])
        settings += _members(pool.draws[draw], found.weights)
    back = np.empty(hypotheses.count, dtype=int)
    back[hypotheses.groups[order]] = keys.hypotheses.groups
    return Unblinded(np.stack(scores, 1)[..., back], np.mean(agreement, 0)[:, back], settings)


def curves(record: Record) -> Iterator[Curve]:
    for setting, losses in zip(record.pack.settings, record.losses.tolist(), strict=True):
        yield Curve(
            draw=record.pack.draw,
            index=setting.index,
            family=setting.family,
            params=setting.params,
            losses=[float(f"{v:.7g}") if np.isfinite(v) else None for v in losses],
            device=record.device,
        )


def _members(records: list[Record], weights: np.ndarray) -> Iterator[Member]:
    start = 0
    for curve in (curve for record in records for curve in curves(record)):
        own = dict(zip(RULES, weights[:, start : start + len(curve["losses"])], strict=True))
        start += len(curve["losses"])
        yield {
            **curve,
            "weights": {rule: float(w.sum()) for rule, w in own.items()},
            "members": {
                r: np.flatnonzero(w > 1e-6).tolist() for r, w in own.items() if r != "average"
            },
        }


def resized(result: AnyResult, pool: Pool, size: int) -> AnyResult:
    """With the scores of another size of `top_m`, from the pool that the result came from."""
    config = result.config.updated({"ensemble.size": size})
    used = {(setting["draw"], setting["index"]) for setting in result.settings}
    records = [r for r in pool.records if (r.pack.draw, r.pack.settings[0].index) in used]
    if sum(len(record.pack.settings) for record in records) != len(used):
        raise InputError("--size needs the whole pool, and this folder does not hold it.")
    whole, hypotheses = Pool(records, pool.importances), Hypotheses(result.hypotheses)
    found = unblinded(whole, config, hypotheses, result.order, ["top_m"])
    scores, agreement, at = result.scores.copy(), result.agreement.copy(), RULES.index("top_m")
    scores[at], agreement[at] = found.scores[at], found.agreement[at]
    for old, new in zip(result.settings, found.settings, strict=True):
        new["weights"] = old["weights"] | {"top_m": new["weights"]["top_m"]}
        new["members"] = old["members"] | {"top_m": new["members"]["top_m"]}
    return replace(
        result,
        config=config,
        exploratory=True,
        scores=scores,
        agreement=agreement,
        settings=found.settings,
    )
