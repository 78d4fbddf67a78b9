from dataclasses import replace

import numpy as np
import pytest
from helpers import LASSO, SMALL_NETS, block, table

import raystab
from raystab.learners.settings import Pack, Setting
from raystab.results.unblinding import resized
from raystab.search.ensembles import RULES, ensemble, leverages
from raystab.search.journal import Journal
from raystab.search.pool import Pool
from raystab.study import search_here


def store(journal, index, *blocks, attempt="a", family="deeplink"):
    pack = Pack(0, (Setting(index, family), Setting(index + 1, family)))
    for part in blocks:
        journal.write(pack, attempt, part)
    return journal.commit(pack, attempt)


def scores(journal, size=3, groups=(0, 1, 2, 3)):
    return dict(
        zip(RULES, ensemble(journal.pool(), 0, np.array(groups), size, 1.0).scores, strict=True)
    )


def test_the_four_rules(tmp_path):
    journal, parts = Journal(tmp_path), [block(0), block(1, first=5)]
    store(journal, 0, *parts)
    losses = np.hstack([b.losses for b in parts]).ravel()
    rows = np.hstack([b.importances for b in parts]).reshape(20, 8).astype(float)
    hat = np.diag(rows @ np.linalg.inv(rows.T @ rows) @ rows.T)
    expected = {
        "best": rows[losses.argmin()],
        "average": rows.mean(axis=0),
        "top_m": rows[np.argsort(losses)[:3]].mean(axis=0),
        "leverage": hat @ rows / hat.sum(),
    }
    for rule, found in scores(journal).items():
        assert found.ravel() == pytest.approx(expected[rule], rel=1e-4), rule
    grouped = scores(journal, groups=(1, 0, 1, 0))["average"]
    assert grouped[:, 1] == pytest.approx(expected["average"].reshape(2, 4)[:, [0, 2]].sum(axis=1))


def test_leverage_tells_rows_apart_in_a_wide_pool():
    rng = np.random.default_rng(0)
    rows = rng.random(200) + 0.05 * rng.random((10, 200))
    rows[3] = rng.random(200)
    assert leverages(rows).argmax() == 3


def test_a_family_with_a_clearly_worse_loss_has_no_say(tmp_path):
    journal, worse = Journal(tmp_path), block(1)
    store(journal, 0, block(0), family="sparse")
    alone = scores(journal)
    store(journal, 2, replace(worse, losses=worse.losses + 1), family="net")
    assert scores(journal)["top_m"] == pytest.approx(alone["top_m"])


def test_a_replayed_trial_changes_nothing(tmp_path):
    journal = Journal(tmp_path)
    store(journal, 0, block(0), block(0))
    before = scores(journal)
    store(journal, 0, block(9), attempt="b")
    assert all((scores(journal)[rule] == before[rule]).all() for rule in RULES)
    journal.mend()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_diverged_setting_is_left_out(tmp_path):
    journal, part = Journal(tmp_path), block(0)
    part.losses[1], part.importances[1, 3:] = [0, 0, 0, np.nan, np.nan], np.nan
    store(journal, 0, part)
    found = scores(journal)
    assert found["average"] == pytest.approx(part.importances[0].mean(axis=0))
    assert np.isfinite(list(found.values())).all()


def test_an_attempt_with_a_missing_block_cannot_commit(tmp_path):
    with pytest.raises(OSError, match="missing"):
        store(Journal(tmp_path), 0, block(0), block(1, first=10))


@pytest.mark.parametrize("pattern", ["d00-s00000*.npz", "d00-s00000.json"])
def test_damage_is_noticed_and_only_that_trial_is_dropped(tmp_path, pattern):
    journal = Journal(tmp_path)
    store(journal, 0, block(0))
    store(journal, 2, block(1))
    path = next(tmp_path.glob(pattern))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(raystab.InputError, match="damaged"):
        scores(journal)
    journal.mend()
    assert [record.pack.name for record in journal.pool().records] == ["d00-s00002"]


def test_status_counts_running_trials(tmp_path):
    journal = Journal(tmp_path)
    store(journal, 0, block(0))
    journal.write(
        Pack(0, (Setting(2, "deeplink"),)),
        "a",
        replace(block(1, epochs=3), losses=np.full((1, 3), 0.5)),
    )
    status = journal.status()
    assert (status.rows, status.finished_settings, status.best_loss) == (13, 2, 0.5)


def test_another_size_of_top_m_reads_only_its_blocks_and_matches_a_new_search():
    x, y = table()
    search = {"search": SMALL_NETS}
    study = raystab.Study(x, y, search)
    pool, read = search_here(study), []
    watched = Pool(pool.records, lambda name: read.append(name) or pool.importances(name))
    explored = resized(study.finish(pool), watched, 1)
    assert len(read) == 1
    fresh = raystab.select(x, y, config=search | {"ensemble": {"size": 1}})
    assert explored.exploratory
    assert explored.scores == pytest.approx(fresh.scores)
    assert explored.settings == fresh.settings
    assert explored.table.equals(fresh.table.assign(**explored.table[["direction", "acts"]]))


def test_a_pool_is_not_unblinded_with_other_groups():
    x, y = table()
    pool = search_here(raystab.Study(x, y, LASSO, groups=[["a", "noise0"]]))
    with pytest.raises(raystab.InputError, match="knockoffs made here differ"):
        raystab.Study(x, y, LASSO, groups=[["a", "noise1"]]).finish(pool)
