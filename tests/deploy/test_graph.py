import gc
import json
import shutil
import signal
import subprocess
import sys

import pytest

from quietct import cli
from quietct.app.command import main
from quietct.networks.bundle import shipped_bundle
from quietct.pipeline import Job
from quietct.volume import SliceStack

APP = [sys.executable, "-m", "quietct.app"]


@pytest.fixture(scope="module")
def scan(tmp_path_factory, phantom_series):
    return phantom_series(tmp_path_factory.mktemp("scan"), slices=2, size=64)


def graph(source, output, *options):
    return main(["-i", str(source), "-o", str(output), *map(str, options)])


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_the_graph_writes_what_the_command_line_writes(tmp_path, phantom_series, written):
    for seed in range(2):
        phantom_series(tmp_path / "in" / str(seed), seed=seed)
    (tmp_path / "in" / "notes.txt").write_text("not an image")
    assert cli.main(["run", "-i", str(tmp_path / "in"), "-o", str(tmp_path / "cli")]) == 0

    command = [sys.executable, "-X", "importtime", "-m", "quietct.app", "-i", tmp_path / "in", "-o", tmp_path / "graph"]
    app = subprocess.run(command, capture_output=True, text=True)

    assert app.returncode == 0, app.stderr[-2000:]
    assert result(tmp_path / "graph") == result(tmp_path / "cli")
    ours, theirs = written(tmp_path / "graph"), written(tmp_path / "cli")
    assert len(ours) == 2 * (4 + 3)
    assert {uid: each.get("PixelData") for uid, each in ours.items()} == {
        uid: each.get("PixelData") for uid, each in theirs.items()
    }
    assert all(line.startswith("import time:") for line in app.stderr.splitlines())
    imported = {line.split("|")[-1].strip() for line in app.stderr.splitlines()}
    assert "holoscan.core" in imported and "monai" not in imported


@pytest.mark.parametrize(
    "names",
    [
        ("HOLOSCAN_INPUT_PATH", "HOLOSCAN_OUTPUT_PATH"),
        ("MONAI_INPUTPATH", "MONAI_OUTPUTPATH"),
        ("MERCURE_IN_DIR", "MERCURE_OUT_DIR"),
    ],
)
def test_a_gateways_variables_name_the_folders_and_beat_the_images_own(names, scan, tmp_path, monkeypatch, written):
    monkeypatch.setenv("HOLOSCAN_INPUT_PATH", str(tmp_path / "unused"))
    monkeypatch.setenv("HOLOSCAN_OUTPUT_PATH", str(tmp_path / "unused"))
    monkeypatch.setenv("HOLOSCAN_MODEL_PATH", str(tmp_path / "no models"))
    monkeypatch.setenv(names[0], str(scan))
    monkeypatch.setenv(names[1], str(tmp_path / "out"))

    assert main([]) == 0

    assert len(written(tmp_path / "out")) == 5
    assert not (tmp_path / "unused").exists()
    assert len(list((tmp_path / "out").glob("*.dcm"))) == (5 if "MERCURE_OUT_DIR" in names else 0)


def test_options_beat_the_variables(scan, tmp_path, monkeypatch):
    monkeypatch.setenv("MERCURE_IN_DIR", str(tmp_path / "unused"))
    monkeypatch.setenv("QUIETCT_OUTPUTS", "ct")
    assert graph(scan, tmp_path, "--outputs", "sr") == 0
    assert [path.name for path in tmp_path.rglob("*.dcm")] == ["sr.dcm"]


