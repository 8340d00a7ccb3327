"""A pytest plug-in that starts aarch64 programs under qemu-user, so that the suite's C tests run unchanged.

Nothing is registered with the kernel, so an aarch64 program starts only if it is named on a test's command line. A test
that needs more, such as the shim in this machine's PyTorch, is skipped with the reason.
"""

import os
import shutil
import subprocess

import pytest

pytest.register_assert_rewrite("harness", "shim_harness")
import harness  # noqa: E402
import shim_harness  # noqa: E402

AARCH64 = 183
NATIVE_DEVICE, DEVICE = str(shim_harness.STAND_IN), str(harness.BUILD / "device")
SIMULATE, EMULATE = str(harness.ROOT / "scripts" / "simulate"), str(harness.BUILD / "emulate")
SKIPPED = {
    "test_awkward_folders_work": "preloads the shim into one of this machine's programs",
    "test_the_user_can_lift_the_limits": "qemu takes much of the address space that the test allows",
    "test_the_first_fault_is_told_once_and_survives_an_abort": "qemu adds a line of its own to an abort",
    "test_exec_gives_each_program_its_own_trace": "needs an emulated program to start another",
    "test_short_lived_threads_leave_no_memory_behind": "qemu itself keeps memory for each thread",
    "test_a_limit_that_comes_later[limit_file_size_to_nothing-27]": "qemu makes /proc/self/maps by writing a file",
    "test_what_only_claims_to_be_large_is_simply_read[the_largest_ids]": "qemu takes much of the address space allowed",
    "test_only_the_last_of_torchruns_attempts_is_judged": "needs this machine's torchrun to start an aarch64 program",
    "test_each_history_gets_its_true_verdict": "needs more addresses than the stand-in is given under qemu",
    "test_two_splits_that_are_pending_keep_their_identities": "qemu has no process_vm_readv",
    "test_the_job_sees_of_a_signal_what_it_saw_without_the_shim": "qemu spins on an ignored SIGBUS, also with no shim",
    "test_faulthandler_tells_of_the_jobs_fault_and_not_of_the_traces": "needs this machine's Python on the device",
}
# These make millions of events, or start a thousand processes. One healthy run past the size cap stands for them.
TAKE_MINUTES = (
    "test_a_long_read_has_a_progress_bar_on_a_terminal_only",
    "test_each_allocation_of_the_shim_fails_in_turn",
    "test_sigkill_at_a_thousand_random_moments",
    "test_a_queued_event_has_its_stack_past_the_size_cap",
    "test_each_epoch_defines_what_it_uses_restates_what_is_alive_and_closes_with_totals",
    "test_each_epoch_restates_the_last_sample",
    "test_a_healthy_run_passes_with_its_totals[buffered]",
    "test_a_leak_keeps_its_line_its_rate_and_its_total",
    "test_what_was_allocated_once_in_the_dropped_part_has_its_line_and_is_no_leak",
    "test_a_stale_address_keeps_its_places",
    "test_an_update_in_the_dropped_part_counts",
    "test_a_loop_keeps_its_whole_history",
    "test_a_history_that_does_not_fit_is_said_to_lack_recordings",
    "test_ever_new_sizes_do_not_grow_the_shim",
    "test_a_job_is_read_while_it_runs_and_after_it_is_killed",
    "test_a_hang_after_many_dropped_collectives",
)
SKIPPED |= dict.fromkeys(TAKE_MINUTES, "takes minutes under qemu")
START_THEMSELVES = ("sharing",)
USUAL_GIB, WHOLE_CARD_GIB = "4", "96"  # qemu takes time and memory for each page that is reserved
INHERITED = ("QEMU_LD_PREFIX", "SIM_ADDRESSES_GIB")


def is_foreign(word):
    if not shutil.which(word) or ".so" in os.path.basename(word):
        return False
    with open(shutil.which(word), "rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18] == AARCH64


def emulated(command, variables):
    libraries = variables.get("LD_LIBRARY_PATH", "").replace(NATIVE_DEVICE, DEVICE)
    if command[0] == SIMULATE:
        command, libraries = command[1:], f"{DEVICE}:{libraries}".rstrip(":")
        if not is_foreign(command[0]) and command != ["env", "-0"]:
            pytest.skip("needs one of this machine's programs on the device")
    if libraries:
        variables["LD_LIBRARY_PATH"] = libraries
    if not is_foreign(command[0]):
        if str(harness.BUILD) in " ".join([variables.get("LD_PRELOAD", ""), *command[1:]]):
            pytest.skip("needs one of this machine's programs to load or start one of aarch64's")
        return command
    if command[1:2] == ["doctor"] or (command[1:2] == ["run"] and not any(map(is_foreign, command[1:]))):
        pytest.skip("needs the analyzer to start this machine's programs, or itself")
    if os.path.basename(command[0]) in START_THEMSELVES:
        pytest.skip("needs an emulated program to start another")
    variables |= {name: os.environ[name] for name in INHERITED if name not in variables}
    return [part for word in command for part in ([EMULATE, word] if is_foreign(word) else [word])]


class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, env=None, **options):
        variables = {name: str(value) for name, value in (os.environ if env is None else env).items()}
        if not isinstance(command, str):
            command = emulated(list(map(os.fsdecode, command)), variables)
        super().__init__(command, *arguments, env=variables, **options)


def pytest_runtest_setup(item):
    if reason := SKIPPED.get(item.name) or SKIPPED.get(item.originalname):
        pytest.skip(reason)
    os.environ["SIM_ADDRESSES_GIB"] = WHOLE_CARD_GIB if "until-full" in item.name else USUAL_GIB


os.environ["SIM_ADDRESSES_GIB"] = USUAL_GIB
subprocess.Popen = Popen
shim_harness.STAND_IN = harness.BUILD / "device"
