"""The built-in architectures, all for images of 32 px.

They are the CIFAR ResNets, ImageNet networks with fewer strides, and a tiny CNN for the digits.
"""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (16, 32, 64)


class BasicBlock(nn.Module):
    def __init__(self, width_in: int, width: int) -> None:
        super().__init__()
        self.padding = (width - width_in) // 2
        self.conv1 = nn.Conv2d(width_in, width, 3, 2 if self.padding else 1, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        if self.padding:
            # The shortcut has no weights: every second pixel, between zero channels.
            x = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.padding, self.padding))
        return residual.add_(x).relu_()


def _stage(width_in: int, width: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(*(BasicBlock(width if i else width_in, width) for i in range(blocks)))


class CifarResNet(nn.Module):
    """This is the CIFAR network of He et al. 2016, section 4.2."""

    def __init__(self, depth: int = 20, num_classes: int = 10) -> None:
        super().__init__()
        blocks, rest = divmod(depth - 2, 6)
        if rest or blocks < 1:
            raise ValueError(f"depth must be 6n + 2, such as 20, 32 or 56, not {depth}")
        first, second, third = WIDTHS
        self.conv1 = nn.Conv2d(3, first, 3, 1, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(first)
        self.layer1 = _stage(first, first, blocks)
        self.layer2 = _stage(first, second, blocks)
        self.layer3 = _stage(second, third, blocks)
        self.linear = nn.Linear(third, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu_())))
        logits: Tensor = self.linear(x.mean(dim=(2, 3)))
        return logits


def cifar_timm_resnet(name: str = "resnet18", num_classes: int = 10) -> nn.Module:
    import timm

    model = timm.create_model(name, num_classes=num_classes)
    model.conv1 = nn.Conv2d(3, 64, 3, 1, 1, bias=False)
    # The pool has no weights, so a checkpoint would load with it left in, and score badly.
    model.maxpool = nn.Identity()
    return model


def cifar_densenet121(num_classes: int = 10) -> nn.Module:
    from timm.models.densenet import DenseNet

    model = DenseNet(growth_rate=12, block_config=(6, 12, 24, 16), num_classes=num_classes)
    model.features.conv0 = nn.Conv2d(3, 24, 3, 1, 1, bias=False)
    model.features.norm0 = nn.Identity()
    model.features.pool0 = nn.Identity()
    return model


def cifar_mobilenet_v2(num_classes: int = 10) -> nn.Module:
    from torchvision.models import mobilenet_v2

    model: Any = mobilenet_v2(num_classes=num_classes)
    model.features[0][0].stride = (1, 1)
    model.features[2].conv[1][0].stride = (1, 1)
    return model


def small_cnn(num_classes: int = 10, width: int = 16) -> nn.Module:
    """Build a network of two convolutions, which trains in seconds on a CPU."""

    def halve(channels_in: int, channels: int) -> list[nn.Module]:
        convolution = nn.Conv2d(channels_in, channels, 3, 2, 1, bias=False)
        return [convolution, nn.BatchNorm2d(channels), nn.ReLU()]

    return nn.Sequential(
        nn.AvgPool2d(2),
        *halve(3, width),
        *halve(width, 2 * width),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Linear(32 * width, 64),
        nn.ReLU(),
        nn.Linear(64, num_classes),
    )
