"""The registry of the data sets that `study.data.kind` can name.

A new data set is a module in `humanprior.datasets`, and a line of `AnyDataset`.
"""

from typing import Annotated

from pydantic import Field

from humanprior.datasets.chaosnli import ChaosNli
from humanprior.datasets.cifar10 import Cifar10
from humanprior.datasets.cifar10c import Cifar10C
from humanprior.datasets.cifar100 import Cifar100
from humanprior.datasets.digits import Digits
from humanprior.datasets.ferplus import FerPlus
from humanprior.datasets.imagenet import ImageNet, OnePerClass
from humanprior.datasets.imagenet16h import ImageNet16H
from humanprior.datasets.own_images import OwnImages
from humanprior.datasets.own_scores import OwnScores

AnyDataset = Annotated[
    Digits
    | Cifar10
    | Cifar10C
    | Cifar100
    | ImageNet
    | OnePerClass
    | OwnImages
    | OwnScores
    | ImageNet16H
    | FerPlus
    | ChaosNli,
    Field(discriminator="kind"),
]
