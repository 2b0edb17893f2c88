"""`puna bench`: its reports, which scripts written for llama-bench read."""

import csv
import io
import json
import sqlite3
import subprocess

import pytest
from model_runs import FIXTURES, run

QUICK = ("--synthetic", "tiny:Q4_K_M", "-r", "2", "-t", "1")


def test_json_has_a_row_for_each_combination(puna):
    rows = json.loads(run(puna, "bench", *QUICK, "-p", "8,16", "-n", "4", "-d", "0-32+32", "-o", "json"))
    assert [(row["n_depth"], row["n_prompt"], row["n_gen"]) for row in rows] == [
        (depth, *test) for depth in (0, 32) for test in ((8, 0), (16, 0), (0, 4))
    ]
    for row in rows:
        tokens = row["n_prompt"] + row["n_gen"]
        assert row["samples_ts"] == pytest.approx([tokens * 1e9 / time for time in row["samples_ns"]], rel=1e-3)
        assert row["avg_ts"] == pytest.approx(sum(row["samples_ts"]) / 2, rel=1e-3)
        assert bool(row["bandwidth_share"]) == (row["n_prompt"] == 0)


@pytest.mark.parametrize("name", ["llama", "nemotron-h-experts"])
def test_drafts_add_rows_to_a_step_but_no_tokens(puna, name):
    flags = ("-p", "0", "-n", "40", "--drafts", "0,7", "-r", "1", "-o", "json")
    rows = json.loads(run(puna, "bench", FIXTURES / name, *flags))
    assert [row["n_draft"] for row in rows] == [0, 7]
    assert rows[1]["avg_ts"] == pytest.approx(40e9 / rows[1]["avg_ns"], rel=1e-3)


def test_the_other_formats_can_be_read(puna):
    def report(kind):
        return run(puna, "bench", FIXTURES / "mamba2", "-r", "1", "-p", "8", "-n", "0", "-pg", "4,2", "-o", kind)

    assert [row["n_prompt"] for row in csv.DictReader(io.StringIO(report("csv")))] == ["8", "4"]
    assert [json.loads(line)["n_gen"] for line in report("jsonl").splitlines()] == [0, 2]
    database = sqlite3.connect(":memory:")
    database.executescript(report("sql"))
    assert database.execute("SELECT n_prompt FROM llama_bench").fetchall() == [(8,), (4,)]
    assert "pp4+tg2" in report("md")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a model"),
        (("--synthetic", "huge:Q8_0"), "llama-1b"),
        (("--synthetic", "tiny"), "Q4_K_M"),
        ((*QUICK, "-p", "0", "-n", "0"), "should give 1 to"),
        ((*QUICK, "-npl", "9", "-ub", "8"), "9 sequences"),
    ],
)
def test_wrong_usage(puna, arguments, message):
    done = subprocess.run([puna, "bench", *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_profile_has_a_row_for_each_op_and_type(puna):
    command = [puna, "bench", "--synthetic", "tiny-moe:IQ4_XS", "-p", "8", "-n", "0", "-r", "3", "--profile"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    rows = {line[:28].strip(): line[28:].split() for line in table[1:]}
    assert rows["experts IQ4_XS"][0] == rows["attention"][0] == "6" and len(rows["experts IQ4_XS"]) == 5
    assert sum(float(row[2].rstrip("%")) for row in rows.values()) == pytest.approx(100, abs=1)
