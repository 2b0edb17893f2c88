"""The scripts behind `./dev bench`, with programs that report rates from a list."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from model_runs import run

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"

BENCH = """
import json, pathlib, sys
left = pathlib.Path(sys.argv[1])
if sys.argv[2] not in ("convert", "--help"):
    rate, *rest = json.loads(left.read_text())
    left.write_text(json.dumps(rest))
    sizes = enumerate(int(sys.argv[sys.argv.index(flag) + 1]) for flag in ("-p", "-n"))
    rows = [{"n_prompt": 0 if n else count, "n_gen": n * count, "avg_ts": rate} for n, count in sizes]
    print("a notice", json.dumps(rows))
"""


@pytest.fixture
def program(tmp_path):
    """Each run reports the next rate, and fails when there is none."""
    script = tmp_path / "bench.py"
    script.write_text(BENCH)

    def write(name, rates):
        path, left = tmp_path / name, tmp_path / f"{name}.json"
        left.write_text(json.dumps(rates))
        path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script), str(left)])} "$@"\n')
        path.chmod(0o755)
        return str(path)

    return write


def table(puna, peers, *flags):
    peer_flags = [word for peer in peers for word in ("--peer", peer)]
    lines = run(
        sys.executable, SCRIPTS / "speed_table.py", "--puna", puna, *peer_flags, "-t", "1", "--only", "^Q4_0$", *flags
    )
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines.splitlines()[2:] if "|" in line]


def test_the_fastest_peer_counts_and_hopeless_ones_leave(program):
    peers = [
        program("broken", []),
        program("slow", [4]),
        program("behind", [7, 7]),
        program("near", [9] * 5),
        program("best", [10] * 5),
    ]
    rows = table(program("puna", [12, 11, 15, 13, 14]), peers)
    assert rows[0] == ["Q4_0", "prefill 256", "13.0", "10.0 a", "1.30 (1.10 to 1.50)", "5", "", "1 met"]


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([9] * 5, ["0.90 (0.90 to 0.90)", "5", "", "1 missed"]),
        ([9] + [12] * 7, ["1.20 (1.20 to 1.20)", "8", "", "1 met"]),
        ([9, 11] * 5, ["1.00 (0.90 to 1.10)", "10", "", "1 level"]),
    ],
)
def test_a_close_call_gets_more_runs(program, rates, expected):
    assert table(program("puna", rates), [program("peer", [10] * 10)], "--most-rounds", "10")[0][4:] == expected


def test_a_peer_that_ignores_the_depth_does_not_count(program, puna, tmp_path):
    model = run(puna, "convert", "--synthetic", "tiny:Q8_0", "-o", tmp_path).strip()
    flags = ["--puna", puna, "--peer", program("peer", [10]), "--rounds", "1", "-d", "40", "-n", "2"]
    assert "no peer runs it" in run(sys.executable, SCRIPTS / "compare_speed.py", model, *flags)


def test_kept_results_give_the_same_table_and_a_chart(program, tmp_path):
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    rows = table(program("puna", [25] * 5), [program("peer", [10] * 5)], "--results", results)
    assert table("unused", [], "--results", results, "--chart", chart) == rows
    assert [shape.text for shape in ElementTree.parse(chart).getroot()].count("2.50") == 2


def test_puna_can_be_its_own_peer(puna, tmp_path):
    model = run(puna, "convert", "--synthetic", "tiny:Q8_0", "-o", tmp_path).strip()
    flags = ["--puna", puna, "--peer", shlex.join([str(puna), "bench"]), "--rounds", "1", "-d", "40", "-n", "2"]
    assert "| decode 2 at depth 40 |" in run(sys.executable, SCRIPTS / "compare_speed.py", model, *flags)


def test_a_replay_of_routing_counts_hits_as_theory_gives_them(build_folder, tmp_path):
    # With two slots, a round of three experts always misses under LRU. Knowing the future, two of each three hit.
    (tmp_path / "trace").write_text("0 0\n0 1\n0 3\n" * 10)
    table = subprocess.run([build_folder / "replay_routing", tmp_path / "trace"], capture_output=True, check=True)
    rows = {line.split()[1]: line.split("|")[2:-1] for line in table.stdout.decode().splitlines() if "% |" in line}
    assert [float(rows["50%"][column]) for column in (0, -1)] == [0, 60]
    assert [float(rows["75%"][column]) for column in (0, -1)] == [90, 90]
