"""Drawn skeletons: the expected uptake in lateral views of the skull and in whole-body views.

A lesion's `excess` draws nothing from the generator, so it changes the image at the lesion only.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

HEAD_SHAPE, HEAD_PIXEL_MM = (256, 256), 1.65
BODY_SHAPE, BODY_PIXEL_MM = (1024, 256), 2.26
SCATTER = 0.03  # counts everywhere, also in the air
SHINE_THROUGH = 0.25  # of a joint's uptake that reaches the camera on the other side

# Points are complex millimetres, `across + 1j * down`.
Points = Sequence[complex] | NDArray[np.complex128]


@dataclass(frozen=True)
class Pose:
    """Puts a point at `origin_px + turn * point`, after stretching it across by `stretch`."""

    origin_px: complex
    turn: complex
    stretch: float

    def place(self, points: Points) -> NDArray[np.complex128]:
        mm = np.asarray(points, complex)
        return np.asarray(self.origin_px + self.turn * (mm.real * self.stretch + 1j * mm.imag))


class Layer:
    """Shapes painted over one another, in a pose's millimetres."""

    def __init__(self, shape: tuple[int, int], pose: Pose) -> None:
        self._image, self._pose = Image.new("F", shape[::-1]), pose
        self._draw = ImageDraw.Draw(self._image)

    def area(self, points: Points, uptake: float) -> None:
        self._draw.polygon(self._pixels(points), fill=float(uptake))

    def line(self, points: Points, width_mm: float, uptake: float) -> None:
        width = max(1, round(width_mm * abs(self._pose.turn)))
        self._draw.line(self._pixels(points), float(uptake), width, "curve" if width > 8 else None)

    def disc(self, centre: complex, radius_mm: float, uptake: float) -> None:
        radius = radius_mm * abs(self._pose.turn)
        self._draw.circle(self._pixels([centre]), radius, float(uptake))

    def blurred(self, sigma_px: float) -> NDArray[np.float32]:
        return np.asarray(ndimage.gaussian_filter(np.asarray(self._image), sigma_px, truncate=3))

    def _pixels(self, points: Points) -> list[float]:
        return list(self._pose.place(points).view(float).round().tolist())


