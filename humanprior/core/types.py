"""The whole package shares these type names."""

from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# scipy.sparse.csr_array. SciPy is imported late, to keep `apply` quick to start.
Sparse: TypeAlias = Any
Target: TypeAlias = Literal["votes", "labels"]


class Rows(Protocol):
    """Rows are read by slices, and may come from a NumPy array, a Zarr array or a file."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, rows: slice, /) -> Any: ...
