import io
import json
import shutil
from unittest.mock import Mock

import pydicom
import pytest

from quietct import cli
from quietct.orthanc.arrivals import Arrivals
from quietct.orthanc.client import Orthanc


def held(pacs):
    files = (pacs.client.request("GET", f"/instances/{each}/file") for each in pacs.client.get("/instances"))
    return {each.SOPInstanceUID: each for each in (pydicom.dcmread(io.BytesIO(file)) for file in files)}


def waiting(pacs):
    return json.loads((pacs.results / ".quietct-orthanc" / "waiting.json").read_text())["waiting"]


def pixels(objects):
    return {uid: each.get("PixelData") for uid, each in objects.items()}


def test_a_study_comes_back_once_with_its_results(pacs, tmp_path, phantom_series, written, wait_until):
    study = {"StudyInstanceUID": "2.25.1234", "PatientName": "Phantom^Abdomen", "PatientID": "MRN0042"}
    source = tmp_path / "study"
    phantom_series(source / "axial", **study)
    phantom_series(source / "localizer", slices=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **study)
    assert cli.main(["run", "-i", str(source), "-o", str(tmp_path / "cli")]) == 0
    pacs.login = {"ORTHANC_USERNAME": "quietct", "ORTHANC_PASSWORD": "pass:word"}
    pacs.client = Orthanc("127.0.0.1:8042", *pacs.login.values())
    pacs.start_server(AuthenticationEnabled=True, RegisteredUsers={"quietct": "pass:word"})
    pacs.start_router()

    pacs.send(source)

    pacs.wait_for("already denoised")
    wait_until(lambda: not waiting(pacs), "the router had nothing left to do", pacs.router)
    assert pixels(held(pacs)) == pixels(written(source) | written(tmp_path / "cli"))
    assert len(pacs.client.get("/studies")) == 1
    assert len(pacs.series()) == 6
    (report,) = pacs.results.glob("*/report.html")
    assert json.loads(report.with_name("result.json").read_text())["series"][0]["status"] == "done"
    assert cli.main(["monitor", str(pacs.results), "-o", str(tmp_path / "monitor")]) == 0
    assert not list(pacs.results.rglob("*.dcm"))
    assert "Phantom" not in pacs.said() and "MRN0042" not in pacs.said()


def test_no_study_is_lost_to_a_restart_or_a_bad_series(pacs, tmp_path, phantom_series, written, wait_until):
    source = tmp_path / "in"
    first, second, third = (phantom_series(source / str(seed), slices=3, seed=seed) for seed in range(3))
    assert cli.main(["run", "-i", str(source), "-o", str(tmp_path / "cli")]) == 0
    bad = phantom_series(tmp_path / "bad", slices=1, seed=9)
    (path,) = bad.iterdir()
    dataset = pydicom.dcmread(path)
    dataset.PixelData = dataset.PixelData[:1000]
    dataset.save_as(path)
    pacs.start_server()
    pacs.start_router()

    pacs.send(first)
    scratch = pacs.results / ".quietct-orthanc" / "scratch"
    wait_until(scratch.exists, "the first series was begun", pacs.router)
    pacs.kill(pacs.router, pacs.server)

    # Orthanc stops before these are stable, so it never logs that they are.
    pacs.start_server(StableAge=3600)
    pacs.send(bad)
    pacs.send(second)
    pacs.kill(pacs.server)
    pacs.start_server()
    pacs.start_router()
    pacs.wait_for("already denoised", 2)

    pacs.kill(pacs.server)
    pacs.wait_for("cannot be reached")
    pacs.start_server()
    pacs.send(third)
    wait_until(lambda: len(pacs.series()) >= 3 * 5 + 1, "all results were back", pacs.router)
    wait_until(lambda: len(waiting(pacs)) == 1, "only the bad series was left", pacs.router)

    assert pixels(held(pacs)) == pixels(written(source) | written(bad) | written(tmp_path / "cli"))
    assert f"{waiting(pacs)[0]}: failed" in pacs.said()


def test_a_series_that_the_rules_do_not_match_is_skipped_for_good(pacs, tmp_path, phantom_series, monkeypatch, capsys):
    rules = tmp_path / "rules.json"
    rules.write_text(json.dumps({"selections": [{"name": "chest", "conditions": {"SeriesDescription": "chest"}}]}))
    pacs.start_server()
    pacs.send(phantom_series(tmp_path / "in", slices=1))
    pacs.kill(pacs.server)
    pacs.start_server()
    # The router stops where it would pause after its first round.
    monkeypatch.setattr("quietct.orthanc.router.time", Mock(sleep=Mock(side_effect=KeyboardInterrupt)))

    assert cli.main(["orthanc", "-o", str(pacs.results), "--backlog", "--rules", str(rules)]) == 130

    assert "skipped: the selection rules" in capsys.readouterr().out
    assert (len(pacs.series()), waiting(pacs)) == (1, [])


def test_what_orthanc_held_before_the_first_start_is_done_only_on_request(pacs, tmp_path, phantom_series):
    pacs.start_server()
    pacs.send(phantom_series(tmp_path / "old", slices=1))
    assert Arrivals(pacs.client, tmp_path / "state.json", backlog=False).collect() == set()
    assert Arrivals(pacs.client, tmp_path / "state.json", backlog=True).collect() == set(pacs.client.get("/series"))


def test_a_new_database_is_followed_from_its_start(pacs, tmp_path, phantom_series):
    pacs.start_server()
    pacs.send(phantom_series(tmp_path / "old", slices=8))
    arrivals = Arrivals(pacs.client, tmp_path / "state.json", backlog=False)
    pacs.kill(pacs.server)
    shutil.rmtree(pacs.folder / "orthanc-storage")
    pacs.start_server()
    pacs.send(phantom_series(tmp_path / "new", slices=1))

    assert arrivals.collect() | arrivals.collect() == set(pacs.client.get("/series"))


def test_a_missing_login_stops_the_router_with_the_cause(pacs, capsys):
    pacs.client = Orthanc("127.0.0.1:8042", "a", "b")
    pacs.start_server(AuthenticationEnabled=True, RegisteredUsers={"a": "b"})
    assert cli.main(["orthanc", "-o", str(pacs.results)]) == 1
    assert "ORTHANC_PASSWORD" in capsys.readouterr().err


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://127.0.0.1:port", "http://", "http://me:secret@127.0.0.1"])
def test_a_wrong_address_is_refused_and_not_repeated(url, private_network, tmp_path, capsys):
    assert cli.main(["orthanc", "--url", url, "-o", str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "address" in line and "secret" not in line
