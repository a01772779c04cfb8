"""A healthy patient's jaw joint and the skull base around it.

Shapes are laid out in the joint's frame, in mm from the centre of the condylar head: `out` towards
the ear on the same side, `back` and `up`. One description therefore serves both sides.
"""

import math
from dataclasses import dataclass

import numpy as np

from tmjoa.phantom.shapes import (
    Field,
    Points,
    dot,
    ellipsoid,
    inside,
    join,
    length,
    meet,
    ramp,
    rod,
    shift,
)


@dataclass(frozen=True)
class Anatomy:
    """What differs between healthy people. Both joints of a patient share it."""

    midline_mm: float  # from the condyle to the middle of the head
    condyle_radii_mm: tuple[float, float, float]  # pole to pole, front to back, upwards
    axis_turn_rad: float  # seen from above; the medial pole lies further back
    axis_tilt_rad: float  # seen from the front
    bow_mm: float  # how far the poles trail behind the middle of the head
    neck_lean: float  # mm forwards per mm down
    neck_mm: float  # the depth over which the head narrows to the neck
    joint_space_mm: float
    seat_mm: float  # how far the condyle sits in front of the middle of its fossa
    roof_mm: float
    eminence_mm: float  # its crest, below the top of the condyle
    canal_mm: tuple[float, float, float]  # the ear canal: back, up, radius
    skin_mm: float
    air_cell_mm: float  # how deep in the mastoid its air cells begin
    cortex_mm: float
    cortex_hu: float
    marrow_hu: float
    ripples: tuple[tuple[float, ...], ...]  # three waves: rad/mm along each axis, then a phase
    ripple_mm: float = 0.12  # the height of each wave on the condyle


def draw_anatomy(rng: np.random.Generator) -> Anatomy:
    """Draw a patient from roughly the adult range."""
    size = rng.uniform(0.9, 1.1)
    return Anatomy(
        midline_mm=51 * size**0.5 + rng.uniform(-3, 3),
        condyle_radii_mm=(
            size * rng.uniform(9, 10.8),
            size * rng.uniform(4, 5),
            size * rng.uniform(3.9, 4.9),
        ),
        axis_turn_rad=math.radians(rng.uniform(10, 32)),
        axis_tilt_rad=math.radians(rng.uniform(-8, 8)),
        bow_mm=rng.uniform(-1.2, 0.6),
        neck_lean=rng.uniform(0.25, 0.48),
        neck_mm=size * rng.uniform(8, 11),
        joint_space_mm=rng.uniform(1.8, 3),
        seat_mm=rng.uniform(-0.6, 0.6),
        roof_mm=rng.uniform(1.2, 2.6),
        eminence_mm=rng.uniform(3, 6),
        canal_mm=(size * rng.uniform(12, 14), rng.uniform(-1.5, 2), rng.uniform(2.6, 3.5)),
        skin_mm=rng.uniform(18, 25),
        air_cell_mm=rng.uniform(1.2, 3.2),
        cortex_mm=rng.uniform(0.75, 1.1),
        cortex_hu=rng.uniform(1250, 1600),
        marrow_hu=rng.uniform(230, 400),
        ripples=tuple(
            (*rng.normal(0, 0.3, 3).tolist(), rng.uniform(0, math.tau)) for _ in range(3)
        ),
    )


def along_condyle(anatomy: Anatomy, points: Points) -> Points:
    """Turn the joint's frame so that its first axis runs from the medial to the lateral pole."""
    out, back, up = points
    cos, sin = math.cos(anatomy.axis_turn_rad), math.sin(anatomy.axis_turn_rad)
    along = out * cos - back * sin
    return along, out * sin + back * cos, up - along * math.tan(anatomy.axis_tilt_rad)


def condyle(anatomy: Anatomy, points: Points) -> Field:
    """The head and the neck, which runs on as the back edge of the ramus.

    `points` are in the frame of `along_condyle`.
    """
    along, across, up = points
    wide, deep, tall = anatomy.condyle_radii_mm
    down = ramp(-up)
    head = np.exp(-((down / anatomy.neck_mm) ** 2))
    lean = anatomy.neck_lean * down * down / (down + 3)
    across = across + lean - anatomy.bow_mm * head * (along / wide).clip(-1.5, 1.5) ** 2
    along = along - lean * math.tan(anatomy.axis_turn_rad)
    radii = (3.3 + (wide - 3.3) * head, 4.4 + (deep - 4.4) * head, tall)
    first, second, third = _ripples(anatomy, points, 1)
    return ellipsoid((along, across, ramp(up)), radii) + anatomy.ripple_mm * (
        first + second + third
    )


def _ripples(anatomy: Anatomy, points: Points, stretch: float) -> list[Field]:
    """Gentle waves of height 1, which keep bones from being geometric solids."""
    return [np.sin(dot(points, wave) / stretch + wave[3]) for wave in anatomy.ripples]


def mandible(anatomy: Anatomy, points: Points) -> Field:
    """The condyle and the ramus, with its notch and coronoid process."""
    out, back, up = points
    forward = -back + anatomy.neck_lean * up.clip(-25, 0)
    notch = -15 + 0.055 * (back + 21).clip(-16, 14) ** 2
    plate = np.abs(out + 0.24 * ramp(forward)) - (1.5 - 0.07 * up.clip(-35, -8))
    ramus = meet(plate, 0.7 * (up - notch), -forward, -back - 42, fillet_mm=1.5)
    return join(condyle(anatomy, along_condyle(anatomy, points)), ramus, fillet_mm=2.5)