def lateral_skulls(
    rng: np.random.Generator, excess: tuple[float, float]
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Return the right and the left lateral, (2, rows, columns), and each joint's (column, row).

    Uptake, and each joint's `excess`, is in units of the parietal bone's.
    """
    pitch, size = np.radians(rng.normal(0, 7)), rng.normal(1, 0.05)
    origin_px = complex(rng.normal(132, 7), rng.normal(125, 7))
    pose = Pose(origin_px, size / HEAD_PIXEL_MM * np.exp(1j * pitch), rng.normal(1, 0.03))

    def vary(typical: float) -> float:
        return typical * rng.lognormal(0, 0.15)

    # The condyle is near the origin and the face is on the right.
    angles = np.radians(np.linspace(-10, 235, 36))
    bulge = 1 + rng.normal(0, 0.02) * np.cos(3 * angles + rng.uniform(0, 7))
    vault = -11 - 48j + bulge * (90 * np.cos(angles) - 1j * rng.normal(76, 3) * np.sin(angles))
    jaw, lean = np.exp(1j * rng.uniform(-0.03, 0.08)), rng.normal(-12, 10)
    spine = np.array([-18 + 15j, -20 + 60j, -24 + lean / 2 + 120j, -40 + lean + 260j])

    soft, bone = Layer(HEAD_SHAPE, pose), Layer(HEAD_SHAPE, pose)
    tissue = vary(0.55)
    chin = jaw * np.array([90 + 55j, 84 + 90j, 60 + 99j, 22 + 98j])
    chest = lean + np.array([22 + 150j, 70 + 290j, -140 + 290j, -110 + 180j, -66 + 115j])
    soft.area([80 - 30j, 88 + 25j, *chin, *chest, -66 + 40j, -80], tissue)
    soft.area([80 - 25j, 106 + 18j, 86 + 28j], tissue / 3)
    soft.area(-11 - 48j + 1.05 * (vault + 11 + 48j), tissue)
    bone.area(vault, 1 - tissue)
    bone.line(vault, 8, vary(1.5))
    bone.area([76 - 32j, 82 + 38j, 35 + 36j, 22 - 18j], vary(1.3))  # the face
    bone.disc(60 - 14j, 13, vary(0.7))  # orbit
    bone.line([72 - 36j, 35 - 30j, 8 - 18j, -25 - 6j, -62 + 12j], 13, vary(1.7))  # skull base
    bone.disc(-24 + 2j, 13, vary(1.8))  # mastoid
    bone.line([3 - 5j, 30 - 1j, 56 + 6j], 7, vary(1.4))  # zygomatic arch
    bone.line(jaw * np.array([0, 10 + 30j, 14 + 58j, 45 + 76j, 76 + 84j]), 17, vary(1.1))
    bone.line([40 + 40j, 82 + 42j], 11, vary(2.0))
    bone.line(jaw * np.array([38 + 57j, 80 + 63j]), 10, vary(1.6))
    bone.line(spine, 30, vary(1.3))
    for along in np.arange(0.3, 3, 0.3):
        bone.disc(complex(np.interp(along, range(4), spine)), 9, vary(1.8))
    normal = SCATTER + soft.blurred(2.4) + bone.blurred(2.2)

    # Inflamed teeth and sinuses are often hotter than a diseased joint.
    for _ in range(rng.poisson(1.2)):
        tooth = complex(rng.uniform(35, 80), rng.uniform(38, 66))
        normal += _spot(HEAD_SHAPE, pose, tooth, 6, rng.uniform(0.8, 4))
    normal += _spot(HEAD_SHAPE, pose, 55 + 16j, 11, rng.exponential(0.6))

    joints = [complex(*rng.normal(0, 2.5, 2)) for _ in excess]
    healthy = vary(0.7)
    spots = [
        _spot(HEAD_SHAPE, pose, joint, vary(7), vary(healthy) + extra)
        for joint, extra in zip(joints, excess, strict=True)
    ]
    right, left = (normal + near + SHINE_THROUGH * far for near, far in (spots, spots[::-1]))
    centres = pose.place(joints).view(float).reshape(2, 2)
    centres[1, 0] = HEAD_SHAPE[1] - 1 - centres[1, 0]
    return np.stack([right, left[:, ::-1]]), centres


def whole_body(rng: np.random.Generator, excess: float) -> NDArray[np.float32]:
    """Return the anterior and the posterior view, (2, rows, columns), in units of a long bone.

    `excess` goes to a jaw joint and to three large joints.
    """
    # Drawn at half size, which the camera's blur hides.
    shape = (BODY_SHAPE[0] // 2, BODY_SHAPE[1] // 2)
    turn = rng.uniform(0.88, 1.07) / (2 * BODY_PIXEL_MM) * np.exp(1j * rng.normal(0, 0.006))
    pose = Pose(complex(rng.normal(64, 1.5), rng.uniform(15, 55)), turn, rng.normal(0.97, 0.04))

    def vary(typical: float) -> float:
        return typical * rng.lognormal(0, 0.15)

    # The vertex is at the origin. `front` and `back` hold what mostly one camera sees.
    soft, bone, front, back = (Layer(shape, pose) for _ in range(4))
    tissue = vary(0.6)
    soft.disc(85j, 85, tissue)
    soft.line([85j, 200j], 140, tissue)
    soft.line([200j, 300j], 115, tissue)
    bone.disc(85j, 78, vary(1.4))
    bone.disc(88j, 66, vary(0.5))
    front.line([115j, 185j], 52, vary(2.0))
    front.line([310j, 470j], 32, vary(2.6))  # sternum
    back.line([200j, 830j], 40, vary(1.0))
    for level in range(235, 780, 32):
        back.disc(level * 1j, 16, vary(2.6))
    joints = []
    for sign in (1, -1):

        def side(*points: complex, sign: int = sign) -> list[complex]:
            return [complex(sign * point.real, point.imag) for point in points]

        shoulder, elbow, wrist, hip, knee, ankle = side(
            180 + 315j,
            rng.normal(215, 6) + 600j,
            rng.normal(220, 8) + 840j,
            92 + 850j,
            rng.normal(85, 8) + 1250j,
            rng.normal(65, 10) + 1620j,
        )
        hand, toes = wrist + 140j, ankle + 110j + sign * rng.normal(25, 12)
        trunk = side(250j, 55 + 250j, 200 + 290j, 150 + 620j, 178 + 880j, 135 + 1250j, 900j)
        soft.area(trunk, tissue)
        for limb, width_mm in (
            ([shoulder, elbow, wrist, hand], 75),
            ([hip, knee, ankle, toes], 95),
        ):
            soft.line(limb, width_mm, tissue)
            bone.line(limb, width_mm / 3.5, vary(0.7))
        for rib in range(10):
            reach, level = 80 + 62 * np.sin(0.22 * rib), 300 + 29 * rib
            arc = np.array([15, 0.7 * reach + 4j, reach + 35j]) + 1j * level
            bone.line(side(*arc), 12, vary(1.1))
        front.line([*side(20 + 305j), shoulder - 20j], 15, vary(1.2))  # clavicle
        bone.line(side(30 + 770j, 95 + 720j, 135 + 750j, 95 + 830j, 50 + 890j, 870j), 30, vary(1.5))
        back.disc(side(42 + 770j)[0], 26, vary(2.2))  # sacroiliac joint
        back.disc(side(68 + 610j)[0], 32, vary(1.2))  # kidney
        for joint, radius_mm in (
            (shoulder, 32),
            (elbow, 22),
            (wrist, 22),
            (hip, 28),
            (knee, 38),
            (ankle, 28),
        ):
            bone.disc(joint, radius_mm, vary(1.4))
        joints += [shoulder, wrist, knee, ankle]

    both = SCATTER + soft.blurred(1.6) + bone.blurred(1.0)
    both += _spot(shape, pose, 835j, rng.uniform(14, 24), rng.lognormal(2.3, 0.9))  # bladder
    both += _spot(shape, pose, elbow + 20j, 7, rng.lognormal(3, 1) * (rng.random() < 0.3))
    both += _spot(shape, pose, complex(rng.choice([-58, 58]), 140), 9, excess)
    for index, joint in enumerate(rng.permutation(joints)):
        wear = rng.exponential(0.3) + excess * (index < 3)
        both += _spot(shape, pose, joint + complex(*rng.normal(0, 8, 2)), 15, wear)
    near, far = front.blurred(1.0), back.blurred(1.0)
    views = both + near + 0.45 * far, (both + 0.25 * near + far)[:, ::-1]
    # The camera counts nothing outside its sweep from above the head to below the feet.
    start, end = pose.place([-50j, 1790j]).imag
    swept = (np.arange(shape[0]) > start) & (np.arange(shape[0]) < end)
    counts: NDArray[np.float32] = np.stack(views) * swept[:, None]
    return counts.repeat(2, axis=2).repeat(2, axis=1)


def _spot(
    shape: tuple[int, int], pose: Pose, centre: complex, sigma_mm: float, peak: float
) -> NDArray[np.float32]:
    centre_px, sigma_px = pose.place([centre])[0], sigma_mm * abs(pose.turn)
    down, across = (
        np.exp(
            -0.5 * np.minimum(((np.arange(size) - middle) / sigma_px) ** 2, 60), dtype=np.float32
        )
        for size, middle in zip(shape, (centre_px.imag, centre_px.real), strict=True)
    )
    return np.outer(np.float32(peak) * down, across)
