"""Joins the job's ranks. With FAKE_WORLD_SIZE set, one process plays rank 0 of that many, so one GPU is enough."""

import os

import torch.distributed as dist


def join_ranks():
    if "FAKE_WORLD_SIZE" in os.environ:
        from torch.testing._internal.distributed.fake_pg import FakeStore

        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=int(os.environ["FAKE_WORLD_SIZE"]))
    else:
        dist.init_process_group("nccl")
