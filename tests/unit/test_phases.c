#include "unit.h"

#include "analyzer/load/loader.c"
#include "made_up.h"

/* An engine makes two steps, so long apart. */
static size_t phases_with_pause(uint64_t microseconds)
{
    struct process *process = new_process();
    struct loader loader = {.process = process, .symbols = &process->symbols};
    struct frame *lines = process->symbols.frames.items;
    lines[1].step_line = lines[1].calls = process->steps.step_line = 1;
    process->steps.routines = routines_that(ROLE_MAKES_ENGINE_STEP);
    steps_switch_thread(&process->steps, 1);
    for (int step = 0; step < 2; step++, loader.time += microseconds) {
        loader_advance(&loader, &lines[1], ACTIVITY_ALLOCATE, 0);
        loader_advance(&loader, &lines[2], ACTIVITY_ALLOCATE, 0);
    }
    return HASH_COUNT(process->phases.all);
}

TEST(a_server_is_idle_between_steps_that_lie_far_apart)
{
    EITHER_SIDE(IDLE_SERVER, phases_with_pause(1000000) == 2, phases_with_pause(999999) == 2);
}

static const char *shortened(const char *name)
{
    struct phases phases = {0};
    phases_note_test(&phases, name);
    return phases.test;
}

TEST(a_test_goes_by_its_function_and_its_parameters)
{
    assert_string_equal(shortened("tests/test_a.py::Suite::test_b[x::y-(1)] (call)"), "test_b[x::y-(1)]");
    assert_string_equal(shortened("test_a.py::test_b (setup)"), "test_b");
    assert_null(shortened(""));
}
