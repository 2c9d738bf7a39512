"""A calibrator as an ONNX model."""

import json
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.deploy.trace import Step, trace
from humanprior.errors import require
from humanprior.io.container import PathLike
from humanprior.io.ownership import Kind, replacing_own

_OPSET, _IR_VERSION = 18, 8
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


class _Graph:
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


def export_onnx(calibrator: Calibrator, path: PathLike) -> None:
    """Write a calibrator as an ONNX model. This needs no torch.

    The model maps float32 `logits` of shape (N, K), and `features` of shape (N, D) if the
    calibrator needs them, to `probs` of shape (N, K), for any N. An ensemble also takes its other
    members' logits, as `opinion1`, `opinion2` and so on.

    Parameters
    ----------
    calibrator : Calibrator
        A fitted calibrator.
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
    graph, names = _Graph(), list[str]()
    for step in trace(calibrator):
        names.append(graph.add(step, [names[index] for index in step.inputs]))
    graph.nodes[-1].output[0] = "probs"
    helper, n_classes = graph.onnx.helper, len(calibrator.classes_)
    *inputs, output = (
        helper.make_tensor_value_info(name, graph.onnx.TensorProto.FLOAT, ["rows", width])
        for name, width in (calibrator.input_widths | {"probs": n_classes}).items()
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "calibrator", inputs, [output], graph.constants),
        producer_name="humanprior",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(model, {"classes": json.dumps(calibrator.classes_.tolist())})
    graph.onnx.checker.check_model(model, full_check=True)
    with replacing_own(path, ONNX) as draft:
        draft.write_bytes(model.SerializeToString())
