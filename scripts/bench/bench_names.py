"""Measures the walks over Python's objects. docs/benchmarks.md gives the method."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench import ROOT, environment, records, verdict

SECONDS, SHORT_SECONDS = 300, 10
TARGET_MS, TARGET_SHARE = 20, 0.001
HEAPS = {"a plain heap": 0, "10 million objects": 10_000_000}

TRAINING = """
import gc, sys, time, torch
gc.disable()  # one collection of the large heap takes seconds
samples = [[index] for index in range(int(sys.argv[1]))]
model = torch.nn.Sequential(*(torch.nn.TransformerEncoderLayer(256, 4, 1024) for _ in range(8))).cuda()
optimizer, losses, end = torch.optim.AdamW(model.parameters()), [], time.monotonic() + int(sys.argv[2])
while time.monotonic() < end:
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        loss = model(torch.randn(128, 8, 256, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.detach())
"""


def describe(title: str, trace: Path) -> None:
    parsed = [fields for _, fields in records(trace, "walk_end", "holder") if fields]
    if not any(fields.get("path") == "losses[*]" for fields in parsed):
        sys.exit(f"bench: with {title}, no walk found the losses")
    walks = [(fields["time"] / 1e6, fields["microseconds"] / 1e6) for fields in parsed if "objects" in fields]
    longest = 1000 * max(length for _, length in walks)
    share = sum(length for _, length in walks) / walks[-1][0]
    early = sum(length for time, length in walks if time <= SHORT_SECONDS) / SHORT_SECONDS
    print(
        f"{title:20}{len(walks)} walks, the longest {longest:.1f} ms   {TARGET_MS} ms: {verdict(longest <= TARGET_MS)}"
    )
    print(f"{'':20}{share:.3%} of {SECONDS} s   {TARGET_SHARE:.1%}: {verdict(share <= TARGET_SHARE)}")
    print(f"{'':20}{early:.3%} of the first {SHORT_SECONDS} s")


def main() -> None:
    for title, objects in HEAPS.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [f"{ROOT}/scripts/simulate", "python", "-c", TRAINING, str(objects), str(SECONDS)]
            subprocess.run(command, env=environment(Path(folder)), check=True)
            describe(title, *Path(folder).iterdir())


if __name__ == "__main__":
    main()
