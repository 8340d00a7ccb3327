"""usage: conda_create.py PREFIX SPECIFICATION...

Installs packages from conda-forge with py-rattler, for machines that have no conda client. GRAPHWATCH_CHANNEL names
a mirror.
"""

import asyncio
import importlib
import os
import sys


async def create(prefix: str, specifications: list[str]) -> None:
    rattler = importlib.import_module("rattler")  # installed on demand, so the type checker may not have it
    channel = os.environ.get("GRAPHWATCH_CHANNEL") or "conda-forge"
    packages = await rattler.solve([channel], specifications, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # rattler's worker threads can crash an interpreter that is finalising
