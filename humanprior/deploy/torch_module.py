"""A calibrator as a torch module."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from humanprior.deploy.trace import UFUNCS, Step


def _sparse_matmul(x: Tensor, rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    return torch.zeros_like(x).index_add(1, columns, x.index_select(1, rows) * values)


_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in (*UFUNCS, "where")},
    "equal": torch.eq,
    "sum": lambda x: x.sum(1, keepdim=True),
    "max": lambda x: x.amax(1, keepdim=True),
    "min": lambda x: x.amin(1, keepdim=True),
    "argmax": lambda x: x.argmax(1, keepdim=True),
    "take": lambda table, indices: table[indices],
    "concatenate": lambda *parts: torch.cat(parts, 1),
    "sparse_matmul": _sparse_matmul,
    "column": lambda x, index: x[:, index],
    "columns": lambda x, start, stop: x[:, start:stop],
    "cast": lambda x, name: x.to(getattr(torch, name)),
}


class CalibratorModule(nn.Module):
    """From logits to float32 probabilities. It computes in float32, whatever the model does."""

    def __init__(self, steps: list[Step], n_classes: int) -> None:
        super().__init__()
        self.n_classes = n_classes
        for index, step in enumerate(steps):
            if step.constant is not None:
                self.register_buffer(f"constant{index}", torch.from_numpy(step.constant))
        self._steps = tuple((step.operation, step.inputs, step.detail) for step in steps)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # .half() and the like move the constants, and leave their precision alone.
        return super()._apply(
            lambda x: moved if (moved := fn(x)).dtype == x.dtype else x.to(moved.device), recurse
        )

    def forward(
        self, logits: Tensor, features: Tensor | None = None, opinions: Sequence[Tensor] = ()
    ) -> Tensor:
        names = [detail[0] for operation, _, detail in self._steps if operation == "input"]
        n_opinions = sum(name.startswith("opinion") for name in names)
        if logits.ndim != 2 or logits.shape[1] != self.n_classes:
            raise ValueError(
                f"Expected logits of shape (rows, {self.n_classes}), not {tuple(logits.shape)}."
            )
        if "features" in names and features is None:
            raise ValueError("This calibrator needs features: call module(logits, features).")
        if len(opinions) != n_opinions or any(x.shape != logits.shape for x in opinions):
            raise ValueError(
                f"Expected opinions to be a list of {n_opinions} tensors shaped as the logits."
            )
        given: dict[str, Any] = {"logits": logits, "features": features}
        given.update({f"opinion{i + 1}": x for i, x in enumerate(opinions)})
        values: list[Tensor] = []
        with torch.autocast("cpu" if logits.is_meta else logits.device.type, enabled=False):
            for index, (operation, inputs, detail) in enumerate(self._steps):
                if operation == "input":
                    values.append(given[detail[0]].float())
                elif operation == "constant":
                    values.append(getattr(self, f"constant{index}"))
                else:
                    values.append(_OPERATIONS[operation](*[values[i] for i in inputs], *detail))
        return values[-1]
