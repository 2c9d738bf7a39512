"""The settings of a model, of its training and of extraction. No torch here."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from humanprior.io.settings import Count, Positive, Settings, Sha256, Share, validate

# These name a whole saved model, with its weights.
SAVED = ("transformers", "onnx", "torch_export")
LIBRARIES = ("builtin", "timm", "torchvision", "open_clip", "pytorchcv", "file", *SAVED)
TORCHSCRIPT = (
    "TorchScript is never loaded, because its loader unpickles the file and runs its code. Save "
    "the model with torch.export.save or torch.onnx.export, or save its state_dict()."
)

# In a model's folder: its description, and there the key of the files that building it reads.
DESCRIPTION, BUILT_FROM = "model.json", "built_from"
# The parts of a bundle's `model` folder.
NETWORK, INPUTS, SCORING, PROBE = "network", "inputs", "scoring.json", "probe.safetensors"

Split = Literal["test", "train"]
Colour = tuple[float, float, float]

Role = Literal["backbone", "encoder", "rival"]


class Training(Settings):
    epochs: Count = 30
    batch: Annotated[int, Field(ge=2)] = 64
    learning_rate: Positive = 0.1
    weight_decay: Share = 5e-4
    label_smoothing: Share = 0.0
    mixup: Annotated[float, Field(ge=0)] = 0.0
    members: Count = 1
    shift_px: Annotated[int, Field(ge=0)] = 0
    flip: bool = False
    seed: Annotated[int, Field(ge=0)] = 0


class Preprocessing(Settings):
    """Resize the short side to `px / crop`, cut out the centre `px`, and normalise.

    `squash` resizes both sides to that length, and `border` the long side. A gap is filled.
    """

    # No model gets this default: its library or its entry must state the size.
    px: Count = Field(default=32, json_schema_extra=lambda schema: schema.update(default=None))
    crop: Annotated[float, Field(gt=0, le=2)] = 1.0
    crop_mode: Literal["center", "squash", "border"] = "center"
    interpolation: Literal["bilinear", "bicubic", "nearest"] = "bicubic"
    mean: Colour = (0.485, 0.456, 0.406)
    std: tuple[Positive, Positive, Positive] = (0.229, 0.224, 0.225)


class Model(Settings):
    architecture: str
    options: dict[str, Any] = Field(default_factory=dict)
    weights: str | None = None
    sha256: Sha256 | None = None
    train: Training | None = None
    input: Preprocessing = Preprocessing()
    role: Role = "backbone"
    probe: bool = False
    splits: Annotated[list[Split], Field(min_length=1)] | None = None
    train_images: Count | None = None

    @property
    def library(self) -> str:
        return self.architecture.partition("/")[0]

    @property
    def extracted_splits(self) -> list[Split]:
        if self.probe:
            return ["test", "train"]
        return self.splits or (["test", "train"] if self.role == "encoder" else ["test"])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.library == "torchscript":
            raise ValueError(TORCHSCRIPT)
        if self.library in SAVED and (self.weights or self.train):
            raise ValueError(f"{self.architecture} has its own weights. Drop weights and train.")
        if self.library not in LIBRARIES or not self.architecture.partition("/")[2]:
            raise ValueError(
                f"architecture is {self.architecture!r}. Write library/name, such as "
                f"timm/resnet18.a1_in1k, with one of: {', '.join(LIBRARIES)}."
            )
        if self.weights and self.train:
            raise ValueError("give either weights or train, not both.")
        if self.library in ("builtin", "torchvision") and not (self.weights or self.train):
            raise ValueError("this architecture has no weights of its own. Give weights or train.")
        if self.role != "encoder" and "test" not in self.extracted_splits:
            raise ValueError("splits must hold 'test' for a model that is scored.")
        return self


def read_spec(folder: Path) -> Model:
    return Model(**json.loads((folder / DESCRIPTION).read_text())["model"])


class Scoring(Settings):
    """These settings record what the study did around the network, so `predict` does it too."""

    as_stored: bool
    head_columns: list[int] | None
    precision: str
    # Whether calibrators that take features were fitted on this model's.
    own_features: bool
    # The value that is white in images of more than 8 bits, if the study stated one.
    white: float | None


def read_scoring(file: Path, on_cuda: bool) -> Scoring:
    """Read a bundle's scoring settings, and migrate those of older releases."""
    described = json.loads(file.read_bytes())
    if isinstance(described, dict):
        # The first bundles have neither key. Their studies lowered the precision only on CUDA.
        holds_anywhere = described.pop("on_any_device", "white" in described)
        if not (holds_anywhere or on_cuda):
            described["precision"] = "float32"
        # The key was left out where the study stated no white.
        described.setdefault("white", None)
    return validate(Scoring, described, str(file))


class Extraction(Settings):
    """Settings that can change the stored numbers."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Literal["float32", "float16", "bfloat16", "auto"] = "auto"
    batch: Count | None = None
    shard_rows: Count = 512
