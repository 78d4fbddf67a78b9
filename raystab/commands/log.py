"""`raystab log`."""

import os
import warnings

from raystab.commands.common import local_folder, show_tracking
from raystab.reporting.tracking import Tracker, TrackingWarning
from raystab.results.folder import RunFolder
from raystab.selection import load


def log(name: str, uri: str | None, experiment: str | None = None) -> bool:
    folder = local_folder(name)
    if parts := RunFolder(folder).outcomes:
        return all([log(str(part.path), uri, experiment) for part in parts.values()])
    selection = load(folder)
    stored = selection.config.tracking.uri
    given = uri or os.environ.get("MLFLOW_TRACKING_URI") or stored
    named = experiment or selection.config.tracking.experiment
    config = selection.config.updated({"tracking.uri": given, "tracking.experiment": named})
    tracker = Tracker(RunFolder(folder), config)
    warnings.simplefilter("ignore", TrackingWarning)
    tracker.finish(selection)
    show_tracking(tracker)
    return tracker.failure is None
