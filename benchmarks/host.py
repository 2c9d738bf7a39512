"""Feed a device whose network takes no time, and print what that costs the host.

This is a script, so that an earlier release can run it too. It takes a folder of JPEGs and one to
work in. Tensors on torch's `meta` device have no values, so the device's own work costs nothing.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from humanprior.vision.containers import decode
from humanprior.vision.extract import shards
from humanprior.vision.extract.extraction import extracting
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import Opened
from humanprior.vision.models.network import Network
from humanprior.vision.specs import Extraction, Model, Preprocessing

_IMAGES, _BATCH = 2048, 256
# As wide as ViT-B/16's logits and features.
_OUTPUTS = [torch.randn(_BATCH, width) for width in (1000, 768)]


class _FreeDevice(Runner):
    def __init__(self, network: Network, settings: Extraction) -> None:
        super().__init__(network, settings)
        self.prefetches, self.device = True, torch.device("meta")

    def _network(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return _OUTPUTS[0][: len(images)], _OUTPUTS[1][: len(images)]


class _Jpegs(list[bytes]):
    def open(self, rows: slice) -> list[Opened]:
        return [Opened(partial(decode, x, ""), x, "") for x in self[rows]]


def main(jpegs: Path, work: Path) -> None:
    files = [file.read_bytes() for file in sorted(jpegs.iterdir())]
    images: Any = _Jpegs(files[row % len(files)] for row in np.arange(_IMAGES))
    spec = Model(architecture="builtin/small_cnn", weights="none")
    network = Network(spec, [torch.nn.Flatten()], Preprocessing(px=224, crop=0.875))
    runner = _FreeDevice(network, Extraction(device="cpu", batch=_BATCH))
    runner(images.open(slice(2)))
    job = shards.Job(work, work, Extraction(device="cpu"), "recipe", work / "jobs/side")
    with patch.object(shards, "Runner", return_value=runner), patch.object(Network, "load"):
        start, serial = time.perf_counter(), time.thread_time()
        with extracting(job, {"test": images}, work / "out.zarr"):
            taken = time.perf_counter() - start, time.thread_time() - serial
    print(json.dumps([_IMAGES / seconds for seconds in taken]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
