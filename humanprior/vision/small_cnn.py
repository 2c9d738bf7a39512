"""A network that trains in seconds on a CPU."""

from torch import nn


def small_cnn(num_classes: int = 10, width: int = 16) -> nn.Module:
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
