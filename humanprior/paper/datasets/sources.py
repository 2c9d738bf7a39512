"""The registry of the data sets that `study.data.kind` can name.

A new data set is a module in this package, and a line of `AnyDataset`.
"""

from typing import Annotated

from pydantic import Field

from humanprior.paper.datasets.chaosnli import ChaosNli
from humanprior.paper.datasets.cifar10 import Cifar10
from humanprior.paper.datasets.cifar10c import Cifar10C
from humanprior.paper.datasets.cifar100 import Cifar100
from humanprior.paper.datasets.cifar_n import ImagesWithVotes
from humanprior.paper.datasets.digits import Digits
from humanprior.paper.datasets.ferplus import FerPlus
from humanprior.paper.datasets.imagenet import ImageNet, OnePerClass
from humanprior.paper.datasets.imagenet16h import ImageNet16H
from humanprior.reader.own_scores import OwnScores

AnyDataset = Annotated[
    Digits
    | Cifar10
    | Cifar10C
    | Cifar100
    | ImageNet
    | OnePerClass
    | ImagesWithVotes
    | OwnScores
    | ImageNet16H
    | FerPlus
    | ChaosNli,
    Field(discriminator="kind"),
]
