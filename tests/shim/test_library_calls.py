"""The wrappers of cuBLAS, cuBLASLt and cuDNN, against NVIDIA's headers, and its libraries as far as they run."""

import re
import subprocess
import sys

import harness
import pytest
from harness import ROOT, source_of
from shim_harness import STAND_IN, Trace, facts, run, runtime_of_pytorch

pytestmark = [pytest.mark.toolchain, pytest.mark.standin]

READ, WRITE = 1, 2
CUDA = runtime_of_pytorch().parents[1]
CUDNN = CUDA.parent / "cudnn"
INCLUDE = [f"-I{CUDA}/include", f"-I{CUDNN}/include", f"-I{ROOT}/tests/programs", f"-I{ROOT}/preload"]


def build(output, *options):
    output.parent.mkdir(exist_ok=True)
    command = ["cc", "-shared", "-fPIC", *INCLUDE, source_of("libproducts.c"), "-o", output, "-Wl,--no-as-needed"]
    subprocess.run([*command, *options], check=True)
    return output


def needing(*libraries):
    """An RPATH comes before LD_LIBRARY_PATH, where the stand-in has libraries of the same names."""
    return [option for library in libraries for option in (library, f"-Wl,--disable-new-dtags,-rpath,{library.parent}")]


def preprocessed(source, language="c"):
    command = ["cc", "-E", "-P", *INCLUDE, f"-x{language}", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def passed_as(parameter):
    if re.search(r"[*[]|(Handle|Descriptor|Desc|Layout|Stream)_t\b", parameter):
        return "pointer"
    return "double" if "double" in parameter else "long" if re.search(r"long|int64_t|size_t", parameter) else "int"


def prototypes(text):
    found = re.findall(r"\b((?:cublas|cudnn)\w+)\s*\(([^()]*)\)\s*;", text)[::-1]  # inline overloads come later
    return {name: [passed_as(parameter) for parameter in parameters.split(",")] for name, parameters in found}


def test_every_wrapper_takes_the_parameters_of_its_header():
    declare = "#define LIBRARY_CALL(library, name, parameters, ...) name parameters;\n"
    ours = prototypes(preprocessed(declare + '#include "hooks/library_calls.def"'))
    theirs = prototypes(preprocessed("#include <cublas_v2.h>\n#include <cublasLt.h>\n#include <cudnn.h>", "c++"))
    assert len(ours) > 30 and ours == {name: theirs[name] for name in ours}


def test_operands_are_read_from_the_real_libraries_descriptors(tmp_path):
    real = needing(CUDA / "lib" / "libcublasLt.so.13", CUDNN / "lib" / "libcudnn.so.9", STAND_IN / "libcuda.so.1")
    products = build(tmp_path / "libproducts.so", *real)
    job = run(
        tmp_path / "traces",
        sys.executable,
        source_of("real_descriptors.py"),
        products,
        LD_PRELOAD=f"{harness.SHIM}:{products}",
    )
    operands = Trace(job).fields("node_operand", "node", "name", "access", "address")
    found = [(*rest, (address - facts(job)["base"]) // 1024) for *rest, address in operands]
    of_product = [
        ("A", READ, 0),
        ("B", READ, 1),
        ("D", WRITE, 3),
        ("C", READ, 2),
        ("bias", READ, 4),
        ("A's scale", READ, 5),
    ]
    assert found == [(0, *operand) for operand in of_product] + [(1, "a tensor", 0, place) for place in (6, 7, 8)]


CALL_EACH = """
import ctypes, sys
libraries = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL * ("global" in path)) for path in sys.argv[1:]]
print([library.call() for library in libraries * 3], hasattr(ctypes.CDLL(None), "cublasSdot_v2"))
"""


def with_and_without_the_shim(tmp_path, *callers):
    bare, traced = (
        run(traces, sys.executable, "-c", CALL_EACH, *callers).stdout for traces in (None, tmp_path / "traces")
    )
    assert traced == bare
    return bare


@pytest.mark.parametrize("first", ["local", "global"])
def test_each_caller_keeps_its_own_version_of_the_library(first, tmp_path):
    callers = []
    for version, name in ((12, first), (13, "other")):
        versioned = [f"-DVERSION={version}", f"-Wl,-soname,libcublas.so.{version},--default-symver"]
        library = build(tmp_path / str(version) / f"libcublas.so.{version}", *versioned, STAND_IN / "libcuda.so.1")
        callers.append(build(tmp_path / f"{name}.so", "-DCALLER", *needing(library)))
    assert with_and_without_the_shim(tmp_path, *callers).startswith(str([12, 13] * 3))


def test_the_real_library_answers_as_it_does_without_the_shim(tmp_path):
    caller = build(tmp_path / "caller.so", "-DCALLER", *needing(CUDA / "lib" / "libcublas.so.13"))
    assert with_and_without_the_shim(tmp_path, caller) == "[1, 1, 1] False\n"
