"""A calibrator, with any decisions, as a torch module."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from humanprior.deploy.trace import UFUNCS, Program


def _sparse_matmul(x: Tensor, rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    return torch.zeros_like(x).index_add(1, columns, x.index_select(1, rows) * values)


_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in (*UFUNCS - {"power"}, "where")},
    "power": torch.pow,
    "equal": torch.eq,
    "sum": lambda x: x.sum(1, keepdim=True),
    "max": lambda x: x.amax(1, keepdim=True),
    "min": lambda x: x.amin(1, keepdim=True),
    "argmax": lambda x: x.argmax(1, keepdim=True),
    "cumsum": lambda x: x.cumsum(1),
    "argsort": lambda x, _: x.argsort(dim=1, stable=True),
    "pick": lambda x, columns: x.gather(1, columns),
    "take": lambda table, indices: table[indices],
    "concatenate": lambda *parts: torch.cat(parts, 1),
    "sparse_matmul": _sparse_matmul,
    "column": lambda x, index: x[:, index],
    "columns": lambda x, start, stop: x[:, start:stop],
    "cast": lambda x, name: x.to(getattr(torch, name)),
}


class CalibratorModule(nn.Module):
    """From logits to float32 probabilities, or with decisions, to a dict of named outputs.

    It computes in the program's own precision, whatever the model does.
    """

    # A module that an earlier release pickled has neither of its own.
    _float_type: torch.dtype = torch.float32
    _outputs: Mapping[str, int] = {"probs": -1}

    def __init__(self, program: Program, n_classes: int) -> None:
        super().__init__()
        self.n_classes = n_classes
        self._float_type, self._outputs = getattr(torch, program.float_type), program.outputs
        for index, step in enumerate(program.steps):
            if step.constant is not None:
                self.register_buffer(f"constant{index}", torch.from_numpy(step.constant))
        self._steps = tuple((step.operation, step.inputs, step.detail) for step in program.steps)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # .half() and the like move the constants, and leave their precision alone.
        return super()._apply(
            lambda x: moved if (moved := fn(x)).dtype == x.dtype else x.to(moved.device), recurse
        )

    def forward(
        self, logits: Tensor, features: Tensor | None = None, opinions: Sequence[Tensor] = ()
    ) -> Tensor | dict[str, Tensor]:
        names = [detail[0] for operation, _, detail in self._steps if operation == "input"]
        n_opinions = sum(name.startswith("opinion") for name in names)
        if logits.ndim != 2 or logits.shape[1] != self.n_classes:
            raise ValueError(
                f"Expected {names[0]} of shape (rows, {self.n_classes}), not {tuple(logits.shape)}."
            )
        if "features" in names and features is None:
            raise ValueError("This calibrator needs features: call module(logits, features).")
        if len(opinions) != n_opinions or any(x.shape != logits.shape for x in opinions):
            raise ValueError(
                f"Expected opinions to be a list of {n_opinions} tensors shaped as the logits."
            )
        given: dict[str, Any] = {names[0]: logits, "features": features}
        given.update({f"opinion{i + 1}": x for i, x in enumerate(opinions)})
        values: list[Tensor] = []
        with torch.autocast("cpu" if logits.is_meta else logits.device.type, enabled=False):
            for index, (operation, inputs, detail) in enumerate(self._steps):
                if operation == "input":
                    values.append(given[detail[0]].to(self._float_type))
                elif operation == "constant":
                    values.append(getattr(self, f"constant{index}"))
                else:
                    values.append(_OPERATIONS[operation](*[values[i] for i in inputs], *detail))
        outputs = {name: values[index] for name, index in self._outputs.items()}
        return outputs if len(outputs) > 1 else outputs["probs"]
