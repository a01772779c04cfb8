"""VGG19, which is VGG16 with one more convolution in each of the last three blocks."""

from tmjoa.nets.backbones.vgg16 import Vgg16


class Vgg19(Vgg16):
    kind = "vgg19"
    convolutions = (2, 2, 4, 4, 4)


BACKBONE = Vgg19
