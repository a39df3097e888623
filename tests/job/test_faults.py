import gc
import json
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from quietct.job import output
from quietct.pipeline import Job
from quietct.volume import SliceStack


@pytest.fixture(scope="module")
def reference(study, tmp_path_factory):
    """The output of a run that nothing disturbed."""
    Job(study, out := tmp_path_factory.mktemp("reference")).run()
    return out


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def assert_whole_series_only(paths, reference):
    """Hidden folders count too."""
    for folder in (path for path in reference.iterdir() if path.is_dir()):
        seen = sorted(path.partition(f"{folder.name}/")[2] for path in paths if f"{folder.name}/" in path)
        assert seen in ([], listing(folder))


@pytest.mark.parametrize(
    ("sent", "stride", "status"), [("SIGKILL", 4, -signal.SIGKILL), ("SIGINT", 13, 128 + signal.SIGINT)]
)
def test_a_job_stopped_at_any_moment_shows_whole_series_only_and_finishes_when_run_again(
    drive, quietct, study, reference, snapshot, tmp_path, monkeypatch, sent, stride, status
):
    *stopped, _ = drive("interrupt.py", study, tmp_path, sent, stride).items()
    series_left = set()
    for folder, ended in ((Path(folder), ended) for folder, ended in stopped):
        assert ended == status
        assert_whole_series_only(listing(folder / "out"), reference)
        kept = {path: snapshot(path) for path in folder.glob("out/denoised-*")}
        series_left.add(len(kept))
        monkeypatch.setattr(tempfile, "tempdir", str(folder / "tmp"))
        ran = quietct("run", "-i", study, out=folder / "out")
        assert ran.status == 0 and listing(ran.out) == listing(reference)
        assert not list(folder.glob("tmp/.quietct*"))
        assert ran.result == json.loads((reference / "result.json").read_text())
        assert {path: snapshot(path) for path in kept} == kept
    assert series_left >= {0, 1}


def test_a_full_or_read_only_disk_is_named_and_costs_nothing_once_mended(drive, study, reference, tmp_path):
    series_kb = sum(-(-path.stat().st_size // 4096) * 4 for path in max(reference.glob("d*")).rglob("*.*"))
    disks = [["out", "ro"], ["out", "size=12k"], ["out", f"size={series_kb * 3 // 2}k"], ["out", "nr_inodes=6"]]
    disks += [["out", f"size={series_kb * 2 + 32}k"], ["tmp", "size=4k"], ["tmp", "size=72k"], ["tmp", "size=120k"]]
    runs = drive("small_disk.py", study, tmp_path, json.dumps(disks), namespaces=["--mount"])
    for disk, (first, second) in runs.items():
        assert first["status"] == 1, disk
        for line in first["stderr"].splitlines():
            assert f"cannot write to the {'output' if disk.startswith('out') else 'temporary'} folder" in line, disk
        assert_whole_series_only(first["out"], reference)
        assert not first["tmp"] and not [path for path in first["out"] if "partial" in path], disk
        assert (second["status"], second["out"]) == (0, listing(reference)), disk


def test_a_rerun_leaves_finished_series_alone_and_still_reports_them(quietct, study, reference, snapshot, tmp_path):
    out = shutil.copytree(reference, tmp_path / "out")
    kept, lost = sorted(out.glob("denoised-*"))
    before = snapshot(kept)
    shutil.rmtree(lost)
    (out / "report.html").unlink()
    ran = quietct("run", "-i", shutil.copytree(study, tmp_path / "moved"))
    assert ran.stdout.count("done before") == 1 and snapshot(kept) == before
    assert (out / "report.html").read_bytes() == (reference / "report.html").read_bytes()


def test_a_rerun_replaces_files_that_went_missing_and_keeps_a_users_own(quietct, study, reference, tmp_path):
    out = shutil.copytree(reference, tmp_path / "out")
    folder = min(out.glob("denoised-*"))
    min((folder / "ct").iterdir()).unlink()
    (folder / "sr.dcm").unlink()
    (note := folder / "ct" / "note.txt").write_text("mine")
    assert quietct("run", "-i", study).status == 0 and note.read_text() == "mine"
    note.unlink()
    assert listing(out) == listing(reference)


@pytest.mark.parametrize("name", ["result.json", "report.html", "FOLDER/sr.dcm", "FOLDER/series.json"])
def test_a_file_that_is_not_ours_is_never_overwritten(quietct, study, reference, tmp_path, name):
    out = shutil.copytree(reference, tmp_path / "out")
    (mine := out / name.replace("FOLDER", min(out.glob("denoised-*")).name)).write_text('{"format": 1}')
    assert "move it" in quietct("run", "-i", study).cause and mine.read_text() == '{"format": 1}'


def test_other_settings_get_folders_of_their_own(quietct, study, reference, snapshot, tmp_path):
    out = shutil.copytree(reference, tmp_path / "out")
    before = {path: snapshot(path) for path in out.glob("denoised-*")}
    assert quietct("run", "-i", study, "--strength", "0,5").status == 0
    assert len(list(out.glob("denoised-*"))) == 4 and {path: snapshot(path) for path in before} == before


@pytest.mark.parametrize("inside", [".", "results/today", "s2"])
def test_the_output_may_lie_inside_the_input(quietct, study, tmp_path, inside):
    source = shutil.copytree(study, tmp_path / "in")
    first = quietct("run", "-i", source, out=source / inside).result
    ran = quietct("run", "-i", source, out=source / inside)
    assert ran.result == first and len(ran.done) == len(first["series"]) == 2 and not first["ignored_files"]


def test_a_live_jobs_workspace_is_not_swept_away(tmp_path):
    (foreign := tmp_path / ".quietct-partial-mine.lock").touch()
    with output.workspace(tmp_path) as folder:
        output.sweep(tmp_path)
        assert folder.is_dir()
    assert list(tmp_path.iterdir()) == [foreign]


def test_a_finished_series_holds_no_pixels(phantom_series, tmp_path):
    for number in range(4):
        phantom_series(tmp_path / "in" / str(number), slices=2, size=128, seed=number)
    job, held = Job(tmp_path / "in", tmp_path / "out"), []
    gc.collect()
    for case in job.select(job.load()):
        job.write(job.audit(job.denoise(case)))
        held.append(sum(type(item) is SliceStack for item in gc.get_objects()))
        assert case.record["status"] == "done"
    assert len(set(held)) == 1