@dataclass(frozen=True)
class Skull:
    """The signed distances of everything but the mandible."""

    outline: Field  # the bone together with the brain that it holds
    brain: Field  # kept apart, since a thin plate's own distance interpolates badly
    air: Field
    air_cells: Field  # the part of the temporal bone that holds them
    cortex_mm: Field


def skull(anatomy: Anatomy, points: Points) -> Skull:
    """The temporal bone, the skull base as far as the midline, and the air in and around them."""
    sway_mm = 1.3 * inside(20 - length(*points), 16)  # none at the fossa, so the condyle fits
    waves = _ripples(anatomy, points, 2.2)
    out, back, up = (axis + sway_mm * wave for axis, wave in zip(points, waves, strict=True))
    points = out, back, up
    wide, deep, tall = anatomy.condyle_radii_mm
    space, middle = anatomy.joint_space_mm, -anatomy.midline_mm
    canal_back, canal_up, canal_radius = anatomy.canal_mm

    floor = tall + space + anatomy.roof_mm
    front = ramp(-back - 9)
    hollow = 0.018 * front * front - 0.2 * (-out - wide).clip(0, 12)
    wall = ellipsoid((out - middle, back - 15), (8 - middle + 0.12 * up, 70))
    middle_fossa = meet((floor + hollow - up) / (1 + 0.012 * front), wall, fillet_mm=6)
    posterior_fossa = ellipsoid(shift(points, (middle, 52, 12)), (4 - middle, 42, 36))
    brain = join(middle_fossa, posterior_fossa)

    along, across, above = along_condyle(anatomy, points)
    crest = tall - anatomy.eminence_mm + 4.5
    eminence_back = -deep - space - 3.5
    eminence = rod(
        (along, across, up), (-8, eminence_back, crest + 1), (9, eminence_back, crest), 4.5, 4.5
    )
    wing = ellipsoid(shift(points, (-wide - 4, -8, 6)), (14, 12, 4.5))  # of the sphenoid
    root = rod(points, (9, canal_back, floor), (12, -12, crest + 1.5), 2.5, 3.2)
    arch = rod(points, (12, -12, crest + 1.5), (10, -48, crest + 2), 2.6, 2.4)
    tympanic = rod(
        points, (2, canal_back - 1, canal_up - 1), (-14, canal_back - 1, canal_up - 4), 6.5, 8
    )
    mastoid = ellipsoid(shift(points, (-1, canal_back + 12, -2)), (15, 12, 19))
    petrous = rod(points, (-16, canal_back + 5, 3), (middle + 13, -1, 3), 12, 6.5)
    spine = rod(points, (-wide - 8, -2, 5), (-wide - 7, 0, -2), 4.5, 2)
    styloid = rod(points, (-12, canal_back - 2, -8), (-17, 2, -32), 2.2, 1.2)
    clivus = rod(points, (middle, -14, 10), (middle, 14, -14), 12, 7)
    pterygoid = rod(points, (middle + 20, -28, 10), (middle + 22, -30, -26), 5, 3)
    maxilla = ellipsoid(shift(points, (middle + 24, -54, -6)), (17, 20, 21))
    outline = join(
        join(brain - 4, eminence, wing, spine, root, tympanic, mastoid, petrous, fillet_mm=3),
        *(arch, styloid, clivus, pterygoid, maxilla),
    )
    fossa = ellipsoid(
        (along, across - anatomy.seat_mm, ramp(above)),
        (wide + space + 1, deep + space, tall + space),
    )
    outline = meet(outline, -fossa, fillet_mm=1.5)
    brain = meet(brain, -petrous, fillet_mm=3)

    drum = (-15, canal_back - 1, canal_up + 1)
    upright = (out, back - 0.02 * ramp(out - 4) ** 2, canal_up + (up - canal_up) * 0.75)
    face = ellipsoid((out - middle, back + 2), (anatomy.skin_mm - middle + 0.1 * up, 90))
    pinna = ellipsoid(shift(points, (anatomy.skin_mm + 3, canal_back + 13, 6)), (4, 9, 26))
    air = join(
        -join(face, pinna, outline - 3, fillet_mm=2),
        rod(upright, drum, (30, canal_back + 1, canal_up - 2), canal_radius, canal_radius + 0.8),
        rod(points, drum, (-28, -1, canal_up - 1), 3, 0.8),  # the auditory tube
        ellipsoid(shift(points, (middle, -20, -18)), (13, 9, 18)),  # the pharynx
        ellipsoid(shift(points, (middle, -22, 12)), (11, 11, 8)),  # the sphenoid sinus
        maxilla + 2,
        fillet_mm=2,
    )
    cells = join(mastoid, petrous + 0.7 * ramp(-out - 12)) + anatomy.air_cell_mm
    cells = meet(cells, outline + 1.2, 1.2 - brain, 1.2 - air)
    # The bone around the ear is the densest in the body.
    cortex_mm = 1.4 + 8 * inside(join(tympanic, petrous + 2), 5)
    return Skull(outline, brain, air, cells, cortex_mm)
