"""Train a network from scratch: plain, with label smoothing or mixup, or as an ensemble."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.sgd import sgd
from tqdm import trange

from humanprior.core.blocks import spans
from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.vision.images import Images
from humanprior.vision.models.architectures import build
from humanprior.vision.models.features import checked_output
from humanprior.vision.models.network import Network, preprocessing_of
from humanprior.vision.models.pixels import normalise, resize_and_crop
from humanprior.vision.specs import Model, Preprocessing, Training

# A step with fewer multiply-adds in its forward pass gains little from a second thread.
_TINY_STEP = 50_000_000


def _work_per_image(module: nn.Module, example: Tensor) -> int:
    """Estimate one image's multiply-adds. Every parameter counts, for layers of other kinds."""
    counts = [sum(parameter.numel() for parameter in module.parameters())]

    def count(layer: nn.Linear | nn.Conv2d, _: object, output: Tensor) -> None:
        counts.append(output.numel() * math.prod(layer.weight.shape[1:]) // len(example))

    checked_output(module, example, count)
    return example[0].numel() + sum(counts)


@contextmanager
def _threads_for(step_work: int) -> Iterator[None]:
    """Train a tiny network on one thread.

    Threads wait for each other after every operation. Beside other jobs, each wait can last a whole
    time slice, which is far longer than a tiny network's operations. The choice is counted and not
    timed, since it changes the rounding of the weights.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1 if step_work < _TINY_STEP else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _training_layout(module: nn.Module, example: Tensor) -> torch.memory_format:
    """Choose channels last, unless the module cannot take it, as where it calls `view`."""
    # MPS runs it forwards, but its backward passes can fail or give wrong gradients.
    if example.is_mps:
        return torch.contiguous_format
    try:
        with torch.no_grad():
            module(example.contiguous(memory_format=torch.channels_last))
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last


def _augment(images: Tensor, settings: Training, rng: np.random.Generator) -> Tensor:
    """Flip and shift each image at random, as far as the settings ask."""
    if settings.flip:
        flipped = torch.as_tensor(rng.random(len(images)) < 0.5, device=images.device)
        images = torch.where(flipped[:, None, None, None], images.flip(3), images)
    if reach := settings.shift_px:
        padded, px = functional.pad(images, (reach,) * 4, mode="replicate"), images.shape[-1]
        corners = rng.integers(0, 2 * reach + 1, (len(images), 2))
        pairs = zip(padded, corners, strict=True)
        images = torch.stack([image[:, y : y + px, x : x + px] for image, (y, x) in pairs])
    return images


def batch_loss(
    module: nn.Module, images: Tensor, labels: Tensor, settings: Training, rng: np.random.Generator
) -> Tensor:
    """Compute the cross-entropy. Batches are shuffled, so mixup pairs neighbouring images."""
    if not settings.mixup:
        logits = module(images)
        return functional.cross_entropy(logits, labels, label_smoothing=settings.label_smoothing)
    own = float(rng.beta(settings.mixup, settings.mixup))
    logits = module(own * images + (1 - own) * images.roll(1, 0))
    first, second = (
        functional.cross_entropy(logits, target, label_smoothing=settings.label_smoothing)
        for target in (labels, labels.roll(1))
    )
    return own * first + (1 - own) * second


@torch.no_grad()
def _sgd_step(
    module: nn.Module, momenta: dict[Tensor, Tensor | None], rate: float, weight_decay: float
) -> None:
    """Take a step of SGD with momentum, and update `momenta`.

    `torch.optim.SGD` imports torch's compiler, which takes longer than a tiny network's training.
    """
    gradients: dict[Tensor, Tensor] = {x: x.grad for x in module.parameters() if x.grad is not None}
    updated = [momenta.get(x) for x in gradients]
    sgd(
        list(gradients),
        list(gradients.values()),
        updated,
        has_sparse_grad=any(x.is_sparse for x in gradients.values()),
        weight_decay=weight_decay,
        momentum=0.9,
        lr=rate,
        dampening=0,
        nesterov=False,
        maximize=False,
    )
    momenta.update(zip(gradients, updated, strict=True))


def _rates(highest: float, steps: int) -> Iterator[float]:
    """Yield each step's learning rate, with a warm-up and a cosine decay."""
    for step in range(steps):
        warm_up = min(1, (step + 1) / (0.1 * steps))
        yield highest * (warm_up * (1 + math.cos(math.pi * step / steps)) / 2)


def _fit(
    module: nn.Module,
    pixels: Tensor,
    labels: Tensor,
    preprocessing: Preprocessing,
    settings: Training,
    rng: np.random.Generator,
) -> None:
    """Train one module in place, and leave it in evaluation mode."""
    batches = max(1, len(labels) // settings.batch)
    rates = _rates(settings.learning_rate, batches * settings.epochs)
    momenta: dict[Tensor, Tensor | None] = {}
    layout = _training_layout(module, normalise(pixels[:2], preprocessing))
    module.train()
    for _ in trange(settings.epochs, desc="Training", unit="epoch", mininterval=1, disable=None):
        for rows in np.array_split(rng.permutation(len(labels)), batches):
            images = _augment(normalise(pixels[rows], preprocessing), settings, rng)
            images = images if layout == torch.channels_last else images.contiguous()
            loss = batch_loss(module, images, labels[rows], settings, rng)
            module.zero_grad()
            loss.backward()
            _sgd_step(module, momenta, next(rates), settings.weight_decay)
        if not loss.isfinite():
            raise InputError(
                f"Training diverged. Lower learning_rate from {settings.learning_rate}."
            )
    module.eval()


def train(
    spec: Model,
    settings: Training,
    images: Images,
    labels: Array,
    device: torch.device,
    inputs: Path,
) -> Network:
    """Train each member of the network with its own seed, on images that are held in memory."""
    preprocessing = preprocessing_of(spec, build(spec, inputs).input)
    decoded = [
        resize_and_crop(decode(), preprocessing)
        for rows in spans(len(images), 4096)
        for decode in images.open(rows)
    ]
    pixels, targets = (torch.as_tensor(x, device=device) for x in (np.stack(decoded), labels))
    members = []
    for seed in range(settings.seed, settings.seed + settings.members):
        torch.manual_seed(seed)
        module = build(spec, inputs).module.to(device)
        example = normalise(pixels[:2], preprocessing).contiguous()
        outputs = checked_output(module.eval(), example).shape[1]
        if outputs <= labels.max():
            raise InputError(
                f"{spec.architecture} has {outputs} outputs for {labels.max() + 1} classes. "
                "Set options.num_classes in its entry in params.yaml."
            )
        with _threads_for(_work_per_image(module, example) * min(settings.batch, len(labels))):
            _fit(module, pixels, targets, preprocessing, settings, np.random.default_rng(seed))
        members.append(module.cpu())
    return Network(spec, members, preprocessing)
