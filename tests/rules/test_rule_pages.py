"""Each rule's page has the same parts, and its two programs do as it says."""

import re

import pytest
from harness import ROOT, WORKLOADS, check, graphwatch, python, record
from ranks_harness import IMPATIENT, Ranks, run_to_end

PAGES = {page.stem: page.read_text() for page in sorted((ROOT / "docs" / "rules").glob("*.md"))}
SECTIONS = ["Symptom", "Cause", "Faulty program", "Fixed program"]
# A program that opens with this line runs in one process. The others need several ranks.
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
    found = [
        finding["rule"] for finding in faulty.json["findings"] if finding["rule"] == rule or finding in faulty.alarms
    ]
    assert found == [rule], faulty.text
    assert (fixed.json["findings"], fixed.status) == ([], 0), fixed.text


OLD_NCCL = {"SIM_NCCL_VERSION": 22703}


def assert_passes(traces):
    result = check("--allow-no-graphs", traces)
    assert (result.alarms, result.status) == ([], 0), result.text


@pytest.mark.parametrize("rule", [rule for rule in PAGES if rule not in RUNNABLE])
@pytest.mark.standin
@pytest.mark.slow
def test_likewise_for_ranks_and_the_fixed_program_also_passes_alone(rule, tmp_path):
    for kind in ("Faulty", "Fixed"):
        (tmp_path / f"{kind}.py").write_text(program_of(rule, kind))
    ranks = int(re.match(r"# torchrun --nproc-per-node (\d)", program_of(rule, "Faulty"))[1])
    variables = OLD_NCCL if rule == "split-collective-buffer" else {}
    with Ranks(tmp_path / "faulty", str(tmp_path / "Faulty.py"), ranks, **variables) as job:
        job.wait_until(lambda text: f"[{rule}]" in text, *IMPATIENT)
    for size in (1, ranks):
        assert_passes(run_to_end(tmp_path / str(size), str(tmp_path / "Fixed.py"), size, **variables))


CURES = re.findall(r"^def (\w+)\(\):\n    \"\"\"([\w-]+): (.*)\"\"\"", (WORKLOADS / "cures.py").read_text(), re.M)


@pytest.mark.parametrize(
    ("cure", "rule", "words", "size"),
    [(*cure, size) for cure in CURES for size in ((1,) if cure[1] in RUNNABLE else (1, 2))],
    ids=lambda value: value if re.fullmatch(r"\w+", str(value)) else "",
)
@pytest.mark.standin
@pytest.mark.slow
def test_the_cures_that_a_page_gives_in_words(cure, rule, words, size, tmp_path):
    assert words in " ".join(PAGES[rule].split())
    assert_passes(run_to_end(tmp_path, f"cures.py {cure}", size))
