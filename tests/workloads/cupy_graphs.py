"""usage: cupy_graphs.py SCENARIO [--fixed]

Faults around CuPy's stream capture.
"""

import sys

import cupy

STEPS = 60
FIXED = "--fixed" in sys.argv
stream = cupy.cuda.Stream(non_blocking=True)
stream.use()
total = cupy.zeros(1024, dtype="float32")


def capture(work):
    stream.begin_capture()  # @capture
    try:
        work()
    finally:
        graph = stream.end_capture()
    return graph


def accumulate(batch):
    cupy.add(total, batch, out=total)  # @launch


def replay(graph):
    for _ in range(STEPS):
        graph.launch(stream)  # @replay
        stream.synchronize()


def recapture():
    graph = None
    for _ in range(STEPS):
        if not (graph and FIXED):
            graph = capture(lambda: accumulate(total))
        graph.launch(stream)


def moved_input():
    data, batch, graph = cupy.ones((STEPS, 1024), dtype="float32"), cupy.empty_like(total), None  # @data
    for step in range(STEPS):
        if FIXED:
            cupy.copyto(batch, data[step])
        if not (graph and FIXED):
            graph = capture(lambda: accumulate(batch if FIXED else data[step]))  # noqa: B023
        graph.launch(stream)


def freed_input():
    inputs = [cupy.ones(1 << 22, dtype="float32")]  # @allocated
    graph = capture(lambda: accumulate(inputs[0][:1024]))
    if not FIXED:
        inputs.clear()
    cupy.get_default_memory_pool().free_all_blocks()  # @freed
    replay(graph)


def leak():
    graph, outputs = capture(lambda: accumulate(total)), []
    for _ in range(STEPS):
        graph.launch(stream)
        output = cupy.zeros(1 << 18, dtype="float32")  # @kept
        outputs.append(output.get() if FIXED else output)


def sync_in_capture():
    def work():
        accumulate(total)
        if not FIXED:
            cupy.cuda.Device().synchronize()  # @sync

    replay(capture(work))


accumulate(total)
globals()[sys.argv[1]]()
