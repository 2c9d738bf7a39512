"""What a runner must know of its device: precisions, memory, and copies that do not wait."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from humanprior.core.types import Array

# As torch names them, on x86-64 and on Arm.
_CPU_INSTRUCTIONS = {
    "bfloat16": ("amx_bf16", "avx512_bf16", "bf16"),
    "float16": ("amx_fp16", "avx512_fp16", "fp16_arith"),
}
# On a CPU, a batch is fastest while its activations stay in the cache.
_CPU_BATCH_PIXELS, _CPU_BATCH = 4 * 224 * 224, 64
# A larger batch gains nothing on a device. The memory is a generous guess, since halving mends it.
_DEVICE_BATCH_PIXELS, _DEVICE_BATCH, _BYTES_A_PIXEL = 256 * 224 * 224, 1024, 1024
# Only CUDA's own allocator raises an error with a class. These are MPS's, cuBLAS's and cuDNN's.
_OUT_OF_MEMORY = (
    "out of memory",
    "invalid buffer size",
    "failed to allocate",
    "alloc_failed",
    "allocation_failed",
    "cublascreate",
)
# torch's switches belong to the whole process, so threads take turns on a device.
_TURN = threading.RLock()


def is_native(device: torch.device, precision: str) -> bool:
    """Whether the device has instructions for this precision, and need not emulate them."""
    if device.type == "cuda":
        return precision == "float16" or torch.cuda.is_bf16_supported(including_emulation=False)
    # An older torch cannot tell, and so counts as lacking them.
    has: Any = getattr(torch.cpu, "get_capabilities", dict)() if device.type == "cpu" else {}
    return any(has.get(name) for name in _CPU_INSTRUCTIONS[precision])


def batch_size(device: torch.device, px: int) -> int:
    """Choose the batch for images of this size. On a device, it must fit in the free memory."""
    if device.type == "cpu":
        return min(_CPU_BATCH, max(1, _CPU_BATCH_PIXELS // px**2))
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
    else:
        free = torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    images = min(_DEVICE_BATCH, min(_DEVICE_BATCH_PIXELS, free // _BYTES_A_PIXEL) // px**2)
    # A power of two, so that a little more or less memory gives the same batch and the same bytes.
    return 1 << (max(1, images).bit_length() - 1)


def is_out_of_memory(error: RuntimeError) -> bool:
    text = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError) or any(x in text for x in _OUT_OF_MEMORY)


@contextmanager
def true_float32() -> Iterator[None]:
    """By default, CUDA convolves float32 in TF32, which keeps only about three digits.

    Since torch 2.9 there are old and new switches. Reading an old one, as `cudnn.flags` does,
    raises unless they all agree, so all are set.
    """
    cudnn: Any = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    new = [cudnn.conv, cudnn.rnn, matmul] if hasattr(torch.backends, "fp32_precision") else []
    with _TURN:
        before = [backend.fp32_precision for backend in new]
        old = [x == "tf32" for x in before[::2]] if new else [cudnn.allow_tf32, matmul.allow_tf32]

        def switch(allowed: Sequence[bool], precisions: Sequence[str]) -> None:
            cudnn.allow_tf32, matmul.allow_tf32 = allowed
            for backend, precision in zip(new, precisions, strict=True):
                backend.fp32_precision = precision

        try:
            switch([False, False], ["ieee"] * len(new))
            yield
        finally:
            switch(old, before)


@cache
def _copies(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def ready_to_send(pixels: Array, device: torch.device) -> Tensor:
    """CUDA can only copy in the background from pinned memory."""
    tensor = torch.from_numpy(pixels)
    return tensor.pin_memory() if device.type == "cuda" else tensor


def send(parts: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Copy to the device. CUDA does so beside its work on the batch before."""
    if device.type != "cuda":
        # MPS does not keep the source of a late copy alive, and could read freed memory.
        return [part.to(device) for part in parts]
    copies, work = _copies(device), torch.cuda.current_stream(device)
    with torch.cuda.stream(copies):
        sent = [part.to(device, non_blocking=True) for part in parts]
    work.wait_stream(copies)
    for part in sent:
        part.record_stream(work)
    return sent


def fetch_later(results: Sequence[Tensor]) -> Callable[[], list[Array]]:
    """Start to copy results back. The call that is returned waits for them, and no later work."""
    if not results[0].is_cuda:
        return lambda: [values.cpu().numpy() for values in results]
    copied, done = [values.to("cpu", non_blocking=True) for values in results], torch.cuda.Event()
    done.record(torch.cuda.current_stream(results[0].device))

    def wait() -> list[Array]:
        done.synchronize()
        return [values.numpy() for values in copied]

    return wait
