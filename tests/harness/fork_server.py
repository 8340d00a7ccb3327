"""Imports PyTorch once, under the shim, and forks the processes of each workload that harness.py asks for.

The imports take longer than most workloads do. A request is a line of JSON, and its answer is the exit status.
A child ends as any Python does, through its exit handlers and the interpreter's shutdown.
"""

import gc
import json
import os
import signal
import sys
from pathlib import Path
from unittest import mock

import torch._dynamo  # first, since it keeps the functions that it finds

# Inductor asks as it is imported, and a process that has asked the driver cannot hand CUDA on to a child.
with mock.patch("torch.cuda.is_available", return_value=True):
    import torch._inductor.compile_fx


def wait_for(children):
    """As torchrun does, it ends the other ranks when one fails."""
    failure = 0
    while children:
        child, status = os.wait()
        children.remove(child)
        failure = failure or os.waitstatus_to_exitcode(status)
        for other in children if failure else []:
            os.kill(other, signal.SIGTERM)
    return failure


def wait_for_request():
    """Returns in each child."""
    for request in map(json.loads, sys.stdin):
        children = []
        for variables in request["processes"]:
            if not (child := os.fork()):
                os.environ.update({name: str(value) for name, value in variables.items()})
                return request
            children.append(child)
        print(wait_for(children), flush=True)
    os._exit(0)


assert not torch.cuda.is_initialized()
gc.freeze()  # or each child would copy all that its collector looks at
request = wait_for_request()
for descriptor, path in enumerate([os.devnull, *request["outputs"]]):
    os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), descriptor)
signal.alarm(request["seconds"])
sys.argv = list(map(str, request["arguments"]))
script = Path(sys.argv[0])
sys.path[0] = str(script.parent)
main = sys.modules["__main__"] = type(sys)("__main__")
main.__file__ = str(script)
exec(compile(script.read_text(), script, "exec"), vars(main))
