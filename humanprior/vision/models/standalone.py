"""Run models whose file holds both the graph and the weights, and read ONNX files as such."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from humanprior.core.errors import InputError, require

# None stands for a size that the graph leaves free.
Shape = Sequence[int | None]


class Graph(nn.Module):
    """Gives a graph the batch size and the order of axes that it was saved with, on the CPU."""

    def __init__(
        self, run: Callable[[Tensor], Tensor], shape: Shape, source: Path, px: int | None = None
    ) -> None:
        """`px` is the size to try, where the graph leaves it free."""
        super().__init__()
        # Where the channels are free too, as Optimum leaves them, only a run shows their place.
        places = [i for size in (3, None) for i in (1, 3) if len(shape) == 4 and shape[i] == size]
        if not places:
            raise InputError(
                f"{source} takes an input of shape {tuple(shape)}. Export a model that takes a "
                "batch of RGB images."
            )
        self.run, self.batch = run, shape[0]
        self.onnx_file: bytes | None = None
        self.input = {"px": shape[2]} if shape[2] else {}
        side, errors = shape[2] or px or 224, []
        noise = torch.randn(2, 3, side, side, generator=torch.Generator().manual_seed(0))
        for place in places:
            self.channels_last = place == 3
            try:
                output = self(noise)
                break
            # Each runtime has errors of its own.
            except Exception as error:
                errors.append(error)
        else:
            raise InputError(
                f"{source} cannot take float32 images of {side} px: {errors[0]}. Export it for "
                "square float32 images, and set input.px if their size is free."
            ) from errors[0]
        if (output >= 0).all() and torch.allclose(output.sum(-1), torch.ones(1), atol=1e-4):
            raise InputError(f"{source} gives probabilities. Export it without its last softmax.")

    def __deepcopy__(self, memo: Any) -> Self:
        """A runtime's session cannot be copied, and nothing changes it."""
        return self

    def forward(self, images: Tensor) -> Tensor:
        laid_out = images.permute(0, 2, 3, 1) if self.channels_last else images
        size, outputs = self.batch or len(images), []
        for part in laid_out.float().cpu().split(size):
            filled = part[torch.arange(size) % len(part)].contiguous()
            outputs.append(self.run(filled)[: len(part)])
        return torch.cat(outputs).to(images.device)


def read_onnx(path: Path, px: int | None = None) -> tuple[Graph, bytes]:
    """Return the model, and its content as one file, with any external weights drawn in."""
    onnx, runtime = (require(name, "onnxruntime") for name in ("onnx", "onnxruntime"))
    try:
        model = onnx.load(path, format="protobuf")
        _drop_last_softmax(model.graph)
        content = model.SerializeToString()
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(
            f"{path} is not a readable ONNX model of under 2 GB ({error}). Export it again."
        ) from error
    inputs, names = session.get_inputs(), [output.name for output in session.get_outputs()]
    wanted = ["logits"] if "logits" in names else names
    if len(inputs) != 1 or len(wanted) != 1:
        raise InputError(
            f"{path} has {len(inputs)} inputs and the outputs {names}. Export it with one input, "
            "and with one output or one that is named logits."
        )

    def run(images: Tensor) -> Tensor:
        return torch.from_numpy(session.run(wanted, {inputs[0].name: images.numpy()})[0])

    shape = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]
    graph = Graph(run, shape, path, px)
    graph.onnx_file = content
    return graph, content


def _drop_last_softmax(graph: Any) -> None:
    """Turn a final softmax into the identity, since the pipeline needs logits."""
    outputs = {output.name for output in graph.output}
    for node in graph.node:
        if node.op_type == "Softmax" and node.output[0] in outputs:
            node.op_type = "Identity"
            del node.attribute[:]
