import json
import socket

import numpy as np
import pytest

from quietct.cli import main

pytest.importorskip("ray")


def test_a_cluster_gives_the_plain_result_though_a_worker_is_killed(drive, quietct, phantom_series, read_hu, tmp_path):
    for number in range(4):
        phantom_series(tmp_path / "in" / str(number), slices=2, size=64, seed=number, SeriesNumber=number + 1)
    namespaces = ["--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    seen, plain = (
        drive("cluster.py", tmp_path / "in", tmp_path, namespaces=namespaces),
        quietct("run", "-i", tmp_path / "in"),
    )

    assert seen["killed"] and [seen[job]["status"] for job in ("run", "rerun", "audit")] == [0, 0, 0]
    assert seen["rerun"]["stdout"].count("done before") == 3
    assert json.loads((tmp_path / "run/result.json").read_text()) == plain.result
    for folder in (record["folder"] for record in plain.done):
        np.testing.assert_array_equal(read_hu(tmp_path / "run" / folder / "ct"), read_hu(plain.out / folder / "ct"))
    assert {path.name for path in (tmp_path / "run").iterdir()} == {path.name for path in plain.out.iterdir()}
    assert "4 done" in seen["audit"]["stdout"]
    assert main(["monitor", str(tmp_path / "run"), str(tmp_path / "audit"), "-o", str(tmp_path / "chart")]) == 0


def test_a_cluster_that_is_not_there_gives_one_line(quietct, scan):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{not_listening.getsockname()[1]}", "local"):
            assert "cannot join the Ray cluster" in quietct("run", "-i", scan, "--ray", address).cause
