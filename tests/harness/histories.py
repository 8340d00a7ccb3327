"""Seeded histories whose truth is known, for tests/programs/jobs/history.c to play under the real shim.

A history is a start-up and up to three loops, with several healthy habits in memory and in recording. A third of them
also have one fault, of at least the size that docs/analysis.md states.
"""

import itertools
import json
import random
import subprocess
from collections import deque
from dataclasses import dataclass

from harness import PROGRAMS, TIMEOUT, graphwatch
from shim_harness import environment

KIB, MIB = 1 << 10, 1 << 20
LINE_OF_START_UP, FIRST_LOOP_LINE, FIRST_HABIT_LINE, FAULT_LINE = 0, 1, 4, 14
# At this rate the stand-in's 80 GiB are full in under half a million steps.
LEAST_LEAK = 256 * KIB
# So many events are three times what fits.
CAPPED, FILLER = {"GRAPHWATCH_MAX_SIZE": "4MiB"}, 3_000_000


class Script:
    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []
        self.slots, self.graphs = itertools.count(1), itertools.count(1)
        self.free_slots = []

    def say(self, letter, line=0, slot=0, amount=0):
        self.lines.append(f"{letter} {line} {slot} {amount}")
        return slot

    def allocate(self, line, size):
        return self.say("a", line, self.free_slots.pop() if self.free_slots else next(self.slots), max(int(size), 512))

    def free(self, *slots):
        self.free_slots += [self.say("f", 0, slot) for slot in slots]

    def capture(self, line, blocks=1):
        return self.say("c", line, next(self.graphs), blocks)

    def spread(self, low, high):
        """As likely in one order of magnitude as in another."""
        return round(low * (high / low) ** self.random.random())


# ---- Memory. Each is a generator that does one step of a loop in each turn.


def noise(script, line, steps):
    size, held = script.spread(KIB, 64 * MIB), deque()
    depth = script.random.randint(1, 4)
    while True:
        held.append(script.allocate(line, size * script.random.uniform(0.2, 1.8)))
        if len(held) > depth:
            script.free(held.popleft())
        yield


def sawtooth(script, line, steps):
    period, size, kept = script.spread(3, steps / 2.5), script.spread(KIB, 4 * MIB), []
    uneven = script.random.choice([0, 0.15])
    while True:
        for _ in range(max(2, round(period * script.random.uniform(1 - uneven, 1 + uneven)))):
            kept.append(script.allocate(line, size))
            yield
        script.free(*kept)
        kept.clear()


def window(script, line, steps):
    length, size, held = script.spread(2, 0.8 * steps), script.spread(KIB, 4 * MIB), deque()
    begins, slides = script.random.randint(0, int(0.85 * steps) - length), script.random.random() < 0.5
    yield from itertools.repeat(None, begins)
    while True:
        if slides or len(held) < length:
            held.append(script.allocate(line, size))
        if len(held) > length:
            script.free(held.popleft())
        yield


def steps_up(script, line, steps):
    moments = script.random.sample(range(steps), script.random.randint(1, 3))
    for step in itertools.count():
        if step in moments:
            script.allocate(line, script.spread(MIB, 512 * MIB))
        yield


def cache(script, line, steps):
    """Its keys come at random, and it is all but full by the end."""
    keys, size, seen = script.spread(40, 300), script.spread(KIB, 4 * MIB), set()
    lookups = keys * script.random.uniform(4, 12) / steps
    while True:
        for _ in range(int(lookups + script.random.random())):
            key = script.random.randrange(keys)
            if key not in seen:
                seen.add(key)
                script.allocate(line, size)
        yield


def leak(script, line, steps):
    """It begins anywhere before the last 20 steps, and comes in every step, in every few, or at random."""
    lasts = script.spread(20, steps)
    period = script.random.choice([1, script.spread(1, lasts / 6)])
    chance = script.random.choice([1, min(1, script.spread(60, 600) * period / lasts)])
    size = script.spread(LEAST_LEAK, 8 * MIB) * period / chance
    uneven, others = script.random.choice([0, 0.3]), script.random.choice([None, None, deque()])
    for step in itertools.count(lasts - steps):
        # The same line may also make what is let go again.
        if others is not None:
            others.append(script.allocate(line, size * script.random.uniform(0.5, 1.5)))
            if len(others) > 1:
                script.free(others.popleft())
        if step >= 0 and step % period == 0 and script.random.random() < chance:
            script.allocate(line, size * script.random.uniform(1 - uneven, 1 + uneven))
        yield


# ---- Recording. Each yields the graph that the step replays.


def once(script, line, steps):
    return itertools.repeat(script.capture(line))


def each_epoch(script, line, steps):
    period, lets_go = script.spread(50, max(steps, 51)), script.random.random() < 0.7
    while True:
        graph = script.capture(line)
        yield from itertools.repeat(graph, period)
        if lets_go:
            script.say("d", 0, graph)


