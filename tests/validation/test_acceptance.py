import json

import numpy as np
import pytest


@pytest.fixture
def results(series_of, quietct, tmp_path):
    noise = np.random.default_rng(0).normal(0, 20, (2, 48, 48))
    original, denoised = series_of(tmp_path / "a", 50 + noise), series_of(tmp_path / "b", 60 + noise[:1] / 4)
    assert quietct("regions", "--original", original, "--denoised", denoised, "-o", tmp_path / "results/liver") == 0
    return tmp_path / "results"


def test_limits_are_met_not_met_or_not_measured(results, quietct, rows_of):
    def outcomes(*options):
        assert quietct("acceptance", results, *options, "-o", results) == 0
        return {row["measure"]: row["outcome"] for row in rows_of(results / "acceptance.csv")}

    by_default = outcomes()
    assert (by_default.pop("noise_reduction_percent"), by_default.pop("ct_number_shift_hu")) == ("met", "not met")
    assert set(by_default.values()) == {"not measured"}
    assert "1 of 2 slices have no partner" in (results / "acceptance.html").read_text()
    own = outcomes("--limit", "ct_number_shift_hu=15", "--limit", "noise_reduction_percent=90")
    assert (own["noise_reduction_percent"], own["ct_number_shift_hu"]) == ("not met", "met")


def test_every_series_that_failed_or_did_not_pass_counts(quietct, rows_of, tmp_path):
    states = [("done", "pass"), ("done", "review"), ("done", "not_auditable"), ("failed", None), ("skipped", None)]
    series = [{"status": status, "verdict": verdict} for status, verdict in states]
    (tmp_path / "result.json").write_text(json.dumps({"format": 1, "series": series}))
    assert quietct("acceptance", tmp_path / "result.json", "-o", tmp_path) == 0
    row = rows_of(tmp_path / "acceptance.csv")[-1]
    assert (row["measure"], row["value"], row["outcome"]) == ("series_not_passed", 3, "not met")


def test_missing_or_broken_results_and_unknown_limits_are_errors(quietct, tmp_path, capsys):
    assert quietct("acceptance", tmp_path, "-o", tmp_path) == 1
    assert "holds none of" in capsys.readouterr().err
    (tmp_path / "phantom.json").write_text("{")
    assert quietct("acceptance", tmp_path, "-o", tmp_path) == 1
    assert "phantom.json: not a result" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        quietct("acceptance", tmp_path, "--limit", "sharpness=3", "-o", tmp_path)


def test_the_output_folder_of_a_real_run_leads_to_a_report(phantom_series, quietct, rows_of, tmp_path):
    high, low = (phantom_series(tmp_path / f"{noise_hu}", slices=2, noise_hu=noise_hu) for noise_hu in (0.0, 25.0))
    denoised, results = tmp_path / "denoised", tmp_path / "results"
    assert quietct("run", "-i", low, "-o", denoised) == 0
    assert quietct("evaluate", "--reference", high, "--test", denoised, "--baseline", low, "-o", results) == 0
    assert quietct("acceptance", results, denoised, "-o", tmp_path / "report") == 0
    rows = {row["measure"]: row for row in rows_of(tmp_path / "report/acceptance.csv")}
    assert rows["psnr_gain_db"]["value"] > 1
    assert rows["series_not_passed"]["subject"] == "1 series"
