"""The package, as a front end uses it."""

import runpy
import threading
from pathlib import Path

import numpy as np
import pytest

import irc

HERE = Path(__file__).parent


def test_the_program_in_the_guide(capsys):
    program = HERE.parent / "example/first.py"
    assert program.read_text() in (HERE / "../../docs/guides/python.md").read_text()
    runpy.run_path(str(program))
    assert capsys.readouterr().out == "2.25\n[0.0, 1.0, 8.0, 27.0, 64.0]\n"


def test_the_kernel_in_the_guide(tmp_path):
    _, _first, second = (HERE / "../../docs/guides/python.md").read_text().split("```python\n")
    # The JIT reads a function's source from its file.
    program = tmp_path / "guide.py"
    program.write_text(second.split("```")[0])
    assert runpy.run_path(str(program))["values"].tolist() == [0.5, 1.0]


def test_a_snapshot_is_an_ordinary_test():
    compiler = irc.Compiler()
    compiler.define("fn @scale<T: int>(%x: T, %k: T) -> T { entry: %y: T = mul %x, %k  ret %y }")
    assert "shl %a1, 3" in compiler.snapshot(irc.Request("scale", irc.i32, (irc.i32, 8)))
    assert compiler.result_type("scale", irc.i8, irc.i8) == irc.i8


def test_a_wrong_rule_is_named():
    compiler = irc.Compiler(rules="careless: (mul ?x 3) => (shl ?x 1)")
    compiler.define("fn @triple(%x: i64) -> i64 { entry: %y: i64 = mul %x, 3  ret %y }")
    with pytest.raises(irc.Error, match="rule `careless`"):
        compiler.check(irc.Request("triple", irc.i64))


def test_errors_show_the_source(tmp_path):
    source, compiler = tmp_path / "user.lang", irc.Compiler(backend="cranelift")
    source.write_text("let ratio = a / b\n")
    with pytest.raises(irc.Error, match=r"(?s)user.lang:1:13.*let ratio = a / b"), compiler.function("bad") as f:
        f.at(str(source), 1, 13)
        f.op("fadd", f.param("a", irc.i64), 1)
    with compiler.function("ratio") as f:
        f.at(str(source), 1, 13)
        f.returns(irc.i64)
        f.ret(f.op("sdiv", f.param("a", irc.i64), f.param("b", irc.i64)))
        with pytest.raises(RuntimeError, match="in use"):
            compiler.define("")
    with pytest.raises(RuntimeError, match="finished"):
        f.ret(0)
    ratio = compiler.compile(irc.Request("ratio", irc.i64, irc.i64))
    with pytest.raises(irc.Thrown, match=r"(?s)DivideError.*let ratio = a / b"):
        ratio(1, 0)
    for error, args in [(TypeError, [1]), (TypeError, [1, 0.5]), (OverflowError, [1, 2**63])]:
        with pytest.raises(error):
            ratio(*args)


def test_code_runs_without_the_gil_on_the_array_itself():
    compiler = irc.Compiler(backend="cranelift")
    compiler.define("""fn @await(%flags: ptr) {
    entry: atomic_store %flags, 1  %other: ptr = offset %flags, i64, 1  jump look
    look: %flag: i64 = atomic_load %other  %is_set: bool = ne %flag, 0  br %is_set, done, look
    done: ret }""")
    wait, flags = compiler.compile(irc.Request("await", irc.ptr)), np.zeros(2, np.int64)
    # Neither thread could go on if the call held the GIL, or worked on a copy.
    thread = threading.Thread(target=wait, args=[flags])
    thread.start()
    while flags[0] == 0:
        pass
    flags[1] = 1
    thread.join()
    with pytest.raises(ValueError, match="contiguous"):
        wait(np.zeros(4, np.int64)[::2])
