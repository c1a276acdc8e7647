"""Building the network that a recipe names, and finding out before training whether it can be used."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from rbqe.core.errors import InputError, RbqeError
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.weights.fetch import find_weights
from rbqe.predictors.weights.files import fitting, read_tensors

_OWN_NETWORKS = "rbqe.predictors.architectures."


class CustomNetwork(Network):
    """A network of the user's own class. It is stored as a graph too, so that loading it never runs their code."""

    family = "custom"
    size_multiple = 1
    # Code that calls `view` on a feature map fails in that layout.
    channels_last = False

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.description = getattr(model, "description", type(model).__name__)
        self.architecture = type(model).__name__.lower()

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def head(self) -> nn.Module:
        """The model's attribute `head`, which `head_lr` applies to, if it has one."""
        head = getattr(self.model, "head", None)
        if isinstance(head, nn.Module):
            return head
        return head() if callable(head) else nn.ModuleList()

    def save(self, folder: Path) -> None:
        tensors = {name: tensor.contiguous().clone() for name, tensor in self.model.state_dict().items()}
        save_file(tensors, folder / "model.safetensors")


def build_network(factory: Callable[..., nn.Module], weights: str | None) -> Network:
    """Call `factory`, which is a class or a function.

    If it has a parameter `weights`, it is given them. Otherwise they are a state dict of the whole network.
    """
    if not callable(factory) or isinstance(factory, nn.Module):
        raise InputError("model.network needs a `_target_` and `_partial_: true`, so that it is built from the seed.")
    takes_weights = "weights" in inspect.signature(getattr(factory, "func", factory)).parameters
    with _explaining("model.network cannot be built"):
        model = factory(weights=weights) if takes_weights else factory()
    if not isinstance(model, nn.Module):
        raise InputError(f"model.network must give a torch.nn.Module, but gives a {type(model).__name__}.")
    if weights is not None and not takes_weights:
        path = find_weights(weights)
        with fitting(path, type(model).__name__):
            model.load_state_dict(read_tensors(path))
    return model if type(model).__module__.startswith(_OWN_NETWORKS) else CustomNetwork(model)


def require_trainable(network: Network, size: int, batch_size: int) -> None:
    """Run one batch through a copy of `network`, and require one map of logits for each image.

    It is a copy because a pass leaves hooks on a transformers model, which can then not be sent to DDP's processes.
    """
    images = torch.zeros(min(batch_size, 2), 3, size, size)
    failure = f"{network.description} cannot train with model.size={size} and batches of {batch_size}"
    with torch.random.fork_rng(devices=[]), torch.no_grad(), _explaining(failure):
        if any(map(nn.parameter.is_lazy, network.parameters())):
            # A first pass gives lazy layers their shapes, which the optimizer needs.
            network.eval()(images[:1])
        logits = copy.deepcopy(network).train()(images)
    if not isinstance(logits, Tensor) or logits.ndim != 4 or logits.shape[:2] != (len(images), 1):
        found = f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise InputError(
            f"{network.description} must return one tensor of logits with the shape (batch, 1, height, width), "
            f"but returns {found}."
        )


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except RbqeError:
        raise
    except Exception as error:  # The code is the user's, or a library's with the user's settings.
        raise InputError(f"{failure}. {type(error).__name__}: {' '.join(str(error).split())[:400]}") from error
