import csv
import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quietct.cli import main
from quietct.monitor.history import Entry
from quietct.monitor.streams import chart_streams


def records(count, seed=0, blurred_from=None, **facts):
    """RSI is skewed, and falls as the noise rises, as it does in real audits."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        noise_hu = rng.lognormal(3.3, 0.3)
        rsi = rng.gamma(6, 0.005) + 0.2 * (blurred_from is not None and number >= blurred_from)
        yield {
            "status": "done",
            "verdict": "pass",
            "source_series_uid": f"1.3.{seed}.{number}",
            "study_uid": f"1.2.{seed}.{number}",
            "study_time": (datetime(2025, 1, 1, 9) + timedelta(days=number)).isoformat(),
            "scanner": "CT 1",
            "protocol": "Abdomen",
            "kernel": "B30f",
            "denoiser": "Smoothly 2",
            "slice_count": 100,
            "noise_before_hu": noise_hu,
            "rsi": rsi * 27 / noise_hu,
            "noise_reduction": rng.normal(0.6, 0.02),
        } | facts


def charted(series):
    return chart_streams(map(Entry.of, series))


def result(path, series):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format": 1, "series": list(series)}))
    return path


def monitor(*arguments, out):
    return main(["monitor", *map(str, arguments), "-o", str(out)])


def table(out):
    return list(csv.DictReader((out / "monitor.csv").read_text().splitlines()))


def contents(out):
    return {path.name: path.read_bytes() for path in out.iterdir()}


def test_unchanged_streams_of_200_studies_raise_no_alarm():
    assert [charted(records(200, seed))[0].state for seed in range(10)] == ["steady"] * 10


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), start=st.integers(10, 130))
def test_blur_raises_an_alarm_within_five_studies_and_its_start_is_named(seed, start):
    alarm = charted(records(start + 5, seed, blurred_from=start))[0].alarms["rsi"]
    assert start <= alarm.raised < start + 5
    assert abs(alarm.began - start) <= 1


def test_odd_patients_raise_no_alarm_and_do_not_blind_the_chart():
    series = list(records(45, blurred_from=40))
    series[3]["rsi"] = series[25]["rsi"] = 0.9
    assert charted(series)[0].alarms["rsi"].began == 40


def test_a_higher_dose_is_not_a_change_of_denoiser():
    series = list(records(60))
    for record in series[50:]:
        record |= {"rsi": record["rsi"] * record["noise_before_hu"] / 15, "noise_before_hu": 15}
    assert charted(series)[0].state == "steady"


def test_a_slow_drift_is_found():
    series = [record | {"rsi": record["rsi"] + 0.0005 * max(0, n - 100)} for n, record in enumerate(records(300))]
    assert charted(series)[0].alarms["rsi"].raised > 100


@pytest.mark.parametrize("reduction", [0.3, 0.85])
def test_noise_reduction_is_watched_both_ways(reduction):
    series = [record | ({"noise_reduction": reduction} if n >= 20 else {}) for n, record in enumerate(records(25))]
    series[5]["noise_reduction"] = series[6]["noise_before_hu"] = None
    alarms = charted(series)[0].alarms
    assert list(alarms) == ["noise_reduction"]
    assert (alarms["noise_reduction"].began, alarms["noise_reduction"].rising) == (20, reduction > 0.6)


def test_a_trifling_change_in_a_constant_stream_is_no_alarm():
    constant = records(60, rsi=0.0, noise_reduction=0.6, noise_before_hu=20)
    series = [
        record | ({"rsi": 0.0001, "noise_reduction": 0.61} if n > 30 else {}) for n, record in enumerate(constant)
    ]
    assert charted(series)[0].state == "steady"


@pytest.mark.parametrize("fact", ["scanner", "protocol", "kernel", "denoiser"])
def test_streams_are_kept_apart(fact):
    other = list(records(40, 1, blurred_from=0, **{fact: "other"}))[20:]
    assert [(s.state, len(s.studies)) for s in charted([*records(20), *other])] == [("steady", 20)] * 2


def test_a_studys_series_count_once():
    series = list(records(20))
    phases = [series[-1] | {"source_series_uid": f"9.{phase}", "rsi": 0.5} for phase in range(5)]
    (stream,) = charted([*series, *phases])
    assert (stream.state, len(stream.studies), stream.studies[-1].series_count) == ("steady", 20, 6)


def test_an_alarm_exits_3_and_names_the_study_in_any_order_of_arrival(tmp_path, capsys):
    series, out = list(records(30, blurred_from=24)), tmp_path / "out"
    assert monitor(result(tmp_path / "early.json", series[:24][::-1]), out=out) == 0
    assert monitor(result(tmp_path / "late.json", series[24:][::-1]), out=out) == 3
    assert "began at study 25 (1.2.0.24, 2025-01-25T09:00:00)" in capsys.readouterr().out
    assert "1.2.0.24" in (out / "monitor.html").read_text()
    assert [row["study_uid"] for row in table(out) if row["change_began"]] == ["1.2.0.24"]
    assert [row["alarm"] for row in table(out)] == [""] * 26 + ["rsi"] * 4
    assert monitor(tmp_path / "late.json", "--since", "2025-01-25", out=out) == 0
    assert monitor(tmp_path / "late.json", out=out) == 3


def test_adding_a_result_twice_changes_nothing(tmp_path):
    first, out = result(tmp_path / "a/result.json", records(12)), tmp_path / "out"
    monitor(first, out=out)
    before = contents(out)
    copy = tmp_path / "copy.json"
    copy.write_text(first.read_text(), encoding="utf-8-sig")
    assert monitor(first, copy, tmp_path, out=out) == 0
    assert contents(out) == before


def test_undated_results_go_in_the_order_of_their_numbered_folders(tmp_path):
    for number, record in enumerate(records(25, blurred_from=20, study_time=None)):
        result(tmp_path / f"in/study {number}/result.json", [record])
    assert monitor(tmp_path / "in", out=tmp_path / "out") == 3
    assert [row["study_uid"] for row in table(tmp_path / "out")] == [f"1.2.0.{number}" for number in range(25)]


def test_series_without_an_rsi_are_counted_but_not_charted(tmp_path):
    unaudited = [*records(2, 1, verdict="not_auditable", rsi=None), {"status": "skipped", "reason": "a localizer"}]
    assert monitor(result(tmp_path / "r.json", [*records(3), *unaudited]), out=tmp_path / "out") == 0
    assert len(table(tmp_path / "out")) == 3
    assert "2 series could not be audited" in (tmp_path / "out/monitor.html").read_text()


def test_header_text_stays_text(tmp_path):
    monitor(result(tmp_path / "r.json", records(3, protocol="=1+<img src=x>")), out=tmp_path / "out")
    assert table(tmp_path / "out")[0]["protocol"] == "'=1+<img src=x>"
    assert "<img" not in (tmp_path / "out/monitor.html").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1, "ser', "not a quietct result"),
        ("[]", "not a quietct result"),
        ('{"format": 2, "series": []}', "format 2"),
        ('{"format": 1, "series": [{"verdict": "pass", "rsi": NaN}]}', "rsi cannot be nan"),
        ('{"format": 1, "series": [{"verdict": "pass", "study_time": "soon"}]}', "soon"),
    ],
)
def test_a_bad_result_is_named_and_changes_nothing(tmp_path, capsys, text, cause):
    good, bad, out = result(tmp_path / "good.json", records(3)), tmp_path / "bad.json", tmp_path / "out"
    monitor(good, out=out)
    before = contents(out)
    bad.write_text(text)
    assert monitor(result(tmp_path / "more.json", records(3, 1)), bad, out=out) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad.json" in line
    assert cause in line
    assert contents(out) == before


@pytest.mark.parametrize("name", ["history.json", "monitor.csv"])
def test_a_file_that_is_not_ours_is_never_overwritten(tmp_path, capsys, name):
    (tmp_path / name).write_text("{}")
    assert monitor(result(tmp_path / "r.json", records(3)), out=tmp_path) == 1
    assert name in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "{}"


def test_nothing_to_chart_is_an_error(tmp_path):
    assert monitor(tmp_path / "missing", out=tmp_path / "out") == 1
    assert monitor(tmp_path, out=tmp_path / "out") == 1
    assert monitor(result(tmp_path / "r.json", []), out=tmp_path / "out") == 1


def test_a_real_jobs_output_is_charted_once(tmp_path, phantom_series):
    assert main(["run", "-i", str(phantom_series(tmp_path / "in")), "-o", str(tmp_path / "job")]) == 0
    assert monitor(tmp_path / "job", out=tmp_path / "out") == 0
    (record,), (row,) = json.loads((tmp_path / "job/result.json").read_text())["series"], table(tmp_path / "out")
    assert (row["study_uid"], float(row["rsi"]), row["series"]) == (record["study_uid"], record["rsi"], "1")


def test_a_second_change_is_named_too(tmp_path, capsys):
    series = list(records(70, blurred_from=55))
    for record in series[20:26]:
        record["rsi"] += 0.2
    assert monitor(result(tmp_path / "result.json", series), out=tmp_path / "out") == 3
    _, first, second, _ = capsys.readouterr().out.splitlines()
    assert "began at study 21" in first and "went back" in first
    assert "began at study 56" in second and "went back" not in second
    assert [row["study"] for row in table(tmp_path / "out") if row["change_began"]] == ["21", "56"]


def test_a_denoiser_that_stops_working_is_not_just_called_steady(tmp_path, capsys):
    series = [*records(20), *records(15, seed=1, verdict="not_auditable", rsi=None, noise_reduction=None)]
    monitor(result(tmp_path / "result.json", series), out=tmp_path / "out")
    assert "15 series could not be audited" in capsys.readouterr().out
