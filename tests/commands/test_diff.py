"""graphwatch diff, on pairs of runs that differ in one known way, or in none."""

import json
import shutil

import pytest
from harness import PROGRAMS, SHIM, WORKLOADS, graphwatch, python, record, source_of, tagged_line
from shim_harness import run
from stored import stored_trace

SOURCE = source_of("steady.c")
BF16, FP16 = 9, 6


def diff(*arguments):
    text, data = graphwatch("diff", *arguments), graphwatch("diff", "--json", *arguments)
    assert text.returncode == data.returncode == 0, text.stderr
    return text.stdout, json.loads(data.stdout)


def topics(result):
    return [difference["topic"] for difference in result["differences"]]


def changes(result, topic):
    (difference,) = (difference for difference in result["differences"] if difference["topic"] == topic)
    return {change["subject"]: (change["a"], change["b"]) for change in difference["changes"]}


@pytest.fixture
def steady(tmp_path):
    def steady(settings="", folder=None, **environment):
        folder = folder or tmp_path / f"run {len(list(tmp_path.iterdir()))}: é"
        return run(folder, "steady", *settings.split(), status=None, **environment).traces

    return steady


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("", ""),
        ("", "steps=1000"),
        ("steps=4", "steps=7"),
        ("eager=300 steps=300", "eager=300 steps=21"),
        ("", "start_up=50000"),
        ("", "burst_at=35"),
        ("leak=4096", "leak=4096 steps=200"),
        ("reduced=1000 seed=1", "reduced=1000 seed=2"),
        ("rerecord=1 shapes=3", "rerecord=1 shapes=3 steps=90"),
        ("eager=8", "eager=4 threaded=4"),
        ("", "status=1"),
    ],
)
def test_runs_with_one_steady_step_are_the_same(steady, a, b):
    text, result = diff(steady(a), steady(b))
    assert (result["verdict"], result["differences"]) == ("same", []), text
    assert "the GPU side is the same" in text and "look at your data" in text
    assert "does not judge numerical results" in text
    assert len(text.splitlines()) <= 12 + 10 * result["step_time_differs"]


@pytest.mark.parametrize(
    ("a", "b", "topic", "expected"),
    [
        ("", "outer=other", "kernels", {"outer": ("5", None), "other": (None, "5")}),
        ("eager=1 steps=6", "eager=1 steps=6 outer=other", "kernels", {"outer": ("1", None), "other": (None, "1")}),
        ("", "inner=other", "kernels", {"inner": ("2", None), "other": (None, "2")}),
        ("", "threaded=3", "kernels", {"outer": ("5", "8")}),
        ("eager=200 steps=3000", "eager=220 steps=3000", "kernels", {"outer": ("200", "220")}),
        ("", "nodes=3", "kernels", {"inner": ("2", "3")}),
        ("", "rerecord=1", "graphs", {"new recordings": (None, "1")}),
        ("", "scratch=4194304", "memory", {f"allocated at {tagged_line(SOURCE, 'scratch')}": ("1.0 MiB", "4.0 MiB")}),
        ("", "leak=65536", "growth", {f"grows at {tagged_line(SOURCE, 'leak')}": (None, "64.0 KiB")}),
        (
            f"reduced=512 type={FP16}",
            f"reduced=512 type={BF16}",
            "collectives",
            {
                "ncclAllReduce fp16 sum over 1 rank, 1.0 KiB": ("1", None),
                "ncclAllReduce bf16 sum over 1 rank, 1.0 KiB": (None, "1"),
            },
        ),
        (
            "reduced_in_graph=256",
            "reduced_in_graph=512",
            "collectives",
            {
                "ncclAllReduce fp32 sum over 1 rank, 1.0 KiB": ("1", None),
                "ncclAllReduce fp32 sum over 1 rank, 2.0 KiB": (None, "1"),
            },
        ),
    ],
)
def test_a_change_is_named(steady, a, b, topic, expected):
    text, result = diff(steady(a), steady(b))
    found = {subject.split("  ")[0]: values for subject, values in changes(result, topic).items()}
    assert result["verdict"] == "differs" and expected.items() <= found.items(), text
    assert all(subject in text for subject in expected) and "GPU side is the same" not in text


def test_graph_structure(steady):
    base = steady()
    assert ("2 nodes", "3 nodes") in changes(diff(base, steady("nodes=3"))[1], "graphs").values()
    _, result = diff(base, steady("blocks=8"))
    assert topics(result) == ["graphs"] and list(changes(result, "graphs").values()) == [("<<<1, 1>>>", "<<<8, 1>>>")]


def test_settings_count_but_not_what_names_a_launch(steady):
    a = steady(NCCL_ALGO="Ring", MASTER_PORT=1, TORCHINDUCTOR_CACHE_DIR="/a")
    b = steady(NCCL_ALGO="Tree\x1b[2J", MASTER_PORT=2, TORCHINDUCTOR_CACHE_DIR="/b", CUDA_LAUNCH_BLOCKING=0)
    text, result = diff(a, b)
    assert changes(result, "settings") == {"NCCL_ALGO": ("Ring", "Tree?[2J"), "CUDA_LAUNCH_BLOCKING": (None, "0")}
    assert result["verdict"] == "setup-differs" and topics(result) == ["settings"] and "\x1b" not in text


@pytest.mark.standin
def test_versions_and_devices(steady):
    a, b = steady("reduced=1"), steady("reduced=1", SIM_NCCL_VERSION=22703, SIM_MEMORY_MIB=40960)
    _, result = diff(a, b)
    assert changes(result, "versions") == {"NCCL": ("2.28.9", "2.27.3")}
    assert changes(result, "devices") == {"memory": ("80.0 GiB", "40.0 GiB")}


