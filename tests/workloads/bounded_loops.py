"""Loops that keep something for each layer, token or part, and their look-alikes. The first argument names one."""

import sys
import threading
import time

import torch
from torch import nn

layers = nn.ModuleList(nn.Linear(512, 512) for _ in range(40))
packed = []


@torch.no_grad()
def pack(layer, sample):
    """This text is no code:
for request in requests:
    """  # fmt: skip
    weight = layer.weight.cuda()
    (sample @ weight).sum().item()
    packed.append(weight.half())  # @packed


def by_index(sample):
    for _ in range(2):  # is over by then
        sample.add_(1)
    for index in range(len(layers)):
        for _ in range(2):
            pack(
                layers[index],
                sample,
            )


def by_name(sample):
    for _name, module in layers.named_children():
        pack(module, sample)


def in_comprehension(sample):
    return [pack(layer, sample) for layer in layers]


def for_each_request(sample):
    for _request in range(10):
        by_name(sample)


def for_each_request_in_comprehension(sample):
    return [
        by_name(sample)  # the loop follows
        for _request in range(10)
    ]


def for_each_thread(sample):
    for _request in range(10):
        handler = threading.Thread(target=by_name, args=[sample])
        handler.start()
        handler.join()


@torch.no_grad()
def generate(sample, scores, max_new_tokens=80):
    head = nn.Linear(512, 32000).cuda()
    scores = [] if scores is None else scores
    for _ in range(max_new_tokens):
        scores.append(head(sample))  # @scored
        time.sleep(0.004)  # walks are paced by the clock
    return scores


def one_sequence(sample):
    for _request in range(1):
        generate(sample, None)


def scores_of_all_sequences(sample):
    history = []
    for _request in range(3):
        generate(sample, history)


def one_sequence_of_a_library(sample):
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_embd=64, n_layer=1, n_head=2)).cuda().eval()
    left = iter(range(150, -1, -1))
    model._has_unfinished_sequences = lambda *_, **__: next(left)  # the stand-in computes no answer to that
    model.generate(sample[:, :4].long(), max_new_tokens=150, output_logits=True, return_dict_in_generate=True)


@torch.no_grad()
def embed(sample, log=None):
    time.sleep(0.004)
    features = layers[0].cuda()(sample.repeat(32, 1))  # @embedded
    if log is not None:
        log.append(features * 2)  # @logged
    return features


def joined(sample):
    parts = []
    for _ in range(80):
        parts.append(embed(sample))
    return torch.cat(parts, dim=0)


def joined_gradients(sample):
    layer, gradients = layers[0].cuda(), []
    for _ in range(80):
        point = sample.repeat(32, 1).requires_grad_()
        gradients.append(torch.autograd.grad(layer(point).sum(), point)[0])
        time.sleep(0.004)
    return torch.stack(gradients).mean(0)


def joined_at_once(sample, log=None):
    return torch.stack([embed(sample, log) for _ in range(80)])


def joined_beside_a_leak(sample):
    joined_at_once(sample, [])


def joined_by_key(sample):
    parts = {"plain": [], "doubled": []}
    for _ in range(80):
        parts["plain"].append(embed(sample, parts["doubled"]))
    return {key: torch.cat(tensors) for key, tensors in parts.items()}


def views_are_joined(sample):
    parts = []
    for _ in range(80):
        parts.append(embed(sample)[0])
    return torch.stack(parts)


def graphs_are_joined(sample):
    layer = layers[0].cuda()
    return torch.cat([layer(sample.repeat(32, 1)).mean(-1) for _ in range(80)])


def others_are_joined(sample):
    parts, parts_of_weight = [], [sample]
    for _ in range(80):
        parts.append(embed(sample))
    return torch.cat(parts_of_weight)


def joined_in_each_turn(sample):
    parts = []
    for _ in range(80):
        parts.append(embed(sample))
        torch.cat(parts).sum()


globals()[sys.argv[1]](torch.ones(8, 512, device="cuda"))
