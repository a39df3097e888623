"""The MONAI Label app over HTTP, through the client of 3D Slicer's own module. `make label-test` runs it."""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
import SimpleITK as sitk

from quietct import cli
from quietct.demo import demo_volume

SLICER = runpy.run_path(f"{sys.prefix}/monailabel/plugins/slicer/MONAILabel/MONAILabelLib/client.py")
Refusal = SLICER["MONAILabelClientException"]


def save(hu, path):
    """As Slicer saves a volume."""
    image = sitk.GetImageFromArray(np.rint(hu).astype(np.int16))
    image.SetSpacing((1.0, 1.0, 3.0))
    image.SetOrigin((-60.0, -70.0, 110.0))
    sitk.WriteImage(image, path, useCompression=True)
    return str(path)


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def placement(path):
    image = sitk.ReadImage(path)
    return pytest.approx([*image.GetSize(), *image.GetOrigin(), *image.GetSpacing(), *image.GetDirection()], abs=1e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("label")


@pytest.fixture(scope="module")
def url(folder, wait_until):
    (studies := folder / "studies").mkdir()
    save(demo_volume(4, 96, 1.0, 25.0, 0).hu, studies / "liver.nii.gz")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    command = [sys.executable, "-m", "quietct.label", "--studies", studies, "--port", str(port)]
    server = subprocess.Popen(
        command, cwd=folder, env=os.environ | {"MONAI_LABEL_SESSION_PATH": str(folder / "sessions")}
    )
    try:
        wait_until(listening, "the server listened", server)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def client(url, tmp_path):
    return SLICER["MONAILabelClient"](url, str(tmp_path), "user-xyz")


@pytest.fixture(scope="module")
def expected(url, folder):
    """What the command line makes of the same file."""
    assert cli.main(["run", "-i", str(folder / "studies" / "liver.nii.gz"), "-o", str(folder / "cli")]) == 0
    (record,) = json.loads((folder / "cli" / "result.json").read_text())["series"]
    return record, next((folder / "cli").glob("*/*_denoised.nii.gz"))


def press_run(client, model, image, session_id=None, **options):
    """The request of the module's Run button: the model's options, and always a uint8 NRRD."""
    params = client.info()["models"][model]["config"] | options | {"result_extension": ".nrrd", "result_dtype": "uint8"}
    return client.infer(model, image, params, None, None, session_id)


def test_slicer_offers_the_audit_and_never_takes_the_denoised_volume_for_a_segmentation(client):
    info = client.info()
    assert [name for name, model in info["models"].items() if model["type"] in ("segmentation", "detection")] == [
        "audit"
    ]
    assert info["labels"] == ["removed structure", "added structure", "review the whole series"]


def test_the_denoise_task_returns_the_command_lines_hu(client, expected):
    record, path = expected
    result, reply = press_run(client, "denoise", "liver")
    assert np.array_equal(voxels(result), voxels(path))
    assert placement(result).expected == placement(path)
    assert (reply["verdict"], reply["rsi"]) == (record["verdict"], record["rsi"])


def test_after_an_audit_the_next_sample_is_the_denoised_volume(client, url, expected, tmp_path):
    record, path = expected
    labels, reply = press_run(client, "audit", "liver")
    assert (reply["verdict"], reply["rsi"], reply["findings"]) == (record["verdict"], record["rsi"], record["findings"])
    assert voxels(labels).dtype == np.uint8 and voxels(labels).any() == (reply["verdict"] != "pass")
    assert placement(labels).expected == placement(path)

    sample = client.next_sample("denoised", {})
    download = tmp_path / sample["name"]
    download.write_bytes(httpx.get(f"{url}/datastore/image", params={"image": sample["id"]}).content)

    assert sample["id"] == reply["denoised_image"]
    assert np.array_equal(voxels(download), voxels(path)) and np.array_equal(voxels(sample["path"]), voxels(path))
    # Slicer then runs the audit on what it has opened.
    assert press_run(client, "audit", sample["id"])[1] == reply
    with pytest.raises(Refusal, match="already denoised"):
        press_run(client, "denoise", sample["id"])


def test_the_documented_curl_commands_work(url, expected, folder, tmp_path):
    record, path = expected
    curl = ["curl", "--fail", "--silent", "-F", f"file=@{folder / 'studies' / 'liver.nii.gz'}"]
    subprocess.run([*curl, f"{url}/infer/denoise?output=image", "-o", tmp_path / "denoised.nii.gz"], check=True)
    assert np.array_equal(voxels(tmp_path / "denoised.nii.gz"), voxels(path))
    assert json.loads(subprocess.check_output([*curl, f"{url}/infer/audit?output=json"]))["rsi"] == record["rsi"]


def test_a_denoised_volume_is_not_vouched_for_by_another_scans_audit(client, tmp_path):
    client.upload_image(save(demo_volume(1, 64, 1.0, 25.0, 1).hu, tmp_path / "a.nrrd"), "reused")
    denoised = press_run(client, "audit", "reused")[1]["denoised_image"]
    client.upload_image(save(demo_volume(1, 64, 1.0, 25.0, 2).hu, tmp_path / "a.nrrd"), "reused")
    with pytest.raises(Refusal, match="replaced"):
        press_run(client, "audit", denoised)


def test_the_strength_can_be_chosen(client, folder):
    result, _ = press_run(client, "denoise", "liver", strength=0.0)
    assert np.array_equal(voxels(result), voxels(folder / "studies" / "liver.nii.gz"))
    with pytest.raises(Refusal, match="between 0 and 1"):
        press_run(client, "denoise", "liver", strength=75.0)


def test_a_volume_that_is_open_only_in_slicer_is_audited_in_a_session(client, expected, folder, tmp_path):
    session = client.create_session(save(voxels(folder / "studies" / "liver.nii.gz"), tmp_path / "open.nrrd"))
    _, reply = press_run(client, "audit", "2: Abdomen", session["session_id"])
    assert reply["rsi"] == expected[0]["rsi"]
    assert "denoised_image" not in reply


def test_a_lesion_that_another_denoiser_lost_is_a_segment_on_the_lesion(client, erased_lesion, tmp_path):
    original, denoised, centre = erased_lesion()
    client.upload_image(save(original.hu, tmp_path / "a.nrrd"), "scan")
    client.upload_image(save(denoised.hu, tmp_path / "b.nrrd"), "vendor")

    labels, reply = press_run(client, "audit", "scan", denoised_image="vendor")

    assert reply["verdict"] == "review"
    assert voxels(labels)[centre] == reply["label_names"]["removed structure"]
    assert np.count_nonzero(voxels(labels)) < 0.01 * original.hu.size


def test_no_review_and_no_refusal_looks_like_a_pass(client, tmp_path):
    noisy, clean = (demo_volume(4, 128, 1.0, noise_hu, 0).hu for noise_hu in (20.0, 0.0))
    client.upload_image(save(noisy, tmp_path / "a.nrrd"), "plain")
    client.upload_image(save(clean + 0.3 * (noisy - clean) + 15, tmp_path / "b.nrrd"), "shifted")
    client.upload_image(save(noisy.clip(-1024) + 1024, tmp_path / "c.nrrd"), "not-hu")

    labels, reply = press_run(client, "audit", "plain", denoised_image="shifted")

    assert (reply["verdict"], reply["findings"]) == ("review", [])
    assert voxels(labels)[2, 64, 64] == reply["label_names"]["review the whole series"]
    with pytest.raises(Refusal, match="identical"):
        press_run(client, "audit", "plain", denoised_image="plain")
    with pytest.raises(Refusal, match="HU"):
        press_run(client, "audit", "not-hu")
    with pytest.raises(Refusal, match="no image of that name"):
        press_run(client, "audit", "absent")


def test_the_server_is_for_this_machine_only(url):
    port = int(url.rpartition(":")[2])
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    assert [each[1] for each in sockets if each[1].endswith(f":{port:04X}") and each[3] == "0A"] == [
        f"0100007F:{port:04X}"
    ]
    assert (
        "access-control-allow-origin" not in httpx.get(f"{url}/info/", headers={"Origin": "http://a.invalid"}).headers
    )
    assert httpx.get(f"{url}/info/", headers={"Host": "a.invalid"}).status_code == 400
