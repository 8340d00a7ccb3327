"""A program, what graphwatch should say of it, and the check that it does."""

import re
from dataclasses import dataclass, field

import pytest
from harness import PROGRAMS, WORKLOADS, python, record, source_of, tagged_line

PASS, FAIL, INCONCLUSIVE = 0, 1, 3
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
LINES_PER_FINDING = 30
HINTS = ("recording is not dying down", "graph memory pools keep growing", "the device has faulted")


@dataclass
class Case:
    """`run` is a workload or a C program, with its arguments. Any alarm but `rule` and `also` is a false one."""

    run: str
    status: int = PASS
    rule: str | None = None
    cause: str | None = None
    names: list[str] = field(default_factory=list)  # what the text must hold; @tag is the line tagged so
    blames: str | None = None  # the tag of the line that keeps inputs moving
    steps: int | None = None
    hint: str | None = None  # printed once by each process; a run that passes cleanly must print none
    ranks: int | None = None
    fresh: bool = False  # started as a user would start it, and not forked
    job_status: int | None = 0  # None: any
    env: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    also: list[tuple[str, str]] = field(default_factory=list)

    @property
    def source(self):
        program = self.run.split()[0]
        return WORKLOADS / program if program.endswith(".py") else source_of(f"{program}.c")

    @property
    def command(self):
        program, *arguments = self.run.split()
        return (
            python(program, *arguments, ranks=self.ranks)
            if program.endswith(".py")
            else [PROGRAMS / program, *arguments]
        )


def marked(name, run):
    return pytest.param(name, marks=[pytest.mark.slow] * run.split()[0].endswith(".py"))


def names_of(cases, chosen=None):
    """Parameters for a test. A case that runs PyTorch is slow."""
    return [marked(name, cases[name].run) for name in chosen or cases]


def verify(case, traces, env=None):
    job = record(traces, case.command, case.env | (env or {}), case.job_status, case.fresh)
    result = job.check(*case.options)
    expected = [*case.also, (case.rule, case.cause)] if case.rule else []
    assert [(alarm["rule"], alarm["cause"]) for alarm in result.alarms] == expected, result.text
    assert result.status == case.status, result.text
    assert len(result.text.splitlines()) <= LINES_PER_FINDING * max(len(expected), 1), result.text
    for name in case.names:
        spelled = tagged_line(case.source, name[1:]) if name.startswith("@") else name
        assert re.search(re.escape(spelled) + r"(?!\d)", result.text), result.text
    if case.blames:
        causes = [place for place in result.alarms[0]["locations"] if place["role"] == "cause"]
        blamed = [f"{place['file'].rsplit('/')[-1]}:{place['line']}" for place in causes]
        assert blamed == [tagged_line(case.source, case.blames)], result.text
    if case.steps:
        assert {process["steps"] for process in result.json["processes"]} == {case.steps}
    if case.hint:
        assert job.stderr.count(case.hint) == len(job.files), job.stderr
    elif case.status == PASS and not case.rule:
        assert not any(hint in job.stderr for hint in HINTS), job.stderr
    return result
