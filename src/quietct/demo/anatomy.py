"""The phantom's organs and lesions, with CT numbers of the portal venous phase."""

from functools import cache
from math import cos, inf, pi, sin

import numpy as np

from quietct.demo.canvas import Branch, Canvas, Point, grow_tree
from quietct.volume import Image

FIELD_OF_VIEW_MM = 358.4
HALF_LENGTH_MM = 60.0

_FAT, _MUSCLE, _LIVER, _BLOOD, _LUNG, _MARROW, _CORTEX = -100, 55, 105, 185, -850, 190, 720
LIVER_LESIONS = (
    # centre, diameter in mm, HU above the liver's
    ((-98, 8, 0), 20, -45),
    ((-72, -48, 3), 12, -25),
    ((-76, 46, -3), 8, -30),
    ((-106, -24, -12), 8, 40),
    ((-22, -58, 9), 6, -85),
    ((-84, -8, 27), 14, 35),
)
LUNG_NODULES = (((96, 46, 52), 7, 30), ((-88, 58, 55), 10, -550))


def draw_slice(level_mm: float, size: int, pixel_mm: float) -> Image:
    canvas = Canvas(level_mm, size, pixel_mm)
    cavity = _body_wall(canvas)
    abdomen = _chest(canvas, cavity)
    _gut_and_kidneys(canvas, abdomen)
    _liver_and_spleen(canvas, abdomen)
    _spine_and_great_vessels(canvas)
    return canvas.hu


@cache
def _vessels(organ: str) -> list[Branch]:
    trees: list[tuple[Point, Point, float, float, int]]
    if organ == "lungs":
        headings = [(side, y, z) for side in (-1, 1) for y in (-1.2, -0.3, 0.4, 1.2) for z in (-0.5, -0.1)]
        trees = [((38 * heading[0], 18, 66), heading, 2.6, 26, 6) for heading in headings]
    else:
        trees = [((-28, -12, -10), heading, 5, 32, 5) for heading in ((-1, -0.5, 0.2), (-1, 0.7, 0.1), (0.1, -1, 0.5))]
        trees += [((-24, 12, 34), heading, 4, 36, 5) for heading in ((-1, 0.2, -0.7), (-0.6, -1, -0.7))]
    return [branch for seed, tree in enumerate(trees) for branch in grow_tree(*tree, seed=seed)]


def _body_wall(canvas: Canvas) -> Image:
    """Couch, skin, fat, muscle and ribs. Returns the cavity within."""
    couch = np.maximum(np.abs(np.hypot(canvas.straight_x, canvas.straight_y + 420) - 557) - 9, abs(canvas.x) - 150)
    canvas.paint(couch, 150)
    canvas.paint(couch + 2, -900)
    body = canvas.ellipsoid((0, 2, 0), (164, 122, inf), squareness=2.45)
    canvas.paint(body, 20)
    canvas.paint(body + 1.6, _FAT)
    wall = canvas.ellipsoid((0, 3, 0), (150, 108, inf), squareness=2.4)
    canvas.paint(wall, _MUSCLE)
    canvas.paint(np.maximum(np.abs(wall + 4) - 0.7, -canvas.y - 50), -50)
    cavity = canvas.ellipsoid((0, -2, 0), (134, 93, inf), squareness=2.4)
    cavity = np.maximum(cavity, -canvas.ellipsoid((0, 92, 0), (52, 36, inf)))
    canvas.paint(cavity, _FAT)
    for side in (-1, 1):
        canvas.paint(np.abs(canvas.ellipsoid((28 * side, 90, 0), (25, 17, inf), -12 * side)) - 0.7, -40)
        for rib in range(6):
            angle = 1.15 - (rib * 0.4 - canvas.z / 70) % 2.4
            x, y = (np.sign(value) * abs(value) ** (2 / 2.4) for value in (cos(angle), sin(angle)))
            tangent = np.degrees(np.arctan2(98 * cos(angle), -139 * side * sin(angle)))
            bone = canvas.ellipsoid((139 * x * side, 98 * y - 2, 0), (10, 4.5, inf), tangent)
            ossified = angle > -0.75
            canvas.paint(bone, _CORTEX if ossified else 110)
            canvas.paint(bone + 1.6, _MARROW if ossified else 100)
    return cavity


def _chest(canvas: Canvas, cavity: Image) -> Image:
    """Lung bases and the heart. Returns what lies below the diaphragm."""
    domes = np.minimum(
        canvas.ellipsoid((-48, -14, -30), (118, 122, 100)), canvas.ellipsoid((48, -14, -34), (118, 122, 94))
    )
    mediastinum = np.minimum(
        canvas.ellipsoid((2, 40, 0), (27, 70, inf)), canvas.ellipsoid((22, -44, 84), (70, 54, 60), -28)
    )
    lungs = np.maximum(np.maximum(cavity, -domes), -mediastinum)
    canvas.paint(np.maximum(cavity, np.abs(domes) - 2), _MUSCLE)
    canvas.paint(lungs, _LUNG + 0.3 * canvas.y, softness=1.5)
    canvas.paint(np.maximum(canvas.tubes(_vessels("lungs")), lungs), 60)
    for centre, diameter_mm, hu in LUNG_NODULES:
        canvas.paint(np.maximum(canvas.ellipsoid(centre, [diameter_mm / 2] * 3), lungs), hu)
    heart = np.maximum(mediastinum + 4, np.maximum(canvas.ellipsoid((22, -44, 84), (64, 48, 50), -28), -domes))
    canvas.paint(heart, 95)
    for centre, radii in (((42, -38, 80), (30, 19, 32)), ((2, -62, 80), (30, 13, 34))):
        canvas.paint(np.maximum(canvas.ellipsoid(centre, radii, -35), heart + 4), _BLOOD)
    return np.maximum(cavity + 1.5, domes + 3)


