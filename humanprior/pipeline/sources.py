"""Every data set that `study.data.kind` can name."""

from typing import Annotated

from pydantic import Field

from humanprior.study.sources.chaosnli import ChaosNli
from humanprior.study.sources.ferplus import FerPlus
from humanprior.study.sources.imagenet16h import ImageNet16H
from humanprior.study.sources.own_scores import OwnScores
from humanprior.vision.datasets.cifar10 import Cifar10
from humanprior.vision.datasets.cifar10c import Cifar10C
from humanprior.vision.datasets.cifar100 import Cifar100
from humanprior.vision.datasets.digits import Digits
from humanprior.vision.datasets.imagenet import ImageNet
from humanprior.vision.datasets.own_images import OwnImages

_Images = Digits | Cifar10 | Cifar10C | Cifar100 | ImageNet | OwnImages
_Scores = OwnScores | ImageNet16H | FerPlus | ChaosNli
AnyDataset = Annotated[_Images | _Scores, Field(discriminator="kind")]
