import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import torch
from monai.bundle import ckpt_export, verify_metadata, verify_net_in_out

from quietct.body import body_blocks, to_pixels
from quietct.demo import demo_volume
from quietct.denoise import denoise_volume
from quietct.formats import find_scans
from quietct.networks.bundle import load_denoiser, read_network, shipped_bundle
from quietct.volume import Geometry, Volume

BUNDLES = ["erisnet", "antihallucinet"]


@pytest.mark.parametrize("name", BUNDLES)
def test_metadata_follows_monais_schema(name, shared_ct):
    schema = shared_ct.parent / "bundle-meta-schema.json"
    verify_metadata(meta_file=str(shipped_bundle(name) / "configs/metadata.json"), filepath=str(schema))


@pytest.mark.parametrize("name", BUNDLES)
def test_monai_verifies_and_exports_the_network(name, tmp_path):
    root = shipped_bundle(name)
    files = {"meta_file": str(root / "configs/metadata.json"), "config_file": str(root / "configs/inference.json")}
    verify_net_in_out("network_def", device="cpu", **files)
    ckpt_export("network_def", str(tmp_path / "model.ts"), str(root / "models/model.pt"), **files)
    image = 20 * torch.randn(1, 1, 50, 70, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        torch.jit.load(tmp_path / "model.ts")(image), read_network(root)(image), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundles_configs_agree_on_the_network(name):
    configs = [
        json.loads((shipped_bundle(name) / f"configs/{c}.json").read_text()) for c in ("train", "inference", "evaluate")
    ]
    assert configs[0]["network_def"] == configs[1]["network_def"] == configs[2]["network_def"]


def test_the_denoisers_output_has_the_stages_pixels_and_can_be_audited(routine, run_bundle, tmp_path):
    root = shipped_bundle("erisnet")
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", root / "configs/inference.json"]
    command += ["--bundle_root", root, "--dataset_dir", routine / "p0", "--output_dir", tmp_path / "denoised"]
    subprocess.run(command, check=True, capture_output=True)
    expected = denoise_volume(find_scans(routine / "p0")[0].load(), load_denoiser())
    np.testing.assert_allclose(
        list(find_scans(tmp_path / "denoised", accept_denoised=True)[0].load().hu), list(expected.hu), atol=0.5
    )

    run_bundle(
        "antihallucinet",
        "inference",
        dataset_dir=routine / "p0",
        denoised_dir=tmp_path / "denoised",
        output_dir=tmp_path / "audit",
    )
    (summary,), (heat_map,) = (tmp_path / "audit").glob("*.json"), (tmp_path / "audit").glob("*.nii.gz")
    assert json.loads(summary.read_text())["verdict"] == "pass"
    assert nibabel.load(heat_map).shape == (96, 96, 2)


def test_evaluation_scores_both_networks_on_a_users_folder(run_bundle, phantom_series, tmp_path):
    scans = phantom_series(tmp_path / "scans", slices=2, size=192, spacing_mm=1.5, noise_hu=10.0)
    run_bundle("erisnet", "evaluate", dataset_dir=scans, output_dir=tmp_path / "a")
    assert json.loads((tmp_path / "a/metrics.json").read_text())["psnr_gain_db"] > 3
    run_bundle("antihallucinet", "evaluate", dataset_dir=scans, output_dir=tmp_path / "b", doses=[0.5])
    (row,) = json.loads((tmp_path / "b/metrics.json").read_text())["doses"]
    assert row["rsi_with"] > 10 * row["rsi_without"]


WITHOUT_QUIETCT = """
import sys
sys.modules["quietct"] = None
import numpy as np, onnxruntime, torch
given = np.load("given.npz")
scripted = torch.jit.load("model.ts")(torch.from_numpy(given["hu"]), torch.from_numpy(given["spacing_mm"]))
(onnx,) = onnxruntime.InferenceSession("model.onnx").run(None, dict(given))
np.save("outputs.npy", [scripted.detach().numpy(), onnx])
"""


def test_exports_match_the_stage_at_an_odd_matrix_with_no_quietct(run_bundle, tmp_path):
    run_bundle("erisnet", "export", output_dir=tmp_path)
    hu, spacing_mm = (
        np.array(demo_volume(slices=2, size=256, spacing_mm=1.4, noise_hu=20.0).hu)[:, :245, :251],
        (0.9, 0.6),
    )
    np.savez(tmp_path / "given.npz", hu=hu[:, None], spacing_mm=np.float32(spacing_mm))
    subprocess.run([sys.executable, "-c", WITHOUT_QUIETCT], cwd=tmp_path, check=True)
    expected = np.array(list(denoise_volume(Volume(hu, Geometry(spacing_mm, np.eye(3)[1:])), load_denoiser()).hu))
    body = np.array([to_pixels(body_blocks(image), image.shape) for image in hu])
    for output in np.load(tmp_path / "outputs.npy"):
        assert np.abs(output[:, 0] - expected)[body].mean() < 0.5
