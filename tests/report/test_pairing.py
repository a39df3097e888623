from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietct.pairing import PairingError, pair_slices, select_slices, shared_positions, thickness_difference
from quietct.volume import Geometry, Volume


def assert_same_pixels(pairing):
    np.testing.assert_array_equal(list(pairing.a.hu), list(pairing.b.hu))


@given(st.data())
def test_slices_pair_by_position_whatever_their_order_gaps_and_rounding(numbered, data):
    depths_mm = [0.625 * step - 211.33 for step in range(12)]
    first = numbered(depths_mm, corner_mm=(-171.3671, 33.049))
    kept = data.draw(st.lists(st.integers(0, 11), min_size=1, unique=True))
    second = select_slices(first, kept)
    rounded_mm = second.geometry.positions_mm.round(data.draw(st.integers(1, 4)))
    second = replace(second, geometry=replace(second.geometry, positions_mm=rounded_mm))

    pairing = pair_slices(first, second)

    assert_same_pixels(pairing)
    assert pairing.a_indices == tuple(sorted(kept))
    assert pairing.a_unmatched == tuple(sorted(set(range(12)) - set(kept)))
    assert pairing.b_unmatched == ()
    assert pair_slices(second, first).b_unmatched == pairing.a_unmatched
    assert shared_positions(first.geometry, second.geometry) == len(kept)


@given(st.permutations(range(6)))
def test_phases_at_one_position_are_told_apart_by_their_pixels(numbered, order):
    first = numbered([0, 0, 0, 5, 5, 5], phases=[0, 1, 2] * 2)
    pairing = pair_slices(first, select_slices(first, order[:5]))
    assert_same_pixels(pairing)
    assert pairing.a_unmatched == (order[5],)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("down", [1, -1])
@pytest.mark.parametrize("across", [1, -1])
def test_a_flipped_or_transposed_export_pairs_when_its_header_says_so(numbered, swap, down, across):
    first = numbered([0, 3])
    hu = first.hu[:, ::down, ::across]
    corners_mm = first.geometry.positions_mm + np.array([15 * 0.9 * (across < 0), 11 * 0.7 * (down < 0), 0])
    axes = [(across, 0, 0), (0, down, 0)]
    if swap:
        second = Volume(hu.swapaxes(1, 2), Geometry((0.9, 0.7), corners_mm, (*axes[1], *axes[0])))
    else:
        second = Volume(hu, Geometry((0.7, 0.9), corners_mm, (*axes[0], *axes[1])))
    pairing = pair_slices(first, second)
    assert len(pairing.a) == 2
    assert_same_pixels(pairing)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"corner_mm": (0.4, 0)}, r"shifted.*0\.40 mm apart in their plane"),
        ({"depths_mm": [1.5, 4.5]}, r"1\.50 mm apart across"),
        ({"spacing_mm": (0.71, 0.9)}, "pixel spacing differs"),
        ({"orientation": (1, 0, 0, 0, 0.996, 0.087)}, "orientations"),
    ],
)
def test_another_grid_is_refused_with_the_cause(numbered, change, cause):
    with pytest.raises(PairingError, match=cause):
        pair_slices(numbered([0, 3]), numbered(**{"depths_mm": [0, 3], **change}))


def test_another_matrix_is_refused(numbered):
    first = numbered([0])
    with pytest.raises(PairingError, match="12 x 16 against 12 x 8"):
        pair_slices(first, replace(first, hu=first.hu[:, :, :8]))


def test_paired_volumes_are_views_with_the_padding_of_both(numbered):
    first, second = numbered([0, 3]), numbered([0, 3])
    pairing = pair_slices(replace(first, padding=first.hu > 40), replace(second, padding=first.hu < -40))
    np.testing.assert_array_equal(list(pairing.b.padding), np.abs(first.hu) > 40)
    second.hu[1] = 7
    assert (pairing.b.hu[-1] == 7).all()


@pytest.mark.parametrize(("thickness_mm", "differs"), [(1.25, False), (1.3, False), (None, False), (1.0, True)])
def test_thickness_may_be_rounded_or_missing(numbered, thickness_mm, differs):
    cause = thickness_difference(numbered([0], thickness_mm=1.25), numbered([0], thickness_mm=thickness_mm))
    assert bool(cause) == differs
