import pytest

from tests.phantom_sets import write_set


@pytest.fixture
def train(rbqe_cli, tmp_path):
    data = write_set(tmp_path / "my data [v=2]")

    def run(*settings, out="out"):
        common = [f"data_dir={data}", f"output_dir={tmp_path / out}", "data=polyps", "logger=none", "trainer.workers=0"]
        return rbqe_cli("train", *common, *settings)

    run.data = data
    run.model = lambda name, profile="demo", out="out": tmp_path / out / "models" / profile / "seed-1" / name
    return run
