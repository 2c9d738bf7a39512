"""The study's models, by what they are for."""

from humanprior.stages.common import param
from humanprior.vision.specs import Model


def models_with_role(role: str) -> list[str]:
    names = param("study.models", list[str])
    return [name for name in names if param(f"models.{name}", Model).role == role]
