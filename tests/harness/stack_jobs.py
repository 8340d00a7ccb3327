"""Jobs on other people's libraries, unmodified, and what graphwatch must say of each."""

import json
from dataclasses import dataclass, field

from harness import ROOT, check

PROGRAMS, STORED = ROOT / "tests/stacks/programs", ROOT / "tests/stacks/traces"


@dataclass
class Job:
    """`run` is a program of tests/stacks/programs with its arguments, or `serve` or `titan` with theirs."""

    run: list[str]
    steps: range | None = None
    processes: int = 1
    torchrun: bool = False
    env: dict[str, str] = field(default_factory=dict)
    rule: str | None = None
    cause: str | None = None
    function: str | None = None  # of the user's innermost line
    holder: str | None = None  # the end of its path
    says: list[str] = field(default_factory=list)
    ending: str = "passes"  # or fails, or hangs

    @property
    def serves(self):
        return self.run[0] in ("serve", "vllm_offline.py")


def job(run, steps=None, **others):
    words = run.split() if isinstance(run, str) else run
    return Job(words, range(steps, steps + 1) if isinstance(steps, int) else steps, **others)


def offline(*arguments, **engine):
    return ["vllm_offline.py", json.dumps(engine), *arguments]


TWO, PAIR = {"processes": 2, "torchrun": True}, {"processes": 2}
# An engine in a process of its own may start on a batch before all of its requests have come.
BATCHES = range(80, 101)
IN_PROCESS = {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
PIECEWISE = {"cudagraph_mode": "PIECEWISE", "cudagraph_capture_sizes": [1, 2, 4, 8]}
PLUGIN = "serving_plugin.Worker"

HEALTHY = {
    "trainer": job("hf_trainer.py plain", 30),
    "trainer-compiled": job("hf_trainer.py compiled", 100),
    "trainer-fsdp2": job("hf_trainer.py fsdp2", 30, **TWO),
    "trainer-evaluated": job("hf_trainer.py evaluated", 30),
    "trainer-predicts": job(
        "hf_trainer.py predicts",
        20,
        rule="memory-growth",
        says=["note[memory-growth]", "parts of one result", "eval_accumulation_steps"],
    ),
    "generate": job("hf_generate.py", 180),
    "lightning": job("lightning_fit.py 1", 30),
    "lightning-ddp": job("lightning_fit.py 2", 30, **PAIR),
    "lightning-adversarial": job("lightning_fit.py 1 adversarial", 60),
    "zero-2": job("deepspeed_zero.py 2", 30, **TWO),
    "zero-3": job("deepspeed_zero.py 3", 30, **TWO),
    "torchtitan": job("titan", 20, torchrun=True),
    "torchtitan-fsdp2": job("titan", 20, **TWO),
    "timm": job("timm_train.py", 30),
    "vllm-offline": job(offline(), BATCHES),
    "vllm-offline-2": job(offline(tensor_parallel_size=2), BATCHES, **PAIR),
    "vllm-piecewise": job(offline(attention_backend="TRITON_ATTN", compilation_config=PIECEWISE), 80, env=IN_PROCESS),
    "vllm-sleep": job(offline("sleeps", enable_sleep_mode=True), BATCHES),
    "vllm-server": job("serve", 100),
    "vllm-server-2": job("serve --tensor-parallel-size 2", 100, **PAIR),
}

LEAK = {"rule": "memory-growth"}
PLUGIN_LEAK = LEAK | {"function": "execute_model", "holder": "states[*]"}
SHAPES = {"rule": "unbounded-rerecord", "cause": "shape"}
MISMATCH = {"rule": "collective-mismatch", "ending": "hangs"}
EXTENDED = "titan --experimental.custom_import titan_extension"

FAULTY = {
    "vllm-idle": job(
        offline("idles", max_num_seqs=64, compilation_config=PIECEWISE | {"cudagraph_capture_sizes": [*range(1, 61)]}),
        0,
        env=IN_PROCESS,
        says=["no graph launch was seen"],
    ),
    "trainer-leak": job(
        "hf_trainer.py plain faulty",
        30,
        **LEAK,
        function="compute_loss",
        holder="kept[*]",
        says=["LlamaForCausalLM.forward"],
    ),
    "trainer-padding": job(
        "hf_trainer.py compiled faulty", 100, **SHAPES, says=["Trainer.training_step", "pad_to_multiple_of"]
    ),
    "trainer-callback": job("hf_trainer.py fsdp2 faulty", 30, **TWO, **LEAK, function="on_step_end", holder="kept[*]"),
    "trainer-results": job(
        "hf_trainer.py evaluated faulty",
        env={"SIM_MEMORY_MIB": "1200"},
        ending="fails",
        rule="out-of-memory",
        cause="results",
        says=["nested_concat", "eval_accumulation_steps"],
    ),
    "generate-caches": job("hf_generate.py faulty", rule="unbounded-rerecord", says=["_sample", "one StaticCache"]),
    "lightning-leak": job("lightning_fit.py 1 faulty", 30, **LEAK, function="training_step", holder=".predictions[*]"),
    "lightning-log": job("lightning_fit.py 2 faulty", **PAIR, **MISMATCH, says=["(lightning)", "rank_zero_only"]),
    "zero-2-leak": job("deepspeed_zero.py 2 faulty", 30, **TWO, **LEAK, function="forward", holder="activations[*]"),
    "zero-3-branch": job("deepspeed_zero.py 3 faulty", **TWO, **MISMATCH, function="forward", says=["set_z3_leaf"]),
    "torchtitan-extension": job(EXTENDED, 20, torchrun=True, **LEAK, function="remember", holder="histograms[*]"),
    "torchtitan-fsdp2-extension": job(EXTENDED, 20, **TWO, **LEAK, function="remember", holder="histograms[*]"),
    "timm-leak": job("timm_train.py faulty", 30, **LEAK, function="remember", holder="history[*]"),
    "vllm-offline-plugin": job(offline(worker_cls=PLUGIN), BATCHES, **PLUGIN_LEAK),
    "vllm-offline-2-plugin": job(offline(worker_cls=PLUGIN, tensor_parallel_size=2), BATCHES, **PAIR, **PLUGIN_LEAK),
    "vllm-server-plugin": job(f"serve --worker-cls {PLUGIN}", 100, **PLUGIN_LEAK),
    "vllm-server-2-plugin": job(f"serve --worker-cls {PLUGIN} --tensor-parallel-size 2", 100, **PAIR, **PLUGIN_LEAK),
    "vllm-parent-fails": job(offline("fails"), BATCHES, ending="fails", says=["its parent", "exited with status 1"]),
}

JOBS = HEALTHY | FAULTY


def options_for(name):
    return ["--no-recordings-after", "1", "--max-memory", "3GiB"] if JOBS[name].serves else ["--allow-no-graphs"]


def verify(name, traces):
    expected, result = JOBS[name], check(*options_for(name), traces)
    steps = [process["steps"] for process in result.json["processes"]]
    assert len(steps) == expected.processes, result.text
    assert expected.steps is None or all(count in expected.steps for count in steps), result.text
    assert all(words in result.text for words in expected.says), result.text
    assert not any(words in result.text for words in ("<string>", "multiprocessing", "move the work")), result.text
    if name in HEALTHY:
        # Kernels take no time here, so a loader without workers may truly take a quarter of a step.
        others = [
            finding for finding in result.json["findings"] if finding["rule"] not in ("input-wait", expected.rule)
        ]
        assert (result.status, others) == (0, []), result.text
    elif not expected.rule:
        assert (result.status, result.alarms) == (3, []), result.text
    else:
        (finding,) = (alarm for alarm in result.alarms if alarm["rule"] == expected.rule)
        assert result.status == 1 and finding["cause"] == (expected.cause or finding["cause"]), result.text
        place = finding["locations"][0]
        assert "tests/stacks/programs/" in place["file"], result.text
        assert place["function"] == (expected.function or place["function"]), result.text
        if expected.holder:
            assert any(tensor["path"].endswith(expected.holder) for tensor in finding["tensors"]), result.text
