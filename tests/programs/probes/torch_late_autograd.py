"""Ends while its autograd thread still has to destroy a Python callback, as can happen on a busy machine."""

import os
import threading

import torch


def give_way(_):
    """From here on this thread runs only while the main one sleeps."""
    torch.autograd.Variable._execution_engine.queue_callback(lambda: None)
    os.sched_setscheduler(threading.get_native_id(), os.SCHED_IDLE, os.sched_param(0))


os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
weight = torch.ones(4, device="cuda", requires_grad=True)
weight.register_hook(give_way)
weight.sum().backward()
