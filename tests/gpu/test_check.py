from benchmarks.gpu.__main__ import check


def test_a_part_that_fails_or_hangs_stops_no_other(tmp_path):
    scripts = {
        "wrong": "print('so far'); 1 / 0",
        "stuck": "import time; time.sleep(600)",
        "right": "print('µs')",
    }
    assert check(scripts, tmp_path / "report.md", seconds=9) == ["wrong", "stuck"]
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    for text in ("so far", "ZeroDivisionError", "stopped after 3 s", "right: passed", "µs"):
        assert text in report
