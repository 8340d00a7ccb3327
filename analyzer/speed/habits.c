#include "habits.h"

#include "model/job/places.h"
#include "thresholds.h"

struct line {
    uint64_t key, count, largest;
    struct site site;
    UT_hash_handle hh;
};

bool is_eager_by_design(const struct frame *stack)
{
    return (stack->deeper.is_driven && (!stack->model_call || stack->optimizer_call)) ||
           stack->routines & routines_that(ROLE_EAGER_BY_DESIGN) || stack->in_compiler;
}

struct line_habit strongest_habit(const struct process *process, enum habit_kind kind)
{
    const struct step_log *log = &process->step_log;
    struct line *lines = NULL, *strongest = NULL;
    uint64_t all = 0;
    for (const struct habit *habit = log->steps >= STEPS_TO_JUDGE_SPEED ? log->habits : NULL; habit;
         habit = habit->hh.next) {
        const struct frame *stack = frame_of(&process->symbols, habit->site.stack);
        if (habit->kind != kind || 2 * habit->steps < log->steps || is_eager_by_design(stack) ||
            stack->in_cudagraph_trees)
            continue;
        struct line *line = TABLE_ENSURE(lines, place_key(place_of_site(process, habit->site)));
        line->site = habit->count > line->largest ? habit->site : line->site;
        line->largest = MAX(line->largest, habit->count);
        line->count += rounded_ratio(habit->count, habit->steps);
        all += rounded_ratio(habit->count, habit->steps);
        strongest = !strongest || line->count > strongest->count ? line : strongest;
    }
    HASH_CLEAR(hh, lines);
    return strongest ? (struct line_habit){strongest->site, strongest->count, all, step_log_usual_time(log)}
                     : (struct line_habit){0};
}

uint64_t share_of_step(uint64_t microseconds, uint64_t step_microseconds)
{
    return MIN(rounded_ratio(100 * microseconds, step_microseconds), 100);
}
