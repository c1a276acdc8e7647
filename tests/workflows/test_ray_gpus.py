import pytest

from rbqe import Gate
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.gate.record import Models
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.workflows.ray_cluster import GPU_SHARE, gpu_share
from tests.toy_models import save_channel_model


@pytest.mark.parametrize(
    ("asked", "calibrated", "wants"),
    [
        (None, None, True),
        ("auto", "onnxruntime-cuda-fp32", True),
        (None, "openvino-cpu-fp32", False),
        ("cuda", "openvino-cpu-fp32", True),
        ("onnxruntime", None, False),
    ],
)
def test_a_task_asks_for_a_gpu_only_if_it_will_use_one(tmp_path, asked, calibrated, wants):
    gate = Gate(signal="confidence", cutoff=0.5, referees=[], models=Models(primary=ModelIdentity(backend=calibrated)))
    spec = ScoringSpec((ModelSpec("mine", save_channel_model(tmp_path / "mine", 0, (8, 8))),), gate=gate, backend=asked)
    assert gpu_share(spec, cluster_has_gpus=True) == GPU_SHARE * wants
    if asked == "cuda":
        with pytest.raises(InputError, match="the Ray cluster has none"):
            gpu_share(spec, cluster_has_gpus=False)
    else:
        assert gpu_share(spec, cluster_has_gpus=False) == 0
