"""A calibrator as an ONNX model."""

import json
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.errors import require
from humanprior.deploy.bundle import Bundle
from humanprior.deploy.trace import Step, trace
from humanprior.io.container import PathLike
from humanprior.io.ownership import Kind, replacing_own

OPSET, _IR_VERSION = 18, 8
_SAME = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "take": "Gather",
    **{name: name.title() for name in ("exp", "log", "sqrt", "tanh", "greater", "equal", "where")},
}
_REDUCTIONS = {"sum": "ReduceSum", "max": "ReduceMax", "min": "ReduceMin"}


ONNX = Kind("ONNX model")


class Graph:
    def __init__(self) -> None:
        self.onnx = require("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any) -> str:
        self.constants.append(
            self.onnx.numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}")
        )
        return str(self.constants[-1].name)

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(
            self.onnx.helper.make_node(kind, inputs, [f"v{len(self.nodes)}"], **attributes)
        )
        return str(self.nodes[-1].output[0])

    def add(self, step: Step, inputs: list[str]) -> str:
        if step.operation in _SAME:
            return self.node(_SAME[step.operation], *inputs)
        if step.operation in _REDUCTIONS:
            return self.node(_REDUCTIONS[step.operation], *inputs, self.constant([1]))
        match step.operation:
            case "input":
                return str(step.detail[0])
            case "constant":
                return self.constant(step.constant)
            case "argmax":
                return self.node("ArgMax", *inputs, axis=1)
            case "concatenate":
                return self.node("Concat", *inputs, axis=1)
            case "column":
                return self.node("Gather", *inputs, self.constant(step.detail[0]), axis=1)
            case "columns":
                return self.node("Slice", *inputs, *(self.constant([x]) for x in (*step.detail, 1)))
            case "cast":
                return self.node(
                    "Cast",
                    *inputs,
                    to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(step.detail[0])),
                )
        x, rows, columns, values = inputs
        products = self.node("Mul", self.node("Gather", x, rows, axis=1), values)
        places = self.node("Expand", columns, self.node("Shape", products))
        zeros = self.node("ConstantOfShape", self.node("Shape", x))
        return self.node("ScatterElements", zeros, places, products, axis=1, reduction="add")

    def add_calibrator(self, calibrator: Calibrator) -> None:
        """Add the nodes from `logits`, and any other inputs that it takes, to `probs`."""
        names: list[str] = []
        for step in trace(calibrator):
            names.append(self.add(step, [names[index] for index in step.inputs]))
        self.nodes[-1].output[0] = "probs"

    def value(self, name: str, *shape: int | str, dtype: str = "FLOAT") -> Any:
        kind = getattr(self.onnx.TensorProto, dtype)
        return self.onnx.helper.make_tensor_value_info(name, kind, shape)

    def model(self, inputs: list[Any], outputs: list[Any], **notes: Any) -> Any:
        """Finish the model. Its metadata holds the `notes`, as JSON."""
        helper = self.onnx.helper
        model = helper.make_model(
            helper.make_graph(self.nodes, "calibrator", inputs, outputs, self.constants),
            producer_name="humanprior",
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in notes.items()})
        return model


def export_onnx(calibrator: Any, path: PathLike) -> None:
    """Write a calibrator, or a loaded bundle, as an ONNX model. A calibrator needs no torch.

    The model maps float32 `logits` of shape (N, K), and `features` of shape (N, D) if the
    calibrator needs them, to `probs` of shape (N, K), for any N. An ensemble also takes its other
    members' logits, as `opinion1`, `opinion2` and so on.

    A bundle's model maps uint8 `pixels` of shape (N, px, px, 3) to `probs` and `logits`. Its
    metadata says under `resizing` how to make those pixels.

    Parameters
    ----------
    calibrator : Calibrator or a bundle's model
        A fitted calibrator, or what `load` gives for a bundle.
    path : str or path
        The file to write.

    Examples
    --------
    >>> import humanprior
    >>> import onnx
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> humanprior.export_onnx(calibrator, "model.onnx")
    >>> onnx.load("model.onnx").graph.output[0].name
    'probs'
    """
    if isinstance(calibrator, Bundle):
        from humanprior.deploy.bundle_onnx import bundle_as_onnx  # It imports torch.

        model = bundle_as_onnx(calibrator, Graph())
    else:
        (graph := Graph()).add_calibrator(calibrator)
        inputs = [graph.value(name, "rows", x) for name, x in calibrator.input_widths.items()]
        classes = calibrator.columns_.tolist()
        model = graph.model(inputs, [graph.value("probs", "rows", len(classes))], classes=classes)
        graph.onnx.checker.check_model(model, full_check=True)
    with replacing_own(path, ONNX) as draft:
        draft.write_bytes(model.SerializeToString())
