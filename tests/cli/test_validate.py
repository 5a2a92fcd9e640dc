import pytest

pytest.importorskip("qiskit")

from qiskit_reference import QASMBENCH, needs_qasmbench

from qjax.circuits.gates import STANDARD
from qjax.cli import main

HEAD = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[3];\ncreg a[1];\ncreg b[2];\n'
PURE = HEAD + "ry(1) q[0];\nswap q[0], q[2];\ns q[2];\nmeasure q[2] -> b[1];\n"
DYNAMIC = HEAD + "h q[0]; measure q[0] -> a[0]; if (a == 1) x q[1]; measure q[1] -> b[1];"
LOOP = """OPENQASM 3.0; include "stdgates.inc"; input float a; qubit[2] q; bit[2] c;
    h q[0]; c[0] = measure q[0];
    while (c[0]) { rx(a) q[1]; h q[0]; c[0] = measure q[0]; }
    c[1] = measure q[1];"""


@pytest.fixture
def run(tmp_path, capsys):
    def run(content, *options):
        path = tmp_path / "circuit.qasm"
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return main(["validate", str(path), "--shots", "2000", *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "content",
    [
        PURE,
        "\ufeff" + PURE.replace("\n", "\r\n"),
        HEAD + "gate swap c, d { h d; } gate ecr c, d { x c; } swap q[0], q[1]; ecr q[2], q[0];",
    ],
)
def test_states_match(run, content):
    status, out, err = run(content)
    assert (status, err) == (0, "")
    assert "match: fidelity 1.000000000000" in out and "match: p = " in out


@pytest.mark.parametrize("content", [DYNAMIC, pytest.param(LOOP, marks=pytest.mark.slow)])
def test_dynamic_circuits_have_counts_only(run, content):
    status, out, _ = run(content)
    assert status == 0
    assert "fidelity" not in out and "match: p = " in out


def test_included_files_lie_beside_the_program(run, tmp_path):
    (tmp_path / "mine.inc").write_text("gate flip c { x c; }")
    assert run(HEAD + 'include "mine.inc"; flip q[0];')[0] == 0


def test_a_planted_phase_fails_on_the_state_alone(run, monkeypatch):
    monkeypatch.setitem(STANDARD, "s", STANDARD["sdg"])
    status, out, err = run(PURE)
    assert status == 1 and "disagree" in err
    assert "MISMATCH: fidelity 0.29" in out and "match: p = " in out


def test_a_planted_fault_in_a_branch_fails_on_the_counts(run, monkeypatch):
    monkeypatch.setitem(STANDARD, "x", STANDARD["h"])
    status, out, _ = run(DYNAMIC)
    assert status == 1 and "MISMATCH: p = " in out


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, (), "No such file"),
        ("", (), "no qubits"),
        (b"\xff\xfe\x00", (), "can't decode"),
        (HEAD + "h r[0];", (), "line 6: 'r' is not defined"),
        (HEAD + "qreg r[45]; h r;", (), "48 qubits"),
        pytest.param(LOOP, ("--max-iterations", "1"), "did not end", marks=pytest.mark.slow),
    ],
)
def test_bad_files_get_one_line(run, content, options, message):
    status, out, err = run(content, *options)
    assert (status, out.splitlines()[1:], err.count("\n")) == (1, [], 1)
    assert "circuit.qasm" in err and message in err


@pytest.mark.slow
@needs_qasmbench
def test_qasmbench():
    for kind, status, count in (("valid", 0, 41), ("dynamic", 0, 5), ("malformed", 1, 1)):
        found = {p.name: main(["validate", str(p)]) for p in (QASMBENCH / kind).glob("*.qasm")}
        assert len(found) == count
        assert found == dict.fromkeys(found, status)