def _gut_and_kidneys(canvas: Canvas, abdomen: Image) -> None:
    for centre, radii, turn in (((22, -14, -30), (42, 11, 18), 8), ((66, 4, -20), (30, 9, 15), 42)):
        pancreas = canvas.ellipsoid(centre, radii, turn) + 0.9 * np.sin(canvas.x / 1.7) * np.sin(canvas.y / 2.1)
        canvas.paint(pancreas, 92)
    loops = np.random.default_rng(3).uniform((-10, -78, -75), (112, -22, -28), (16, 3))
    for number, centre in enumerate([(56, -42, 10), (108, -26, -8), *loops]):
        radii = (42, 29, 42) if number == 0 else (15, 11, 26)
        gut = np.maximum(canvas.ellipsoid(centre, radii, 25 + 47 * number), abdomen + 2)
        canvas.paint(gut - 1.5, _FAT)
        canvas.paint(gut, 95)
        lumen = gut + 3.5 + 0.8 * np.sin(canvas.x / 1.9 + canvas.y / 3)
        canvas.paint(lumen, 15)
        if number % 3 == 0:
            canvas.paint(np.maximum(lumen, canvas.straight_y - centre[1] + radii[1] / 3), -980)
    for side, level_mm in ((-1, -66), (1, -56)):
        kidney = canvas.ellipsoid((62 * side, 48, level_mm), (30, 24, 52), 35 * side)
        canvas.paint(kidney, 195)
        angle = np.arctan2(canvas.y - 48, canvas.x - 62 * side)
        canvas.paint(np.maximum(np.abs(kidney + 8) - 3, 3 * np.sin(7 * angle + canvas.z / 9) - 1.5), 135, softness=3)
        sinus = canvas.ellipsoid((52 * side, 40, level_mm), (20, 9, 26), 35 * side)
        canvas.paint(sinus, -70)
        canvas.paint(sinus + 5, 170)


def _liver_and_spleen(canvas: Canvas, abdomen: Image) -> None:
    right_lobe = canvas.ellipsoid((-88, -4, 14), (72, 104, 100), squareness=2.3)
    left_lobe = canvas.ellipsoid((-26, -58, 22), (62, 42, 52), -22)
    liver = -6 * np.logaddexp(-right_lobe / 6, -left_lobe / 6)
    liver = np.maximum(np.maximum(liver, abdomen), -canvas.ellipsoid((-56, 50, -66), (42, 38, 62)))
    canvas.paint(np.maximum(liver - 2, abdomen), _FAT)
    canvas.paint(liver, _LIVER)
    canvas.paint(np.maximum(canvas.tubes(_vessels("liver")), liver + 5), 175, softness=1.5)
    for centre, diameter_mm, contrast_hu in LIVER_LESIONS:
        canvas.paint(canvas.ellipsoid(centre, [diameter_mm / 2] * 3), _LIVER + contrast_hu, softness=1.5)
    gallbladder = canvas.ellipsoid((-52, -48, -42), (24, 14, 24), 55)
    canvas.paint(gallbladder, 80)
    canvas.paint(gallbladder + 1.5, 10)
    spleen = np.maximum(canvas.ellipsoid((100, 48, 10), (58, 32, 58), -48), abdomen)
    canvas.paint(np.maximum(spleen, -canvas.ellipsoid((68, 24, -10), (26, 22, 60))), 122)


def _spine_and_great_vessels(canvas: Canvas) -> None:
    in_disc = cos(2 * pi * (canvas.z - 15) / 30) > 0.8
    for side in (-1, 1):
        canvas.paint(canvas.ellipsoid((21 * side, 36, -60), (6, 17, 110), -25 * side), _MUSCLE)
    body = np.maximum(canvas.ellipsoid((0, 46, 0), (21, 17, inf)), -canvas.ellipsoid((0, 70, 0), (11, 10, inf)))
    arch = np.minimum(canvas.ellipsoid((0, 71, 0), (17, 14, inf)), canvas.ellipsoid((0, 92, 0), (4, 14, inf)))
    canal = canvas.ellipsoid((0, 69, 0), (10, 8.5, inf))
    bone = np.maximum(arch, 72 - canvas.y) if in_disc else np.minimum(body, arch)
    canvas.paint(body, 85)
    canvas.paint(bone, _CORTEX)
    canvas.paint(np.maximum(bone, -canal) + 1.8, _MARROW)
    canvas.paint(canal, 12)
    canvas.paint(canal + 4, 40)
    aorta = canvas.ellipsoid((10 + canvas.z / 12, 15 + canvas.z / 15, 0), (11.5, 11.5, inf))
    canvas.paint(aorta - 1.5, -60)
    canvas.paint(aorta, _BLOOD)
    canvas.paint(canvas.ellipsoid((-24, 10, 0), (13, 10, inf), -30), 150)
