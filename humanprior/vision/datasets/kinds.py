"""Every data set that `study.data.kind` can name."""

from typing import Annotated

from pydantic import Field

from humanprior.vision.datasets.cifar10 import Cifar10
from humanprior.vision.datasets.digits import Digits

AnyDataset = Annotated[Digits | Cifar10, Field(discriminator="kind")]
