"""The graph in which dropout stays on, against PyTorch's own dropout. The weights are random."""

import numpy as np
import pytest
import torch
from torch import nn

from rbqe.core.identity import ModelIdentity
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.export.dropout import dropout_graph
from rbqe.predictors.formats.description import Description
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.inputs import InputSpec

DESCRIPTION = Description(input=InputSpec(size=8), output=DenseOutput(), model=ModelIdentity())
PASSES = 3000


def network_with(dropout):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 6, 1), nn.BatchNorm2d(6), dropout, nn.ReLU(), nn.Conv2d(6, 1, 3, padding=1))
    network[1].running_mean.fill_(-1)
    return network.eval()


@pytest.mark.parametrize("dropout", [nn.Dropout(0.3), nn.Dropout2d(0.3, inplace=True)], ids=str)
def test_the_passes_vary_as_pytorchs_do_and_batch_normalisation_stays_as_it_is(dropout):
    network, random = network_with(dropout), np.random.default_rng(0)
    image = random.normal(size=(1, 3, 8, 8)).astype(np.float32)
    with torch.no_grad():
        before = network(torch.from_numpy(image))
        engine = OnnxRuntimeEngine(dropout_graph(network, DESCRIPTION))
        assert torch.equal(network(torch.from_numpy(image)), before)
        dropout.train()
        theirs = network(torch.from_numpy(image).repeat(PASSES, 1, 1, 1)).numpy().reshape(PASSES, -1)
    ours = np.array([engine(image, random.random(engine.shapes[1], np.float32))[0].ravel() for _ in range(PASSES)])
    assert ours.mean(0) == pytest.approx(theirs.mean(0), abs=0.12 * float(theirs.std(0).max()))
    assert ours.std(0) == pytest.approx(theirs.std(0), rel=0.1)
    # Dropping whole channels moves distant pixels together, and dropping single units does not.
    assert np.corrcoef(ours.T) == pytest.approx(np.corrcoef(theirs.T), abs=0.13)


@pytest.mark.parametrize("layer", [nn.Identity(), nn.Dropout(0.0)], ids=str)
def test_a_network_that_drops_nothing_has_no_such_graph(layer):
    network = network_with(layer)
    network[0].unused = nn.Dropout(0.5)
    assert dropout_graph(network, DESCRIPTION) is None
