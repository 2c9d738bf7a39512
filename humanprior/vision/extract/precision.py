"""Choose the precision in which a network runs, for `extract.precision: auto`."""

from collections.abc import Callable, Sequence

import numpy as np

from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.vision.extract.device import is_native
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import Decode
from humanprior.vision.models.network import Network
from humanprior.vision.models.pixels import choose_device
from humanprior.vision.models.standalone import Graph
from humanprior.vision.specs import Extraction

# `auto` compares the two precisions on so many of the study's images.
SAMPLE = 32
# The most that features may move, as a share of their size, and probabilities, in nats.
_FEATURE_ERROR, _DIVERGENCE = 0.03, 0.002


def _disagreement(exact: dict[str, Array], rough: dict[str, Array]) -> str | None:
    size = np.linalg.norm(exact["features"])
    error = np.linalg.norm(rough["features"] - exact["features"]) / size
    if not error <= _FEATURE_ERROR:
        return f"its features move by {error:.1%}"
    if "logits" not in exact:
        return None
    wanted, found = (softmax(x["logits"].astype(float)) + 1e-30 for x in (exact, rough))
    divergence = (wanted * np.log(wanted / found)).sum(axis=1).mean()
    return None if divergence <= _DIVERGENCE else f"its probabilities move by {divergence:.4f} nats"


def objection(network: Network, settings: Extraction, images: Sequence[Decode]) -> str | None:
    """Say why this network should not run in bfloat16 here, by its outputs for these images."""

    def outputs(precision: str) -> dict[str, Array]:
        runner = Runner(network, settings.model_copy(update={"precision": precision}))
        return runner.in_this_thread(images)

    if isinstance(network.members[0], Graph):
        return "its file fixes its precision"
    exact = outputs("float32")
    try:
        return _disagreement(exact, outputs("bfloat16"))
    # A user's model may mix types in a way that only float32 allows.
    except (RuntimeError, TypeError) as error:
        return f"it fails in bfloat16 ({str(error)[:80]})"


def automatic(
    name: str, load: Callable[[], Network], settings: Extraction, images: Sequence[Decode]
) -> str:
    """Choose bfloat16 where the hardware has it and these images' outputs agree with float32's."""
    device = choose_device(settings.device)
    cause: str | None = f"this {device.type} device has no bfloat16"
    if is_native(device, "bfloat16"):
        cause = objection(load(), settings, images)
    print(f"{name} runs in " + (f"float32, since {cause}." if cause else "bfloat16."))
    return "float32" if cause else "bfloat16"