def test_version_of_a_library_that_pip_installed(steady, tmp_path):
    def with_cudnn(version):
        site = tmp_path / version
        for folder in (
            "nvidia/cudnn/lib",
            f"nvidia_cudnn_cu13-{version}.dist-info",
            "nvidia_cudnn_frontend-1.dist-info",
        ):
            (site / folder).mkdir(parents=True)
        library = shutil.copy(PROGRAMS / "libc10.so", site / "nvidia/cudnn/lib/libcudnn.so.9")
        return steady(LD_PRELOAD=f"{SHIM}:{library}")

    _, result = diff(with_cudnn("9.10.2.21"), with_cudnn("9.19.0.56"))
    assert topics(result) == ["versions"] and changes(result, "versions") == {"cuDNN": ("9.10.2.21", "9.19.0.56")}


@pytest.mark.slow
def test_step_time_is_told_apart_from_the_work(steady):
    text, result = diff(steady("steps=12"), steady("steps=12 pause_ms=100"))
    assert result["b"]["step_microseconds"] >= 100_000
    assert result["verdict"] == "same" and result["step_time_differs"] and "B takes" in text


def test_ranks_are_paired_and_folded(steady, tmp_path):
    for rank in range(4):
        steady("", tmp_path / "a", RANK=rank, WORLD_SIZE=4)
        steady("outer=other" if rank % 2 else "", tmp_path / "b", RANK=rank, WORLD_SIZE=4)
    text, result = diff(tmp_path / "a", tmp_path / "b")
    assert [(found["topic"], found["ranks"]) for found in result["differences"]] == [("kernels", [1, 3])]
    assert "ranks 1, 3" in text
    assert diff("--rank", 2, tmp_path / "a", tmp_path / "b")[1]["verdict"] == "same"


def test_runs_that_share_a_folder(steady, tmp_path):
    for settings in ("", "", "nodes=3"):
        folder = steady(settings, tmp_path / "runs", RANK=0, WORLD_SIZE=1)
    text, result = diff(folder)
    assert (result["a"]["run"], result["b"]["run"], result["verdict"]) == (2, 3, "differs") and "run 2 of 3" in text
    assert diff("--runs", "1,2", folder)[1]["verdict"] == "same"


def test_exit_code(steady, tmp_path):
    base, old = steady(), stored_trace("shapes", tmp_path)
    pairs = [(base, base), (base, steady("nodes=3")), (old, old)]
    assert [graphwatch("diff", "--exit-code", *pair).returncode for pair in pairs] == [0, 1, 3]


def test_missing_evidence_is_never_the_same(steady, tmp_path):
    old = stored_trace("shapes", tmp_path)
    text, result = diff(old, old)
    assert result["verdict"] == "inconclusive" and "lacks the names of some kernels" in text
    (whole,) = steady("steps=20000").iterdir()
    cut = shutil.copy(whole, tmp_path / "cut.gwt")
    cut.write_bytes(whole.read_bytes()[:300_000])
    assert diff(whole, cut)[1]["verdict"] == "inconclusive"


def test_real_traces_lead_with_the_finding(tmp_path):
    text, result = diff(stored_trace("fsdp-own-pool", tmp_path), stored_trace("fsdp-losses", tmp_path))
    assert topics(result)[0] == "findings" and "unbounded-rerecord (moved-input)" in text
    assert changes(result, "graphs")["new recordings"] == (None, "8")


def test_two_recordings(steady):
    trace = steady("rerecord=1 shapes=2")
    assert topics(diff("--recordings", "1,2", trace)[1]) == ["shapes", "addresses"]
    text, result = diff("--recordings", "1,3", trace)
    assert topics(result) == ["addresses"] and "argument 1 of node 2, inner" in text
    assert {int(b, 16) - int(a, 16) for a, b in changes(result, "addresses").values()} == {1024}
    assert diff("--recordings", "2,2", trace)[1]["verdict"] == "same"
    _, result = diff("--recordings", "1,1", trace, steady("nodes=3 value=9"))
    assert changes(result, "structure") == {"inner": (None, "node 3")}
    assert changes(result, "arguments")["argument 2 of node 1, inner"] == ("0", "9")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["A"], "holds one run"),
        (["A", "A", "A"], "takes two"),
        (["A", "nowhere"], "nowhere"),
        (["--rank", "5", "A", "A"], "rank 5 is not in both"),
        (["--recordings", "1", "A"], "two numbers"),
        (["--recordings", "1,99", "A"], "no recording 99"),
        (["--runs", "1,2", "A"], "only 1 run"),
    ],
)
def test_bad_usage(steady, arguments, words):
    trace = steady()
    result = graphwatch("diff", *(trace if argument == "A" else argument for argument in arguments))
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


@pytest.mark.slow
def test_changes_to_a_pytorch_program(tmp_path):
    def variant(name, *arguments):
        return record(tmp_path / name, python("variants.py", *arguments)).traces

    def lead(*arguments):
        text, result = diff(base, variant(arguments[0], *arguments))
        assert len(text.splitlines()) <= 50, text
        return result, result["differences"][0]["message"]

    base = variant("base")
    assert diff(base, variant("again", "--steps", "31"))[1]["verdict"] == "same"
    assert lead("--dtype", "bfloat16")[1] == "fp16 in A, bf16 in B"
    attention = lead("--plain-attention")[1]
    assert attention.startswith("fused (") and attention.endswith("plain (matrix products and a softmax) in B")
    assert lead("--compile")[1] == "torch.compile off in A, torch.compile on in B"
    (site,) = changes(lead("--leak")[0], "growth").items()
    assert tagged_line(WORKLOADS / "variants.py", "leak") in site[0] and site[1] == (None, "512 KiB")
