"""Stored traces of the jobs that `make test-frameworks` runs, so that a new false alarm shows in seconds."""

import json

import pytest
from harness import check, graphwatch
from ranks_harness import without_parting
from stack_jobs import FAULTY, JOBS, STORED, options_for, verify
from stored import unpack


def traces_of(name, folder):
    for packed in (STORED / name).iterdir():
        unpack(packed, folder / "traces")
    return folder / "traces"


@pytest.mark.parametrize("name", JOBS)
def test_job(name, tmp_path):
    verify(name, traces_of(name, tmp_path))


@pytest.mark.parametrize("name", [*FAULTY, "vllm-server"])
def test_summaries_say_the_same(name, tmp_path):
    traces = traces_of(name, tmp_path)
    assert (
        graphwatch(
            "summarize", "-o", tmp_path / "summaries", *options_for(name)[:4] * JOBS[name].serves, traces
        ).returncode
        == 0
    )
    assert check(*options_for(name), tmp_path / "summaries").text == without_parting(
        check(*options_for(name), traces).text
    )


def test_a_servers_graphs_are_folded_by_size(tmp_path):
    traces = traces_of("vllm-server", tmp_path)
    (process,) = json.loads(graphwatch("graphs", "--json", traces).stdout)["processes"]
    # Each size has three pieces and one whole graph. A prompt of four tokens runs in pieces, and then four whole steps.
    rows = [(row["variable"], row["size"], row["graphs"], row["replays"], row["steps"]) for row in process["sizes"]]
    assert rows == [
        ("num_tokens", 1, 4, 80, 80),
        ("num_tokens", 2, 4, 0, 0),
        ("num_tokens", 4, 4, 60, 20),
        ("num_tokens", 8, 4, 0, 0),
    ]
    assert {recording["step"] for recording in process["history"]} == {0}
    text = graphwatch("graphs", traces).stdout
    assert len(text.splitlines()) < 12 and "share of steps" in text and "80%" in text
    assert "against" in graphwatch("graphs", "--all", traces).stdout


def test_a_renamed_worker_has_the_jobs_command_and_the_report_explains_its_steps(tmp_path):
    for name, command in (("vllm-offline", "vllm_offline.py"), ("vllm-server-2", "vllm.entrypoints.cli.main serve")):
        (tmp_path / name).mkdir()
        text = graphwatch("report", traces_of(name, tmp_path / name)).stdout
        assert command in text.splitlines()[0] and "inferred from the engine's calls" in text


def test_a_librarys_line_is_in_json_and_can_be_ignored(tmp_path):
    traces = traces_of("trainer-leak", tmp_path)
    library = check("--allow-no-graphs", traces).alarms[0]["locations"][0]["library"]
    assert (library["package"], library["qualified_function"]) == ("transformers", "LlamaForCausalLM.forward")
    assert check("--allow-no-graphs", "--ignore", "memory-growth:modeling_llama.py", traces).status == 0
