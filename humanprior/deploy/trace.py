"""Record the NumPy formulas of a calibrator and its decisions, for torch and ONNX to replay.

So each formula is written once. A `Traced` stands in for an array: it runs each operation on a
small example, to know shapes and types, and notes the operation down.
"""

from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from humanprior.calibrators.base import Calibrator
from humanprior.core.types import Array
from humanprior.data.verdicts import verdict_logits
from humanprior.decisions.base import Decision, decisions_of

UFUNCS = {
    "add",
    "subtract",
    "multiply",
    "divide",
    "negative",
    "matmul",
    "maximum",
    "minimum",
    "exp",
    "log",
    "sqrt",
    "tanh",
    "power",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "bitwise_and",
    "bitwise_or",
    "equal",
}


@dataclass(frozen=True)
class Step:
    """Step i makes value i, from earlier values. Floats have the program's type, integers int64."""

    operation: str
    inputs: tuple[int, ...] = ()
    # Plain values: an input's name, a type's name, or columns.
    detail: tuple[Any, ...] = ()
    constant: Array | None = None


@dataclass
class Program:
    """The steps, the type of their floats, and the step that makes each named output."""

    float_type: str
    steps: list[Step] = field(default_factory=list)
    outputs: dict[str, int] = field(default_factory=dict)
    _constants: dict[tuple[Any, ...], int] = field(default_factory=dict)

    def add(
        self, example: Any, operation: str, *inputs: Any, detail: tuple[Any, ...] = ()
    ) -> "Traced":
        indices = tuple(map(self._index_of, inputs))
        self.steps.append(Step(operation, indices, detail))
        return Traced(self, len(self.steps) - 1, self.typed(example))

    def _index_of(self, value: Any) -> int:
        if isinstance(value, Traced):
            return value.index
        array = self.typed(value)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = len(self.steps)
            self.steps.append(Step("constant", constant=array))
        return self._constants[key]

    def typed(self, value: Any) -> Array:
        array = np.asarray(value)
        return array.astype({"f": self.float_type, "b": "bool"}.get(array.dtype.kind, "int64"))


def _example(value: Any) -> Any:
    return value.example if isinstance(value, Traced) else value


class Traced(NDArrayOperatorsMixin):
    def __init__(self, program: Program, index: int, example: Array) -> None:
        self.program, self.index, self.example = program, index, example
        self.shape, self.dtype = example.shape, example.dtype

    def _same_type(self, values: Any) -> list[Any]:
        """ONNX does not mix types, so all become floats if one is."""
        if all(np.asarray(_example(value)).dtype.kind != "f" for value in values):
            return list(values)
        return [
            x.astype(float) if isinstance(x, Traced) else np.asarray(x, self.program.float_type)
            for x in values
        ]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in UFUNCS:
            return NotImplemented
        values = self._same_type(inputs)
        with np.errstate(all="ignore"):
            return self.program.add(ufunc(*map(_example, values)), ufunc.__name__, *values)

    def __matmul__(self, other: Any) -> Any:
        if not hasattr(other, "tocoo"):
            return super().__matmul__(other)
        entries = other.tocoo()
        return self.program.add(
            self.example @ other, "sparse_matmul", self, entries.row, entries.col, entries.data
        )

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.clip:
            return np.minimum(np.maximum(args[0], args[1]), args[2])
        if function is np.where:
            values = [args[0], *self._same_type(args[1:])]
            return self.program.add(np.where(*map(_example, values)), "where", *values)
        if function is np.concatenate and kwargs == {"axis": 1}:
            return self.program.add(np.hstack([*map(_example, args[0])]), "concatenate", *args[0])
        if function is np.argsort and kwargs == {"axis": 1, "kind": "stable"}:
            order = np.argsort(self.example, **kwargs)
            return self.program.add(order, "argsort", self, detail=(self.shape[1],))
        if function is np.take_along_axis and kwargs == {"axis": 1}:
            return self.program.add(function(*map(_example, args), **kwargs), "pick", *args)
        return NotImplemented

    def __getitem__(self, index: tuple[slice, slice | int]) -> "Traced":
        """`x[:, a:b]` or `x[:, 0]`."""
        columns = index[1]
        if isinstance(columns, int):
            return self.program.add(self.example[index], "column", self, detail=(columns,))
        return self.program.add(
            self.example[index], "columns", self, detail=columns.indices(self.shape[1])[:2]
        )

    def look_up(self, table: Array) -> "Traced":
        return self.program.add(table[self.example], "take", table, self)

    def astype(self, dtype: Any) -> "Traced":
        example = self.program.typed(self.example.astype(dtype))
        return (
            self
            if example.dtype == self.dtype
            else self.program.add(example, "cast", self, detail=(example.dtype.name,))
        )

    def cumsum(self, axis: int) -> "Traced":
        if axis != 1:
            raise NotImplementedError("Only sums along axis=1 are traced.")
        return self.program.add(self.example.cumsum(axis=1), "cumsum", self)

    def any(self, axis: int) -> Any:
        return self.astype(float).max(axis) > 0

    def _by_row(self, operation: str, axis: int, keepdims: bool = False) -> "Traced":
        if axis != 1:
            raise NotImplementedError("Only reductions along axis=1 are traced.")
        example = getattr(self.example, operation)(axis=1, keepdims=True)
        reduced = self.program.add(example, operation, self)
        return reduced if keepdims else reduced[:, 0]

    sum = partialmethod(_by_row, "sum")
    max = partialmethod(_by_row, "max")
    min = partialmethod(_by_row, "min")
    argmax = partialmethod(_by_row, "argmax")


def trace(fitted: Calibrator | Decision) -> Program:
    """Record the steps from the inputs to float32 `probs`, and to any `review` and `sets`."""
    fitted.check_fitted()
    decisions = decisions_of(fitted)
    # A threshold is set in float64, and may lie among confidences that float32 rounds to 1.
    program = Program("float64" if decisions else "float32")
    inputs: dict[str, Any] = {
        name: program.add(-np.arange(width, dtype=float)[None], "input", detail=(name,))
        for name, width in fitted.input_widths.items()
    }
    scores, *others = inputs.values()
    if fitted.judges_:
        scores, *each = verdict_logits(scores, len(fitted.columns_))
        others += each
    probs: Any = fitted.prediction_from(scores, *others).probs()
    narrow = program.add(probs.example, "cast", probs, detail=("float32",)) if decisions else probs
    program.outputs["probs"] = narrow.index
    for decision in decisions:
        decision.check_exportable()
        decided: Any = decision.decide(probs, inputs.get("features"))
        program.outputs[decision.output] = decided.index
    return program
