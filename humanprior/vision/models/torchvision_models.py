"""torchvision's architectures, with the preprocessing of their published weights."""

import math
from typing import Any

from torch import nn
from torchvision.models import get_model, get_model_weights

from humanprior.vision.specs import Model

# torchvision turns `transform_input` on only when it loads the published weights itself.
_RESCALING = ("inception_v3", "googlenet")


def _published_input(name: str, weights: str | None) -> dict[str, Any]:
    """That of the published file of this name, or else of the first weights published."""
    every, file = list(get_model_weights(name)), (weights or "").rpartition("/")[2]
    named = [x for x in every if x.url.rpartition("/")[2] == file]
    transform = (named or every)[0].transforms()
    (px,), (side,) = transform.crop_size, transform.resize_size
    return {
        "px": px,
        "crop": px / side if int(px / (px / side)) == side else math.nextafter(px / side, 0),
        "interpolation": transform.interpolation.value,
        "mean": transform.mean,
        "std": transform.std,
    }


def torchvision_model(name: str, model: Model) -> tuple[nn.Module, dict[str, Any]]:
    options = dict(model.options)
    if name in _RESCALING:
        options.setdefault("init_weights", bool(model.train))
        if model.weights and "transform_input" not in options:
            options["transform_input"] = True
            print(
                f"{name} gets transform_input=True, as its published weights and those fine-tuned "
                "from them need. For other weights, set options.transform_input to false."
            )
    module, published = get_model(name, **options), _published_input(name, model.weights)
    # A vision transformer is built for one size.
    return module, published | {"px": getattr(module, "image_size", published["px"])}
