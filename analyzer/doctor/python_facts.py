"""Prints what graphwatch doctor wants to know of an interpreter and its PyTorch. It is built into the analyzer."""

import ctypes
import importlib
import importlib.util
import json
import os
import platform
import sys
import sysconfig

ALLOCATOR_HOOK = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"


def loaded(soname: str) -> "ctypes.CDLL | None":
    try:
        return ctypes.CDLL(soname, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return None


def describe_nccl(nccl: ctypes.CDLL) -> str:
    code, dl_info = ctypes.c_int(), (ctypes.c_char_p * 4)()
    nccl.ncclGetVersion(ctypes.byref(code))
    ctypes.CDLL(None).dladdr(nccl.ncclGetVersion, dl_info)
    path = os.path.normpath(os.fsdecode(dl_info[0] or b""))
    return f"{code.value // 10000}.{code.value // 100 % 100}.{code.value % 100}, {path}"


def torch_facts() -> "dict[str, object]":
    torch = importlib.import_module("torch")
    c10, nccl = loaded("libc10.so"), loaded("libnccl.so.2")
    return {
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "allocator": torch.cuda.get_allocator_backend() if torch.version.cuda else "",
        "reports_tensors": hasattr(c10, ALLOCATOR_HOOK),
        "has_nccl": hasattr(torch._C, "_nccl_version"),
        "nccl": nccl and describe_nccl(nccl),
    }


facts: "dict[str, object]" = {
    "python": f"{platform.python_implementation()} {platform.python_version()}, {sys.executable}",
    "has_stacks": sys.implementation.name == "cpython"
    and (3, 10) <= sys.version_info[:2] <= (3, 15)
    and not sysconfig.get_config_var("Py_GIL_DISABLED")
    and not sysconfig.get_config_var("Py_TRACE_REFS"),
    "has_shim": bool(loaded("libgraphwatch.so")),
}
try:
    if importlib.util.find_spec("torch"):
        facts.update(torch_facts())
except Exception as error:
    facts["torch_error"] = f"{type(error).__name__}: {error}"
# A path that is not UTF-8 has lone surrogates here, which JSON readers refuse.
sys.stdout.flush()
sys.stdout.buffer.write(b"\n" + json.dumps(facts, ensure_ascii=False).encode(errors="replace") + b"\n")
