import compileall
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")
# The tests' own clusters stay on loopback and call nobody, wherever they run.
_HOME = tempfile.TemporaryDirectory()
Path(_HOME.name, "ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(
    HOME=_HOME.name,
    MLFLOW_DISABLE_TELEMETRY="true",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9",
    RAY_raylet_client_connect_timeout_milliseconds="50",  # or a new node may pause for a second
    RAY_raylet_client_num_connect_attempts="200",
)
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)
# Where Python writes no bytecode, each command and worker would compile the package anew.
compileall.compile_dir(Path(__file__).parents[1] / "raystab", quiet=1)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def _empty_database(tmp_path_factory):
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def database(_empty_database, tmp_path):
    """The working folder's mlflow.db, with its tables already made."""
    return f"sqlite:///{shutil.copy(_empty_database, tmp_path / 'mlflow.db')}"


@pytest.fixture
def page():
    from helpers import unavailable
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        unavailable("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1400, "height": 900})
        browser.close()
