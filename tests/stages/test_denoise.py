import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from quietct.audit.result import Spot, spot_mask
from quietct.body import body_blocks, to_pixels
from quietct.demo import demo_volume
from quietct.denoise import denoise_volume
from quietct.dicom import find_series, load_volume
from quietct.errors import QuietCTError
from quietct.metrics.fidelity import psnr
from quietct.networks.bundle import choose_device, load_denoiser, shipped_bundle
from quietct.networks.denoiser import low_frequencies
from quietct.physics.simulate import fbp_noise
from quietct.physics.spectrum import Kernel
from quietct.volume import Geometry, Volume


def one_slice(hu, spacing_mm=(0.7, 0.7), padding=None):
    fill = None if padding is None else padding[None]
    return Volume(np.float32(hu)[None], Geometry(spacing_mm, np.zeros((1, 3))), fill)


def denoised(hu, spacing_mm=(0.7, 0.7), **options):
    return denoise_volume(one_slice(hu, spacing_mm), load_denoiser(), **options).hu[0]


def noisy_water(sd_hu, size=160):
    water = np.zeros((size, size), np.float32)
    return water + fbp_noise(water, (0.7, 0.7), Kernel(0.3), sd_hu, np.random.default_rng(0))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 70), st.integers(1, 70), st.floats(0.1, 5), st.floats(0.1, 5))
def test_any_matrix_and_spacing_keeps_its_mean_and_strength_zero_changes_nothing(rows, columns, row_mm, column_mm):
    hu = np.float32(np.random.default_rng(0).normal(40, 20, (rows, columns)))
    assert denoised(hu, (row_mm, column_mm)).mean() == pytest.approx(hu.mean(), abs=0.01)
    np.testing.assert_array_equal(denoised(hu, (row_mm, column_mm), strength=0), hu)


@pytest.mark.parametrize("order", [0, 3, 10, 16, 30, 60])
def test_the_low_pass_has_its_stated_response(order):
    wave = torch.cos(torch.pi * order * (torch.arange(100) + 0.5) / 100).expand(37, 100)
    expected = np.exp(-((order / (2 * 100 * 0.6) / 0.13) ** 3))
    torch.testing.assert_close(
        low_frequencies(wave, torch.tensor([2.0, 0.6]), 0.13), expected * wave, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("sd_hu", [4, 15, 60])
def test_noise_is_halved_at_every_level(sd_hu):
    hu = noisy_water(sd_hu)
    assert denoised(hu).std() < 0.5 * hu.std()


@pytest.mark.parametrize(("sd_hu", "contrast_hu"), [(25, 20), (25, -20), (4, 6)])
def test_an_8_mm_lesion_keeps_its_contrast(sd_hu, contrast_hu):
    hu = noisy_water(sd_hu)
    disc, core = (spot_mask(Spot(0, 80, 70, mm), hu.shape, (0.7, 0.7)) for mm in (8, 5.6))
    assert 0.9 < (denoised(hu + contrast_hu * disc) - denoised(hu))[core].mean() / contrast_hu < 1.1


def test_a_noise_free_image_comes_back():
    clean = demo_volume(slices=1, size=256, spacing_mm=1.4, noise_hu=0)
    assert np.abs(denoise_volume(clean, load_denoiser()).hu[0] - clean.hu[0]).mean() < 1


def test_fill_is_left_alone_and_its_value_does_not_matter():
    hu = noisy_water(20, 64)
    fill = ~spot_mask(Spot(0, 32, 32, 40), hu.shape, (0.7, 0.7))
    low, high = (
        denoise_volume(one_slice(np.where(fill, v, hu), padding=fill), load_denoiser()).hu[0] for v in (-3024, 4000)
    )
    assert (low[fill] == -3024).all() and (high[fill] == 4000).all()
    np.testing.assert_array_equal(low[~fill], high[~fill])


def test_lung_counts_as_body_even_when_cut_open_and_the_couch_does_not():
    hu = np.full((256, 256), -1000, np.float32)
    hu[40:170, :200], hu[60:150, :90] = 40, -900
    hu[200:240], hu[204:236] = 200, -920
    body = to_pixels(body_blocks(hu), hu.shape)
    assert body[40:170, :200].all() and not body[190:].any()


def test_real_pairs_gain_at_least_4_8_db(shared_ct):
    gains = []
    for group in sorted((shared_ct / "pairs").iterdir()):
        low, full = (load_volume(find_series(group / dose).series[0]) for dose in ("low", "full"))
        after = denoise_volume(low, load_denoiser())
        gains += [psnr(np.rint(a), c) - psnr(b, c) for a, b, c in zip(after.hu, low.hu, full.hu, strict=True)]
    assert len(gains) == 32 and np.mean(gains) > 4.8


class Executable:
    def __reduce__(self):
        return (print, ("ran",))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("nan", "not finite"), ("shape", "do not match"), ("pickle", "plain weights"), ("class", "no usable network_def")],
)
def test_a_faulty_bundle_is_refused(fault, cause, tmp_path):
    bundle = shutil.copytree(shipped_bundle("erisnet"), tmp_path / "bundle")
    weights = torch.load(bundle / "models/model.pt")
    weights["head.bias"] = {"nan": torch.full((4,), torch.nan), "shape": torch.zeros(5), "pickle": Executable()}.get(
        fault
    )
    torch.save(weights, bundle / "models/model.pt")
    if fault == "class":
        (bundle / "configs/inference.json").write_text(json.dumps({"network_def": {"_target_": "builtins.print"}}))
    with pytest.raises(QuietCTError, match=cause):
        denoise_volume(one_slice(noisy_water(10, 32)), load_denoiser(bundle))


def test_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(QuietCTError, match="no such GPU"):
        choose_device(f"cuda:{torch.cuda.device_count()}")


def test_a_batch_that_runs_out_of_memory_is_split(monkeypatch):
    def fits_two(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return batch + 1

    model, images = load_denoiser(device="cpu"), np.arange(7, dtype=np.float32).reshape(7, 1, 1)
    monkeypatch.setattr(model, "batch_size", 7)
    np.testing.assert_array_equal(model.run(fits_two, images), images + 1)
    assert model.batch_size <= 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_gpu_gives_the_cpus_pixels():
    volume = demo_volume(slices=10, size=256, spacing_mm=1.4)
    on_cpu, on_gpu = (np.array(list(denoise_volume(volume, load_denoiser(device=d)).hu)) for d in ("cpu", "cuda"))
    assert np.abs(on_cpu - on_gpu).mean() < 1
