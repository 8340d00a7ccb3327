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


@pytest.mark.parametrize("rule", RUNNABLE)
@pytest.mark.slow
def test_the_faulty_program_breaks_its_rule_and_the_fixed_one_passes(rule, tmp_path):
    for kind in ("Faulty", "Fixed"):
        (tmp_path / f"{kind}.py").write_text(program_of(rule, kind))
        record(tmp_path / kind, python(tmp_path / f"{kind}.py"), status=None if kind == "Faulty" else 0)
    baseline = tmp_path / "baseline.json"
    baseline.write_text(graphwatch("check", "--json", tmp_path / "Fixed").stdout)
    words = COMMAND.match(program_of(rule, "Faulty"))[1].split()
    options = [baseline if word == baseline.name else word for word in words]
    faulty, fixed = (check(*options, tmp_path / kind) for kind in ("Faulty", "Fixed"))
    assert [finding["rule"] for finding in faulty.json["findings"]] == [rule], faulty.text
    assert (fixed.json["findings"], fixed.status) == ([], 0), fixed.text