def test_without_folders_the_usage_is_wrong(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "--input" in capsys.readouterr().err


def test_the_model_folder_gives_the_denoiser(scan, tmp_path, monkeypatch):
    bundle = shutil.copytree(shipped_bundle("erisnet"), tmp_path / "models" / "erisnet")
    metadata = bundle / "configs" / "metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"version": "7.7.7"}))
    monkeypatch.setenv("HOLOSCAN_MODEL_PATH", str(tmp_path / "models"))
    assert graph(scan, tmp_path / "out") == 0
    assert "7.7.7" in result(tmp_path / "out")["series"][0]["denoiser"]


def test_a_model_folder_with_something_else_in_it_is_not_passed_over(scan, tmp_path, capsys):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "model.ts").write_bytes(b"weights")
    assert graph(scan, tmp_path / "out", "--model", tmp_path / "models") == 1
    assert "inference.json" in capsys.readouterr().err


def test_our_own_output_with_a_side_file_is_skipped_and_is_no_fault(scan, tmp_path):
    assert graph(scan, tmp_path / "first") == 0
    (back := tmp_path / "back").mkdir()
    for path in (tmp_path / "first").rglob("*.dcm"):
        shutil.copy(path, back)
    (back / "task.json").write_text("{}")

    assert graph(back, tmp_path / "second") == 0

    assert [series["status"] for series in result(tmp_path / "second")["series"]] == ["skipped"] * 4
    assert cli.main(["run", "-i", str(back), "-o", str(tmp_path / "third")]) == 1


@pytest.mark.parametrize("fault", ["missing", "empty", "no DICOM", "output is a file"])
def test_a_fault_gives_one_line_and_status_1(fault, scan, tmp_path, capfd):
    source, output = tmp_path / "in", tmp_path / "out"
    if fault != "missing":
        source.mkdir()
    if fault == "no DICOM":
        (source / "photo.jpg").write_bytes(b"\xff\xd8" * 200)
    if fault == "output is a file":
        source = scan
        output.write_text("mine")

    assert graph(source, output) == 1

    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("quietct: ") and str(tmp_path) in line


def test_a_bad_series_does_not_cost_the_good_ones(tmp_path, phantom_series):
    folders = [phantom_series(tmp_path / "in" / str(seed), slices=2, size=64, seed=seed) for seed in range(3)]
    broken = sorted(folders[1].iterdir())[1]
    broken.write_bytes(broken.read_bytes()[:-1000])

    assert graph(tmp_path / "in", tmp_path / "out") == 1

    assert sorted(series["status"] for series in result(tmp_path / "out")["series"]) == ["done", "done", "failed"]


def test_the_pixels_held_do_not_grow_with_the_number_of_series(tmp_path, phantom_series, monkeypatch):
    for seed in range(6):
        phantom_series(tmp_path / "in" / str(seed), slices=1, size=64, seed=seed)
    held, write = [], Job.write

    def counting_write(job, case):
        held.append(sum(type(each) is SliceStack for each in gc.get_objects()))
        return write(job, case)

    gc.collect()
    monkeypatch.setattr(Job, "write", counting_write)
    assert graph(tmp_path / "in", tmp_path / "out") == 0
    assert len(held) == 6 and held[0] > 0
    assert set(held) == {held[0]}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_stopped_graph_does_not_report_success_and_can_be_finished(stop, tmp_path, phantom_series):
    for seed in range(4):
        phantom_series(tmp_path / "in" / str(seed), slices=2, size=64, seed=seed)
    command = [*APP, "-i", tmp_path / "in", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as app:
        assert app.stdout.readline().startswith("[1/4]")
        app.send_signal(stop)
        errors = app.communicate()[1]

    assert (app.returncode, errors) == (130, "quietct: interrupted\n")
    assert graph(tmp_path / "in", tmp_path / "out") == 0
    assert [series["status"] for series in result(tmp_path / "out")["series"]] == ["done"] * 4


def test_holoscan_takes_the_cuda_runtime_that_pip_installed():
    script = "import quietct.operators, holoscan; print(open('/proc/self/maps').read())"
    maps = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    (library,) = {line.split()[-1] for line in maps.splitlines() if "libcudart" in line}
    assert library.endswith("site-packages/nvidia/cu13/lib/libcudart.so.13")
