"""A bundle as one ONNX model, from pixels to calibrated probabilities and any decisions."""

import io
import itertools
import warnings
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from humanprior.core.errors import InputError, require
from humanprior.core.findings import warn
from humanprior.decisions.base import decisions_of
from humanprior.deploy.bundle import Bundle
from humanprior.deploy.onnx_graph import OPSET
from humanprior.vision.models.features import Tapped, find_head
from humanprior.vision.models.network import Network
from humanprior.vision.models.pixels import resize_and_crop
from humanprior.vision.models.standalone import Graph as SavedGraph

_TOLERANCE = 1e-4


class _Traceable(nn.Module):
    """A network's logits and features, with nothing that would fix the size of a batch."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        example = network.example()
        self.members = nn.ModuleList(
            Tapped(x.cpu(), find_head(x, example)) for x in network.members
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(saved := self.members[0].module, SavedGraph):
            output = saved.run(images)
            return output, output.clone()
        outputs, features = zip(*(member(images) for member in self.members), strict=True)
        mean = torch.stack(outputs).softmax(dim=2).mean(dim=0).log() if outputs[1:] else outputs[0]
        return mean, features[0].clone()


def _standard_set(model: Any) -> Any:
    return next(x for x in model.opset_import if x.domain in ("", "ai.onnx"))


def _network_as_onnx(onnx: Any, network: Network, batch: int | None) -> tuple[Any, list[str]]:
    """Return the network's graph, and the names of its logits and its features."""
    saved = network.members[0]
    if isinstance(saved, SavedGraph) and saved.onnx_file:
        model = onnx.load_from_string(saved.onnx_file)
        # A newer operator, such as Gelu, has no older form. Ours mean the same in newer sets.
        if _standard_set(model).version < OPSET:
            model = onnx.version_converter.convert_version(model, OPSET)
        names = [output.name for output in model.graph.output]
        return model, ["logits" if "logits" in names else names[0]] * 2
    example, names = network.example()[[0] * (batch or 2)], ["logits", "features"]
    if isinstance(saved, SavedGraph) and saved.channels_last:
        example = example.permute(0, 2, 3, 1).contiguous()
    module, file = _Traceable(network).eval(), io.BytesIO()
    # The result is checked by running it, which says more than the tracer's warnings do.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=names,
            dynamic_axes=None if batch else {name: {0: "rows"} for name in ["images", *names]},
            opset_version=OPSET,
            dynamo=False,
        )
    for member in module.members:
        member.untap()  # type: ignore[operator]
    return onnx.load_from_string(file.getvalue()), names


def _resizing(network: Network) -> dict[str, Any]:
    """Describe how images are cut. For a model's own processor, find Pillow's nearest way."""
    settings = network.input
    if cut := network.own_cut:
        coarse = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
        image = Image.fromarray(coarse).resize((480, 360), Image.Resampling.NEAREST)
        px, wanted = settings.px, cut(image).astype(float)
        sides, modes = range(px, int(1.35 * px)), ("center", "squash")
        options = [
            settings.model_copy(
                update={"crop": px / (side + 0.5), "crop_mode": mode, "interpolation": kind}
            )
            for side, mode, kind in itertools.product(
                sides, modes, ("bilinear", "bicubic", "nearest")
            )
        ]
        settings = min(options, key=lambda x: np.abs(resize_and_crop(image, x) - wanted).mean())
        warn(
            "own-resizing",
            "This model has its own image processor, which may round or crop a little unlike the "
            "stated resizing. To match predict, cut the images with that processor.",
        )
    side = int(settings.px / settings.crop)
    return {"px": settings.px, "side": side} | settings.model_dump(
        include={"crop_mode", "interpolation"}
    )


