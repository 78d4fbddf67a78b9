from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import exits, table

from raystab.planning import Likeness, rows_needed
from raystab.table.columns import Columns


def test_a_larger_table_keeps_the_pilots_margins_gaps_and_correlations():
    x = table(200, 4)[0].to_numpy().copy()
    x[:, 1], x[:, 2], x[::4, 3] = np.exp(x[:, 0] + 0.5 * x[:, 1]), x[:, 2] > 1, np.nan
    kinds = ["continuous", "continuous", "binary", "continuous"]
    made = Likeness.of(Columns(list("abcd"), x, kinds, [[]] * 4)).sample(
        3000, np.random.default_rng(0)
    )
    pilot, made = pd.DataFrame(x), pd.DataFrame(made.values)
    assert made.corr("spearman").loc[0, 1] == pytest.approx(
        pilot.corr("spearman").loc[0, 1], abs=0.05
    )
    assert made.mean().to_numpy() == pytest.approx(pilot.mean(), rel=0.1, abs=0.05)
    assert set(made[2]) == {0, 1} and made[3].isna().mean() == pytest.approx(0.25, abs=0.03)


def test_rows_needed():
    curve = pd.DataFrame({"rows": [100, 400, 1600], "power": [0.1, 0.6, 1.0]})
    assert [rows_needed(curve, power) for power in (0.05, 0.8, 1.1)] == [100, 800, None]


def test_the_command_gives_a_table_a_plot_and_a_sentence(capsys):
    x, y = table(60, 10)
    x.assign(ill=y > 0).to_csv("pilot.csv", index=False)
    words = "plan pilot.csv --target ill --rows 50,500 --effects 2.5 --signals 3 --replicates 3"
    code, text = exits(capsys, *words.split())
    few, many = pd.read_csv("plan/power.csv")["power"]
    assert code == 0 and few < 0.6 < 0.85 < many
    assert "an odds ratio of 2.5" in text and Path("plan/sentence.txt").read_text() in text
    assert "<svg" in Path("plan/power.svg").read_text()
    for wrong in ("--rows 5", "--effects 1", "--signals 11", "--rows many"):
        code, text = exits(capsys, *words.split(), *wrong.split())
        assert code == 2 and wrong.split()[0] in text
