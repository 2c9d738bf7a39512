"""Train a network from scratch: plain, with label smoothing or mixup, or as an ensemble."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from humanprior.core.blocks import spans
from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.vision.architectures import build
from humanprior.vision.features import checked_output
from humanprior.vision.images import Images
from humanprior.vision.network import Network, preprocessing_of
from humanprior.vision.optimised import training_layout
from humanprior.vision.pixels import normalise, resize_and_crop
from humanprior.vision.specs import Model, Preprocessing, Training


def _augment(images: Tensor, settings: Training, rng: np.random.Generator) -> Tensor:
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
    """Batches are shuffled, so mixup pairs each image with the one before it."""
    own = float(rng.beta(settings.mixup, settings.mixup)) if settings.mixup else 1.0
    logits = module(own * images + (1 - own) * images.roll(1, 0))
    first, second = (
        functional.cross_entropy(logits, target, label_smoothing=settings.label_smoothing)
        for target in (labels, labels.roll(1))
    )
    return own * first + (1 - own) * second


def _fit(
    module: nn.Module,
    pixels: Tensor,
    labels: Tensor,
    preprocessing: Preprocessing,
    settings: Training,
    rng: np.random.Generator,
) -> None:
    batches = max(1, len(labels) // settings.batch)
    optimiser = torch.optim.SGD(
        module.parameters(), settings.learning_rate, 0.9, weight_decay=settings.weight_decay
    )
    steps = batches * settings.epochs
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: (
            min(1, (step + 1) / (0.1 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        ),
    )
    layout = training_layout(module, normalise(pixels[:2], preprocessing))
    module.train()
    for _ in trange(settings.epochs, desc="Training", unit="epoch", mininterval=1):
        for rows in np.array_split(rng.permutation(len(labels)), batches):
            images = _augment(normalise(pixels[rows], preprocessing), settings, rng)
            images = images if layout == torch.channels_last else images.contiguous()
            loss = batch_loss(module, images, labels[rows], settings, rng)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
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
        outputs = checked_output(
            module.eval(), normalise(pixels[:2], preprocessing).contiguous()
        ).shape[1]
        if outputs <= labels.max():
            raise InputError(
                f"{spec.architecture} has {outputs} outputs for {labels.max() + 1} classes. "
                "Set options.num_classes in its entry in params.yaml."
            )
        _fit(module, pixels, targets, preprocessing, settings, np.random.default_rng(seed))
        members.append(module.cpu())
    return Network(spec, members, preprocessing)
