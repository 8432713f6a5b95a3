from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=500, phases=list(Phase)
)
settings.load_profile("quick")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real():
    """Reads one of the public data files, which are kept outside the project."""
    if not DATA.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return lambda name: pl.read_csv(DATA / name, infer_schema_length=None)
