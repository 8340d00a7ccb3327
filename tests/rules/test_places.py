"""Whose code a frame is, on made-up packages that leak through the driver. tests/stacks has the real libraries."""

import textwrap

import pytest
from harness import WORKLOADS, graphwatch, record

LEAK = """
import ctypes
from bare_cuda import cuda, made_by, start

class Cache:
    def fill(self):
        cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 20))
        cuda.cuMemFree_v2(self.scratch())

    def scratch(self):
        pointer = ctypes.c_void_p()
        cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(512))
        return pointer

def main():
    start()
    for _ in range(40):
        Cache().fill()
"""
CALLS_BACK = "def train(callback):\n    callback()\n"
WORKER = """
import multiprocessing, sys, vllm.cache
if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=vllm.cache.main)
    worker.start()
    worker.join()
"""


@pytest.fixture
def run(tmp_path):
    files = {
        "lib/site-packages/acme/cache.py": LEAK,
        "lib/site-packages/vllm/cache.py": LEAK,
        "lib/site-packages/transformers/trainer.py": CALLS_BACK,
        "lib/site-packages/transformers/__init__.py": "",
        "bin/acme": "from acme.cache import main\nmain()\n",
        "direct.py": "import acme.cache\nacme.cache.main()\n",
        "helper.py": "import vllm.cache\nvllm.cache.main()\n",
        "plugin.py": "import acme.cache, transformers.trainer\ntransformers.trainer.train(acme.cache.main)\n",
        "driven.py": "import vllm.cache, transformers.trainer\ntransformers.trainer.train(vllm.cache.main)\n",
        "worker.py": WORKER,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))

    def recorded(first, *rest):
        command = ["python", first if first.startswith("-") else tmp_path / first, *rest]
        return record(tmp_path / "traces", command, {"PYTHONPATH": f"{tmp_path}/lib/site-packages:{WORKLOADS}"})

    return recorded


def leak_of(job, *options):
    result = job.check("--allow-no-graphs", *options)
    (finding,) = result.alarms
    return [f"{place['file'].rsplit('/')[-1]}:{place['line']}" for place in finding["locations"]], result


@pytest.mark.parametrize("command", [["bin/acme"], ["-c", "import acme.cache; acme.cache.main()"]])
def test_an_installed_program_is_the_users_and_its_launcher_is_no_place(run, command):
    places, result = leak_of(run(*command))
    assert places == ["cache.py:7"] and "called from cache.py:18\n" in result.text and "free these" in result.text


def test_a_package_that_a_library_calls_back_is_the_users(run):
    places, result = leak_of(run("plugin.py"))
    assert places == ["cache.py:7"] and "plugin.py:2" in result.text and "free these" in result.text


def test_an_unknown_package_that_the_user_calls_shows_both_lines(run):
    places, result = leak_of(run("direct.py"))
    assert places == ["direct.py:2", "cache.py:7"] and "(acme)  cuda.cuMemAlloc_v2" in result.text


def test_a_library_that_the_user_calls_is_named_below_the_users_line(run):
    places, result = leak_of(run("helper.py"))
    assert places == ["helper.py:2"] and "fill (vllm)\n" in result.text and "free these" in result.text


def test_no_edit_is_advised_for_what_a_librarys_loop_does(run):
    places, result = leak_of(run("driven.py"))
    assert places == ["driven.py:2"] and "fill (vllm), under train" in result.text
    assert "free these" not in result.text and "vllm does this in its own loop" in result.text


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_has_no_frames_of_its_parent(run, method):
    job = run("worker.py", method)
    places, result = leak_of(job, "--stacks")
    assert places == ["cache.py:7"] and "worker.py" not in result.text and "<string>" not in result.text
    assert f"worker.py {method}" in graphwatch("report", job.traces).stdout.splitlines()[0]


def test_whole_stacks_are_given_when_asked_for_also_through_a_summary(run, tmp_path):
    job = run("driven.py")
    assert "stack" not in leak_of(job)[1].alarms[0]["locations"][0]
    result = leak_of(job, "--stacks")[1]
    frames = [frame.rsplit("/")[-1].split()[0] for frame in result.alarms[0]["locations"][0]["stack"]]
    assert frames[-4:] == ["cache.py:7", "cache.py:18", "trainer.py:2", "driven.py:2"]
    graphwatch("summarize", "--stacks", "-o", tmp_path / "summaries", job.traces)
    assert graphwatch("check", "--allow-no-graphs", "--stacks", tmp_path / "summaries").stdout == result.text
