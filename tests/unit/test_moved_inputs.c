#include "unit.h"

#include "analyzer/evidence/moved_inputs.c"
#include "made_up.h"

/* A line's allocations changed in so many steps, and a recording followed each time. */
struct tendency {
    enum change change;
    uint64_t steps;
    bool is_far;
};

static suspect_list suspects_among(struct tendency first, struct tendency second)
{
    struct process *process = new_process();
    const struct tendency habits[] = {first, second};
    for (uint32_t i = 0; i < COUNT_OF(habits); i++) {
        struct origin origin = {.stack = i + 1, .near_moved_inputs = !habits[i].is_far};
        origin.changes[habits[i].change] = (struct change_tally){habits[i].steps, habits[i].steps, 0};
        PUSH(&process->churn.by_stack, KEEP_COPY(origin));
    }
    suspect_list suspects = find_suspects(process);
    return *(suspect_list *)KEEP_COPY(suspects);
}

static struct tendency growth_in(uint64_t steps)
{
    return (struct tendency){CHANGE_GROWTH, steps, false};
}

TEST(a_suspect_has_changed_more_than_once_and_is_not_far_behind_the_first)
{
    EITHER_SIDE(CHANGES_TO_SUSPECT, suspects_among(growth_in(2), growth_in(0)).count,
                suspects_among(growth_in(1), growth_in(0)).count);
    EITHER_SIDE(SECOND_SUSPECT_FACTOR, suspects_among(growth_in(30), growth_in(10)).count == 2,
                suspects_among(growth_in(31), growth_in(10)).count == 2);
}

/* Whether this change, in 1,000 steps, is blamed before growth in fewer. */
static bool comes_first(enum change change, bool is_far, uint64_t steps_of_growth)
{
    suspect_list suspects = suspects_among((struct tendency){change, 1000, is_far}, growth_in(steps_of_growth));
    return suspects.count && suspects.items[0].place.line == 1;
}

TEST(the_surer_kinds_of_change_are_blamed_first)
{
    EITHER_SIDE(SUSPICION_OF_GROWTH + SUSPICION_OF_SIZE, comes_first(CHANGE_SIZE, false, 899),
                comes_first(CHANGE_SIZE, false, 901));
    EITHER_SIDE(SUSPICION_OF_COUNT, comes_first(CHANGE_COUNT, false, 799), comes_first(CHANGE_COUNT, false, 801));
    EITHER_SIDE(SUSPICION_OF_LIFETIME, comes_first(CHANGE_LIFETIME, false, 699),
                comes_first(CHANGE_LIFETIME, false, 701));
    EITHER_SIDE(SUSPICION_OF_EFFECT, comes_first(CHANGE_ORDER, false, 49), comes_first(CHANGE_ORDER, false, 51));
    EITHER_SIDE(SUSPICION_IF_FAR, comes_first(CHANGE_GROWTH, true, 99), comes_first(CHANGE_GROWTH, true, 101));
}

static bool is_listed_beside_100_moves(uint64_t moves)
{
    struct finding *finding = new_finding(new_process());
    struct recording *recording = keep(sizeof *recording);
    for (uint64_t i = 0; i < 100 + moves; i++)
        PUSH(&recording->moved, (struct moved_input){.stack = i < 100 ? 1 : 2, .size = 512});
    explain_moved_inputs(finding, &(recording_list){.items = (void *)&recording, .count = 1});
    return count_subjects(finding, "moved") == 2;
}

TEST(a_buffer_that_seldom_moves_is_left_out)
{
    EITHER_SIDE(LISTED_BUFFER_PERCENT, is_listed_beside_100_moves(10), is_listed_beside_100_moves(9));
}