def _whole_model(bundle: Bundle, graph: Any, batch: int | None) -> Any:
    onnx, network, scoring = graph.onnx, bundle.model.network, bundle.model.scoring
    inner, outputs = _network_as_onnx(onnx, network, batch)
    constants = {x.name for x in inner.graph.initializer}
    [images] = (f"network/{x.name}" for x in inner.graph.input if x.name not in constants)
    inner = onnx.compose.add_prefix(inner, "network/")
    logits, features = (f"network/{name}" for name in outputs)

    mean, std = (
        graph.constant(255 * np.array(x, np.float32))
        for x in (network.input.mean, network.input.std)
    )
    pixels = graph.node("Cast", "pixels", to=onnx.TensorProto.FLOAT)
    scaled = graph.node("Div", graph.node("Sub", pixels, mean), std)
    is_last = getattr(network.members[0], "channels_last", False) is True
    graph.node("Transpose", scaled, perm=[0, 1, 2, 3] if is_last else [0, 3, 1, 2])
    graph.nodes[-1].output[0] = images
    graph.nodes += inner.graph.node
    graph.constants += inner.graph.initializer

    width, (probe, columns) = network.output_width(), (bundle.model.probe, scoring.head_columns)
    if probe is not None:
        logits = graph.node("Gemm", features, graph.constant(probe[:-1]), graph.constant(probe[-1]))
        width = probe.shape[1]
    for chosen in (network.columns, columns if columns and width > len(columns) else None):
        logits = graph.node("Gather", logits, graph.constant(chosen), axis=1) if chosen else logits
    for name, value in {"logits": logits, "features": features}.items():
        graph.nodes.append(onnx.helper.make_node("Identity", [value], [name]))

    rows, px = batch or "rows", network.input.px
    probs, *decided = graph.add_fitted(bundle.fitted, rows)
    scores = [graph.value(name, rows, x) for name, x in bundle.fitted.input_widths.items()]
    model = graph.model(
        [graph.value("pixels", rows, px, px, 3, dtype="UINT8")],
        [probs, *scores, *decided],
        classes=bundle.classes,
        resizing=_resizing(network),
    )
    _standard_set(model).version = _standard_set(inner).version
    model.opset_import.extend(x for x in inner.opset_import if x.domain not in ("", "ai.onnx"))
    model.functions.extend(inner.functions)
    model.ir_version = max(model.ir_version, inner.ir_version)
    return model


def bundle_as_onnx(bundle: Bundle, graph: Any) -> Any:
    """Build the model in this empty graph, and refuse it unless it runs as the bundle does."""
    for decision in decisions_of(bundle.fitted):
        decision.check_exportable()
    runtime, network = require("onnxruntime", "onnxruntime"), bundle.model.network
    saved, runner = network.members[0], bundle.model.runner
    batch = saved.batch if isinstance(saved, SavedGraph) else None
    if runner.precision != "float32":
        warn(
            "precision",
            f"The bundle runs in {runner.precision} and ONNX in float32, so they differ a little.",
        )
    shape = (batch or 3, network.input.px, network.input.px, 3)
    pixels = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    try:
        model = _whole_model(bundle, graph, batch)
        session = runtime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        found = session.run(bundle.arrays, {"pixels": pixels})
    # Tracing a user's model fails in many ways.
    except Exception as error:
        raise InputError(
            f"This model cannot be written as ONNX: {str(error)[:300]} Serve it with "
            "humanprior.load, or export the bundle's calibrator.hpc alone."
        ) from error
    expected = bundle.model.scores_of_pixels(list(pixels))
    limit = _TOLERANCE if runner.precision == "float32" else 0.05
    for name, values in zip(bundle.arrays, found, strict=True):
        wanted = expected[name]
        allowed = limit * max(1, np.ptp(wanted))
        if values.shape != wanted.shape or np.abs(values - wanted).max() > allowed:
            raise InputError(
                f"As ONNX, this model gives other {name}, perhaps since its code depends on the "
                "data or on the size of a batch. Serve it with humanprior.load."
            )
    return model
