"""ImageNet architectures with the stems that their published CIFAR weights were trained with."""

from typing import Any

from torch import nn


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
