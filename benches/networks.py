"""Whole networks to time, with random weights. Each follows a published architecture."""

from itertools import pairwise

import torch
from blocks import Model
from torch import Tensor, nn


class Sum(nn.Module):
    """Of two paths. Without the second, it is a residual connection."""

    def __init__(self, first: nn.Module, second: nn.Module | None = None) -> None:
        super().__init__()
        self.first, self.second = first, second or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.first(x) + self.second(x)
        return total


class Permute(nn.Module):
    def __init__(self, *order: int) -> None:
        super().__init__()
        self.order = order

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.order)


def conv(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Module:
    """With its batch normalisation, and weights that keep the signal's size."""
    padding = size // 2 * dilation
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, groups, bias=False)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def classifier(channels: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def resnet(depths: list[int], expansion: int = 1, groups: int = 1) -> nn.Module:
    """Its blocks are bottlenecks if they expand. With groups it is ResNeXt."""
    layers, inputs = [conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        outputs, inner = (64 << stage) * expansion, (64 if groups == 1 else 128) << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            if expansion == 1:
                path = [conv(inputs, inner, 3, stride), nn.ReLU(), conv(inner, outputs, 3)]
            else:
                path = [conv(inputs, inner, 1), nn.ReLU(), conv(inner, inner, 3, stride, groups)]
                path += [nn.ReLU(), conv(inner, outputs, 1)]
            shortcut = conv(inputs, outputs, 1, stride) if inputs != outputs else None
            layers += [Sum(nn.Sequential(*path), shortcut), nn.ReLU()]
            inputs = outputs
    return nn.Sequential(*layers, classifier(inputs))


def mobilenet(activation: type[nn.Module], size: int) -> nn.Module:
    """MobileNetV2's inverted bottlenecks, whose depthwise windows have this size."""
    layers = [conv(3, 32, 3, 2), activation(), conv(32, 32, 3, 1, 32), activation()]
    layers.append(conv(32, inputs := 16, 1))
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, depth, stride in stages:
        for block in range(depth):
            wide = 6 * inputs
            spatial = conv(wide, wide, size, 1 if block else stride, wide)
            path = nn.Sequential(
                conv(inputs, wide, 1), activation(), spatial, activation(), conv(wide, outputs, 1)
            )
            layers.append(Sum(path) if block else path)
            inputs = outputs
    return nn.Sequential(*layers, conv(inputs, 1280, 1), activation(), classifier(1280))


def mlp(channels: int) -> nn.Module:
    wide = 4 * channels
    return nn.Sequential(
        nn.LayerNorm(channels), nn.Linear(channels, wide), nn.GELU(), nn.Linear(wide, channels)
    )


def convnext() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, width in pairwise([3, 96, 192, 384]):
        stride = 4 if inputs == 3 else 2
        layers.append(nn.Conv2d(inputs, width, stride, stride))
        for _ in range(2):
            spatial = nn.Conv2d(width, width, 7, padding=3, groups=width)
            layers.append(
                Sum(nn.Sequential(spatial, Permute(0, 2, 3, 1), mlp(width), Permute(0, 3, 1, 2)))
            )
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, inputs: int, width: int, levels: int) -> None:
        super().__init__()

        def twice(channels: int) -> nn.Module:
            return nn.Sequential(
                conv(channels, width, 3), nn.ReLU(), conv(width, width, 3), nn.ReLU()
            )

        self.down, self.below = twice(inputs), None
        if levels > 1:
            deeper = UNet(width, 2 * width, levels - 1)
            grow = nn.ConvTranspose2d(2 * width, width, 2, 2)
            self.below, self.up = nn.Sequential(nn.MaxPool2d(2), deeper, grow), twice(2 * width)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(x)
        if self.below is not None:
            y = self.up(torch.cat([y, self.below(y)], 1))
        return y


def dilated() -> nn.Module:
    layers = [conv(3, 48, 3, 2), nn.ReLU(), conv(48, 120, 3, 2), nn.ReLU()]
    for dilation in 1, 2, 4, 8, 16:
        layers.append(Sum(nn.Sequential(conv(120, 120, 3, dilation=dilation), nn.LeakyReLU())))
    return nn.Sequential(*layers, nn.Conv2d(120, 21, 1))


def generator(width: int, blocks: list[nn.Module]) -> nn.Module:
    """The frame of CycleGAN's and LaMa's generators. The blocks have 8 times the width."""
    steps = list(pairwise(width << level for level in range(4)))
    layers = [nn.ReflectionPad2d(3), nn.Conv2d(3, width, 7), nn.BatchNorm2d(width), nn.ReLU()]
    for narrow, wide in steps:
        layers += [conv(narrow, wide, 3, 2), nn.ReLU()]
    layers += blocks
    for narrow, wide in reversed(steps):
        layers += [nn.ConvTranspose2d(wide, narrow, 3, 2, 1, 1), nn.BatchNorm2d(narrow), nn.ReLU()]
    return nn.Sequential(*layers, nn.ReflectionPad2d(3), nn.Conv2d(width, 3, 7), nn.Sigmoid())


def reflecting(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect", bias=False)


def cyclegan() -> nn.Module:
    def half() -> list[nn.Module]:
        return [reflecting(256, 256), nn.InstanceNorm2d(256)]

    return generator(32, [Sum(nn.Sequential(*half(), nn.ReLU(), *half())) for _ in range(3)])


def hifigan() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv1d(80, 256, 7, padding=3)]
    for width, stride in (128, 8), (64, 8), (32, 4):
        grow = nn.ConvTranspose1d(2 * width, width, 2 * stride, stride, stride // 2)
        layers += [nn.LeakyReLU(0.1), grow]
        for size, dilation in (3, 1), (5, 2), (7, 3), (7, 12):
            layer = nn.Conv1d(width, width, size, 1, size // 2 * dilation, dilation)
            layers.append(Sum(nn.Sequential(nn.LeakyReLU(0.1), layer)))
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(32, 1, 7, padding=3), nn.Tanh())


IMAGE = (1, 3, 224, 224)
CONVOLUTIONAL = [
    Model("ResNet-18", lambda: resnet([2, 2, 2, 2]), IMAGE),
    Model("ResNet-26", lambda: resnet([2, 2, 2, 2], 4), IMAGE),
    Model("ResNeXt-26", lambda: resnet([2, 2, 2, 2], 4, 32), IMAGE),
    Model("MobileNetV2", lambda: mobilenet(nn.ReLU6, 3), IMAGE),
    Model("MobileNet, 5x5 and SiLU", lambda: mobilenet(nn.SiLU, 5), (1, 3, 260, 260)),
    Model("ConvNeXt", convnext, IMAGE),
    Model("U-Net", lambda: UNet(3, 16, 4), (1, 3, 200, 296)),
    Model("dilated", dilated, (2, 3, 161, 161)),
    Model("CycleGAN", cyclegan, (1, 3, 192, 192)),
    Model("HiFi-GAN", hifigan, (1, 80, 100)),
]
