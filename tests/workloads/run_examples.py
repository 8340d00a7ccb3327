"""usage: run_examples.py SCRIPT...

Runs each script in a process of its own, which records beside it. They are forked, so that PyTorch is imported once.
"""

import os
import runpy
import sys
import traceback

import torch

torch.optim.SGD([torch.zeros(1)], lr=1)  # which imports the compiler
for script in sys.argv[1:]:
    if os.fork():
        os.wait()
        continue
    os.environ["GRAPHWATCH_OUTPUT"] = os.path.dirname(script)
    try:
        variables = runpy.run_path(script, run_name="__main__")
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
