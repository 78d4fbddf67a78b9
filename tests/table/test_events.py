import numpy as np
import pandas as pd
import pytest
from helpers import table

import raystab
from raystab.table.dataset import assemble

X, Y = table(60, 4)
TIME = Y.abs().rename("months")


def build(y, **data):
    return assemble(X, y, raystab.Config.parse({"data": data}))


def outcome(name, values):
    return pd.DataFrame({"months": TIME, name: list(values) * (60 // len(values))})


@pytest.mark.parametrize(
    ("name", "values", "value", "events"),
    [
        ("status", [1, 2], 2, [0, 1]),
        ("status", [0, 1, 2], 2, [0, 0, 1]),
        ("status", [0, 1, 2], [1, 2], [0, 1, 1]),
        ("status", ["Recurred", "DiseaseFree"], "recurred", [1, 0]),
        ("status", ["0:DiseaseFree", "1:Recurred"], 1, [0, 1]),
        ("CNSR", [0, 1], 0, [1, 0]),
        ("censored", [0, 1], 1, [0, 1]),
        ("alive", ["yes", "no"], False, [0, 1]),
    ],
)
def test_a_coding_that_is_not_evident_is_asked_for(name, values, value, events):
    with pytest.raises(raystab.InputError, match="--event-value"):
        build(outcome(name, values))
    data = build(outcome(name, values), event_value=value)
    assert data.outcome.events[: len(events)].tolist() == events
    assert ("Competing" in data.notes[0]) == (events.count(0) > 1)


@pytest.mark.parametrize("values", [[0, 1], ["0:LIVING", "1:DECEASED"], ["N", "Yes"]])
def test_evident_codings(values):
    assert build(outcome("status", values)).outcome.events[:2].tolist() == [0, 1]


def test_an_event_value_that_cannot_apply_is_refused():
    with pytest.raises(raystab.InputError, match="never has the event value '3'"):
        build(outcome("status", [1, 2]), event_value=3)
    with pytest.raises(raystab.InputError, match="--event"):
        build(Y, event_value=1)


def test_two_outcomes_are_not_taken_for_survival():
    two = pd.DataFrame({"cost": TIME, "readmitted": [0, 1] * 30})
    with pytest.raises(raystab.InputError, match="do not look like a time and an event"):
        build(two)
    assert build(two, outcome="survival").outcome.kind == "survival"
    assert build((two["cost"], two["readmitted"])).outcome.kind == "survival"
    with pytest.warns(UserWarning, match="taken for a time and an event"):
        build(np.asarray(two))
