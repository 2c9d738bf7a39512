"""CLIP through open_clip, as an image encoder that can also embed class names."""

import logging
from collections.abc import Sequence
from typing import Any

import open_clip
import torch
from timm.data.imagenet_info import ImageNetInfo
from torch import Tensor, nn
from torch.nn import functional

from humanprior.core.blocks import spans
from humanprior.core.types import Array

PROMPTS = ("a photo of a {}.", "a small picture of a {}.", "an image that shows a {}.")


def in_words(names: Sequence[str]) -> list[str]:
    """Give ImageNet's WordNet ids open_clip's names, which tell a crane bird from the machine."""
    ids = ImageNetInfo("imagenet-1k").label_names()
    known = dict(zip(ids, open_clip.IMAGENET_CLASSNAMES, strict=True))
    return [known.get(name, name) for name in names]


class ClipEncoder(nn.Module):
    # Its output is an embedding, even where the last layer is linear.
    headless = True

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        super().__init__()
        self.name = name
        # Weights are loaded strictly afterwards, so open_clip's warning that it has none is wrong.
        logging.disable(logging.WARNING)
        try:
            self.clip = open_clip.create_model(
                name, load_weights=False, pretrained_text=False, **options
            )
        finally:
            logging.disable(logging.NOTSET)

    def forward(self, images: Tensor) -> Tensor:
        return self.clip.encode_image(images, normalize=True)

    @torch.inference_mode()
    def embed_classes(self, names: Sequence[str]) -> Array:
        """Embed each name as a unit vector, along the mean of its prompts' embeddings."""
        names = in_words(names)
        tokenise, parts = open_clip.get_tokenizer(self.name), []
        for rows in spans(len(names), 32):
            texts = [
                prompt.format(name.replace("_", " ")) for name in names[rows] for prompt in PROMPTS
            ]
            embedded = self.clip.encode_text(tokenise(texts), normalize=True)
            parts.append(embedded.unflatten(0, (-1, len(PROMPTS))).mean(dim=1))
        return functional.normalize(torch.cat(parts)).numpy()