def trials(script, line, steps):
    replays, differs = script.spread(5, 300), script.random.random() < 0.5
    for trial in itertools.count(1):
        weights = script.say("u", 0, script.allocate(line, MIB), 1)
        graph = script.capture(line, trial if differs else 1)
        script.say("u")
        yield from itertools.repeat(graph, replays)
        script.say("d", 0, graph)
        script.free(weights)


def tests(script, line, steps):
    for test in itertools.count(1):
        script.say("t", 0, test)
        graph = script.capture(line)
        yield from itertools.repeat(graph, script.random.randint(1, 8))
        script.say("d", 0, graph)


def buckets(script, line, steps):
    """Each is captured when it is first needed, and most are needed early."""
    count, graphs = script.spread(2, max(3, steps / 20)), {}
    while True:
        size = script.random.randint(1, count)
        script.free(script.allocate(line, size * KIB))
        graphs[size] = graphs.get(size) or script.capture(line, size)
        yield graphs[size]


def records_again(script, line, steps):
    """From anywhere before the last 30 steps it records at every step, every few, in bursts, or ever more slowly."""
    lasts, keeps, reshapes = script.spread(30, steps), script.random.random() < 0.5, script.random.random() < 0.4
    period, burst = script.spread(1, min(4 if reshapes else 20, lasts / 30 + 1)), script.random.choice([1, 1, 5])
    graph, widens = script.capture(line), not reshapes and script.random.choice([0, 0, 20 / lasts])
    yield from itertools.repeat(graph, steps - lasts)
    done = 0
    for turn in itertools.count(1):
        if not keeps:
            script.say("d", 0, graph)
        graph = script.capture(line, 1 + turn * reshapes)
        replays = 1 if turn % burst else period + int(min(widens * done, lasts / 15))
        done += replays
        yield from itertools.repeat(graph, replays)


MEMORY_HABITS, RECORDING_HABITS = (noise, sawtooth, window, steps_up, cache), (once, each_epoch, trials, tests, buckets)
FAULTS = {"memory-growth": leak, "unbounded-rerecord": records_again}


@dataclass
class History:
    text: str
    fault: str | None
    habits: list[str]


def start_up(script):
    """Returns how many graphs it has captured and tried."""
    sizes = script.random.choice([0, 0, script.spread(1, 200)])
    for size in range(sizes):
        script.allocate(LINE_OF_START_UP, script.spread(KIB, 8 * MIB))
        script.say("l", LINE_OF_START_UP, script.capture(LINE_OF_START_UP, size + 1), 1)
    return sizes


def history(seed, filler_events=0):
    """The same seed gives the same history, however many events only fill its trace."""
    script = Script(seed)
    draw, lines, habits = script.random, itertools.count(FIRST_HABIT_LINE), []
    fault = draw.choice([None, None, None, None, *FAULTS])
    longest = script.spread(60, 3000)
    lengths = [longest, *(script.spread(max(40, longest / 4), longest) for _ in range(draw.randint(0, 2)))]
    draw.shuffle(lengths)
    faulty_loop = draw.randrange(len(lengths))
    prepared = start_up(script)
    for loop, steps in enumerate(lengths):
        here = fault if loop == faulty_loop else None
        chosen = [records_again if here == "unbounded-rerecord" else draw.choice(RECORDING_HABITS)]
        chosen += draw.choices(MEMORY_HABITS, k=draw.randint(0, 2))
        graphs, *memory = (habit(script, next(lines), steps) for habit in chosen)
        if here == "memory-growth":
            chosen.append(leak)
            memory.append(leak(script, FAULT_LINE, steps))
        habits.append(f"{steps}: {' '.join(habit.__name__ for habit in chosen)}")
        for _ in range(steps):
            script.say("l", FIRST_LOOP_LINE + loop, next(graphs), 1)
            if prepared and draw.random() < 0.2:
                script.say("l", FIRST_LOOP_LINE + loop, draw.randint(1, prepared), 1)
            for habit in memory:
                next(habit)
            if filler_events:
                script.say("w", FIRST_LOOP_LINE + loop, 0, filler_events // 2 // sum(lengths))
    return History("\n".join(script.lines) + "\n", fault, habits)


def errors_in(story, traces, **variables):
    """The rules that give an error for it."""
    command, options = [PROGRAMS / "history"], {"input": story.text, "capture_output": True, "text": True}
    job = subprocess.run(command, env=environment(traces, **variables), timeout=TIMEOUT, **options)
    assert job.returncode == 0, job.stderr
    verdict = json.loads(graphwatch("check", "--json", traces).stdout)
    was_capped = any("GRAPHWATCH_MAX_SIZE" in notice for notice in verdict["notices"])
    assert was_capped == ("GRAPHWATCH_MAX_SIZE" in variables)
    return {finding["rule"] for finding in verdict["findings"] if finding["severity"] == "error"}
