"""Each rule's page has the same parts, and its two programs do as it says."""

import re

import pytest
from harness import ROOT, check, graphwatch, python, record

PAGES = {page.stem: page.read_text() for page in sorted((ROOT / "docs" / "rules").glob("*.md"))}
SECTIONS = ["Symptom", "Cause", "Faulty program", "Fixed program"]
# A program that opens with this line runs in one process. The others need several ranks, and have tests of their own.
COMMAND = re.compile(r"# graphwatch run --check (.*)-- python example\.py\n")


def program_of(rule, kind):
    section = PAGES[rule].partition(f"\n## {kind} program\n")[2].partition("\n## ")[0]
    return section.partition("```python\n")[2].partition("```")[0]


RUNNABLE = [rule for rule in PAGES if COMMAND.match(program_of(rule, "Faulty"))]


@pytest.mark.parametrize("rule", PAGES)
def test_a_page_has_symptom_cause_and_both_programs(rule):
    assert PAGES[rule].startswith(f"# {rule}\n")
    assert [heading for heading in re.findall(r"^## (.*)", PAGES[rule], re.M) if heading in SECTIONS] == SECTIONS
    faulty, fixed = program_of(rule, "Faulty"), program_of(rule, "Fixed")
    assert faulty and fixed and faulty != fixed
    assert rule in RUNNABLE or "torch.distributed" in faulty
    for program in (faulty, fixed):
        compile(program, rule, "exec")


def test_the_faulty_programs_break_their_rules_and_the_fixed_ones_pass(tmp_path):
    scripts = []
    for rule in RUNNABLE:
        for kind in ("Faulty", "Fixed"):
            scripts.append(tmp_path / rule / kind / "example.py")
            scripts[-1].parent.mkdir(parents=True)
            scripts[-1].write_text(program_of(rule, kind))
    record(tmp_path / "parent", python("run_examples.py", *scripts))
    found, texts = {}, ""
    for rule in RUNNABLE:
        baseline = tmp_path / rule / "baseline.json"
        baseline.write_text(graphwatch("check", "--json", tmp_path / rule / "Fixed").stdout)
        words = COMMAND.match(program_of(rule, "Faulty"))[1].split()
        options = [baseline if word == baseline.name else word for word in words]
        faulty, fixed = (check(*options, tmp_path / rule / kind) for kind in ("Faulty", "Fixed"))
        found[rule] = [finding["rule"] for finding in faulty.json["findings"]], fixed.json["findings"], fixed.status
        texts += faulty.text + fixed.text
    assert found == {rule: ([rule], [], 0) for rule in RUNNABLE}, texts
