"""The whole way, on SYNTHETIC frames: `rbqe fit`, the light install, `rbqe serve`, and a verdict over HTTP."""

import httpx

from rbqe import Monitor
from rbqe.data.io.images import read_frame
from tests.service.bundles import serving
from tests.service.light import light_rbqe
from tests.workflows.test_fit import BOTH, fit, site, write_discs  # noqa: F401


def test_a_fitted_bundle_gives_verdicts_over_http_in_the_light_install(fit, tmp_path):  # noqa: F811
    outcome = fit(*BOTH)
    assert outcome.code == 0, outcome.err
    bundle = (tmp_path / "bundle").rename(tmp_path / "on-the-server")
    files = sorted((write_discs(tmp_path / "new", 2, seed=3) / "images").rglob("*.png"))

    with serving(light_rbqe(), bundle) as (address, _), httpx.Client(timeout=60, trust_env=False) as client:
        gate = client.get(f"{address}/v1/health").json()["gate"]
        answers = [client.post(f"{address}/v1/judge", content=file.read_bytes()).json() for file in files]

    assert list(gate["backends"].values()) == ["onnxruntime-cpu-fp32", "onnxruntime-cpu-int8"]
    assert all(answer["verified"] for answer in answers)
    monitor = Monitor.load(bundle, backend="onnxruntime")
    expected = [monitor(read_frame(file)) for file in files]
    assert [answer["verdict"] for answer in answers] == [seen.verdict for seen in expected]
    assert {answer["verdict"] for answer in answers} == {"accept", "review"}
