"""A calibrator, with any decisions, as an ONNX model."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.errors import InputError, require
from humanprior.data.questions import Questions, as_json
from humanprior.decisions.base import Decision
from humanprior.decisions.per_question import as_questions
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
    "power": "Pow",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater_equal": "GreaterOrEqual",
    "bitwise_and": "And",
    "bitwise_or": "Or",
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

    def cast(self, name: str, dtype: str) -> str:
        return self.node(
            "Cast", name, to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        )

    def add(self, step: Step, inputs: list[str], float_type: str, prefix: str) -> str:
        if step.operation in _SAME:
            return self.node(_SAME[step.operation], *inputs)
        if step.operation in _REDUCTIONS:
            return self.node(_REDUCTIONS[step.operation], *inputs, self.constant([1]))
        match step.operation:
            case "input":
                name: str = prefix + step.detail[0]
                return name if float_type == "float32" else self.cast(name, float_type)
            case "constant":
                return self.constant(step.constant)
            case "argmax":
                return self.node("ArgMax", *inputs, axis=1)
            case "argsort":
                # TopK puts equal values in the order of their columns, and gives the order second.
                self.node("TopK", *inputs, self.constant(step.detail), axis=1, largest=0)
                self.nodes[-1].output.append(order := f"order{len(self.nodes)}")
                return order
            case "pick":
                return self.node("GatherElements", *inputs, axis=1)
            case "cumsum":
                return self.node("CumSum", *inputs, self.constant(1))
            case "concatenate":
                return self.node("Concat", *inputs, axis=1)
            case "column":
                return self.node("Gather", *inputs, self.constant(step.detail[0]), axis=1)
            case "columns":
                return self.node("Slice", *inputs, *(self.constant([x]) for x in (*step.detail, 1)))
            case "cast":
                return self.cast(inputs[0], step.detail[0])
        x, rows, columns, values = inputs
        products = self.node("Mul", self.node("Gather", x, rows, axis=1), values)
        places = self.node("Expand", columns, self.node("Shape", products))
        zeros = self.node("Expand", self.constant(np.zeros((), float_type)), self.node("Shape", x))
        return self.node("ScatterElements", zeros, places, products, axis=1, reduction="add")

    def add_fitted(
        self, fitted: Calibrator | Decision, rows: int | str, prefix: str = ""
    ) -> list[Any]:
        """Add the nodes from `logits` and any other inputs. Return the outputs, `probs` first.

        The names of the inputs and the outputs start with `prefix`.
        """
        program, n_classes = trace(fitted), len(fitted.columns_)
        names: list[str] = []
        for step in program.steps:
            names.append(
                self.add(step, [names[i] for i in step.inputs], program.float_type, prefix)
            )
        for name, index in program.outputs.items():
            self.name(names[index], prefix + name)
        described = {
            "probs": self.value(f"{prefix}probs", rows, n_classes),
            "review": self.value(f"{prefix}review", rows, dtype="BOOL"),
            "sets": self.value(f"{prefix}sets", rows, n_classes, dtype="BOOL"),
        }
        return [described[name] for name in program.outputs]

    def name(self, value: str, name: str) -> None:
        self.nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))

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


def _of_questions(graph: Graph, fitted: Questions[Any]) -> Any:
    """Give each question inputs and outputs of its own, as in `fluency/probs`."""
    inputs, outputs = [], []
    for name, own in fitted.parts.items():
        prefix, rows = (f"{name}/", f"{name}/rows") if fitted.are_several else ("", "rows")
        outputs += graph.add_fitted(own, rows, prefix)
        inputs += [graph.value(prefix + x, rows, width) for x, width in own.input_widths.items()]
    notes = fitted.map(_notes)
    return graph.model(inputs, outputs, **as_json(notes))


def _notes(fitted: Calibrator | Decision) -> dict[str, Any]:
    judges = fitted.fitted_columns.judges
    of_judges = {"judges": judges.names, "scale": judges.scale} if judges else {}
    return {"classes": fitted.columns_.tolist(), **of_judges}


def _input_of_label(graph: Graph, name: str, column: int) -> str:
    """All labels share the features. A label's logit gets a 0 before it, as the logit of no."""
    if name == "features":
        return name
    own = graph.node("Gather", name, graph.constant([column]), axis=1)
    return own if name == "verdicts" else graph.node("Pad", own, graph.constant([0, 1, 0, 0]))


def _of_labels(graph: Graph, fitted: Questions[Any]) -> Any:
    """Take and give a column for each label, as a multi-label model does."""
    n_labels, outputs = len(fitted.parts), defaultdict(list)
    widths = {
        name: width for own in fitted.parts.values() for name, width in own.input_widths.items()
    }
    if widths.get("verdicts", 1) > 1:
        raise InputError("Several judges' verdicts on several labels cannot be exported.")
    for i, own in enumerate(fitted.parts.values()):
        for name in own.input_widths:
            graph.name(_input_of_label(graph, name, i), f"{i}/{name}")
        for made in graph.add_fitted(own, "rows", f"{i}/"):
            name, value = made.name.partition("/")[2], made.name
            if name == "probs":
                value = graph.node("Gather", value, graph.constant(1), axis=1)
            outputs[name].append(graph.node("Unsqueeze", value, graph.constant([1])))
    for name, values in outputs.items():
        graph.name(graph.node("Concat", *values, axis=1), name)
    return graph.model(
        [graph.value(x, "rows", widths[x] if x == "features" else n_labels) for x in widths],
        [
            graph.value(
                x, "rows", n_labels, *[2] * (x == "sets"), dtype="FLOAT" if x == "probs" else "BOOL"
            )
            for x in outputs
        ],
        labels=[*fitted.parts],
    )


def export_onnx(calibrator: Any, path: PathLike) -> None:
    """Write a calibrator, or a loaded bundle, as an ONNX model. A calibrator needs no torch.

    The model maps float32 `logits` of shape (N, K), and `features` of shape (N, D) if the
    calibrator needs them, to `probs` of shape (N, K), for any N. An ensemble also takes its other
    members' logits, as `opinion1`, `opinion2` and so on. A review threshold adds the boolean output
    `review`, of shape (N,), and conformal sets add `sets`, of shape (N, K). Sets that use random
    draws are refused.

    A calibrator of verdicts takes `verdicts` of shape (N, J) in place of `logits`: each judge's
    class as its position, or -1 for none. With several questions, every name starts with its
    question, as in `fluency/probs`. With `multi_label`, `logits`, `probs` and `review` have a
    column for each label, and `sets` has the shape (N, L, 2).

    A bundle's model maps uint8 `pixels` of shape (N, px, px, 3) to `probs`, `logits`, and any
    `features`, `review` and `sets`. Its metadata says under `resizing` how to make those pixels.

    Parameters
    ----------
    calibrator : Calibrator, ReviewThreshold, ConformalSets, PerQuestion or a bundle's model
        A fitted calibrator with any decisions, or what `load` gives for a bundle.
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
        graph, fitted = Graph(), as_questions(calibrator)
        model = (_of_labels if fitted.multi_label else _of_questions)(graph, fitted)
        graph.onnx.checker.check_model(model, full_check=True)
    with replacing_own(path, ONNX) as draft:
        draft.write_bytes(model.SerializeToString())
