"""Start-up, captured sizes and parents, on a server that uses no library. tests/stacks has vLLM."""

import json
import signal

from harness import WORKLOADS, graphwatch, record


def serve(traces, scenario, status=0):
    return record(traces, ["python", WORKLOADS / "small_server.py", scenario], status=status)


def test_start_up_lies_before_step_1_and_graphs_fold_by_size(tmp_path):
    job = serve(tmp_path, "healthy")
    result = job.check("--no-recordings-after", "1")
    assert (result.status, result.json["processes"][0]["steps"], len(job.files)) == (0, 60, 1), result.text
    (process,) = json.loads(graphwatch("graphs", "--json", tmp_path).stdout)["processes"]
    assert [row["size"] for row in process["sizes"]] == list(range(1, 101))
    assert {row["size"]: row["steps"] for row in process["sizes"] if row["steps"]} == {4: 45, 8: 15}
    command = graphwatch("report", tmp_path).stdout.splitlines()[0]
    assert "python " in command and command.endswith("small_server.py healthy")


def test_a_capture_while_serving_breaks_the_budget(tmp_path):
    (finding,) = serve(tmp_path, "captures-late").check("--no-recordings-after", "1").alarms
    assert (finding["rule"], finding["steps"]) == ("recording-budget", [31])


def test_a_parent_that_fails_is_no_pass_and_spoils_no_later_run(tmp_path, tmp_path_factory):
    result = serve(tmp_path, "parent-fails", status=1).check()
    assert result.status == 3 and "exited with status 1" in result.text and len(result.json["processes"]) == 1
    graphwatch("summarize", "-o", tmp_path_factory.getbasetemp() / "parent-summaries", tmp_path)
    assert graphwatch("check", tmp_path_factory.getbasetemp() / "parent-summaries").returncode == 3
    assert serve(tmp_path, "healthy").check().status == 0


def test_a_parent_that_is_killed_is_no_pass(tmp_path):
    result = serve(tmp_path, "parent-is-killed", status=-signal.SIGKILL).check()
    assert result.status == 3 and "its parent was gone" in result.text
