#include "readiness.h"

#include "load/second_pass.h"
#include "model/job/places.h"

enum { MOST_INPUTS = 64, MOST_SIZES = 256 };

#define OBSTACLE_WORDS(id, key, what, cure) {key, what, cure},
const struct obstacle_words obstacle_words[OBSTACLE_KINDS] = {OBSTACLES(OBSTACLE_WORDS)};

struct sighted {
    uint64_t key, last_step;
    struct obstacle obstacle;
    UT_hash_handle hh;
};

/* The sizes that a stack allocated in its first steady step. */
struct sizes {
    uint64_t key, first_step;
    number_list usual;
    UT_hash_handle hh;
};

struct input_tensor {
    uint64_t address;
    struct site site;
};

struct reading {
    const struct phase_time *time;
    struct sighted *sighted;
    struct sizes *sizes;
    uint64_t step, working_thread, varied_step;
    bool is_in_model;                   /* from a step's first call of a model to its optimizer or its end */
    VECTOR(struct input_tensor) inputs; /* made since, and still alive */
};

static void sight(struct reading *reading, enum obstacle_kind kind, struct site site)
{
    struct sighted *sighted = TABLE_ENSURE(reading->sighted, site_key(site, kind));
    sighted->obstacle = (struct obstacle){kind, site, sighted->obstacle.steps + (sighted->last_step != reading->step)};
    sighted->last_step = reading->step;
}

static bool is_usual(const struct sizes *sizes, uint64_t size)
{
    FOR_EACH(known, &sizes->usual) {
        struct size_sum usual = {0}, now = {0};
        size_sum_add(&usual, *known);
        size_sum_add(&now, size);
        if (!size_sums_differ(usual, now))
            return true;
    }
    return sizes->usual.count == MOST_SIZES;
}

/* All that follows the first such size in a step follows from it. */
static void check_size(struct reading *reading, struct site site, uint64_t size)
{
    struct sizes *sizes = TABLE_ENSURE(reading->sizes, site_key(site, 0));
    sizes->first_step = sizes->first_step ?: reading->step;
    if (is_usual(sizes, size))
        return;
    if (sizes->first_step == reading->step) {
        PUSH(&sizes->usual, size);
    } else if (reading->varied_step != reading->step) {
        reading->varied_step = reading->step;
        sight(reading, OBSTACLE_SHAPE, site);
    }
}

static void follow_inputs(struct reading *reading, const struct frame *stack, struct site site, uint64_t address,
                          bool is_steady)
{
    bool is_model = stack->model_call && !stack->optimizer_call;
    if (is_model && !reading->is_in_model) {
        for (size_t i = 0; is_steady && i < reading->inputs.count; i++)
            sight(reading, OBSTACLE_INPUT, reading->inputs.items[i].site);
        reading->inputs.count = 0;
    }
    reading->is_in_model = is_model || (reading->is_in_model && !stack->optimizer_call);
    if (!reading->is_in_model && !stack->optimizer_call && stack->own_frame && reading->inputs.count < MOST_INPUTS)
        PUSH(&reading->inputs, (struct input_tensor){address, site});
}

static void forget_input(struct reading *reading, uint64_t address)
{
    size_t kept = 0;
    FOR_EACH(input, &reading->inputs) {
        if (input->address != address)
            reading->inputs.items[kept++] = *input;
    }
    reading->inputs.count = kept;
}

static void after_record(void *state, const struct loader *loader, const struct record *record)
{
    struct reading *reading = state;
    const struct process *now = loader->process;
    const struct frame *stack = stack_of_work(loader->symbols, record);
    if (!stack)
        return;
    if (now->steps.step != reading->step) {
        reading->working_thread = loader->thread;
        reading->is_in_model &= !steps_are_marked(&now->steps);
        reading->inputs.count *= !steps_are_marked(&now->steps);
    }
    reading->step = now->steps.step;
    bool is_steady = reading->step >= reading->time->first_step && reading->step <= reading->time->last_step &&
                     now->phases.current && now->phases.current->key == reading->time->phase->key;
    struct site site = loader_site(loader, stack->id);
    if (stack->python_frame && !stack->in_backward && loader->thread != reading->working_thread) {
        if (is_steady && record->tag != TAG_tensor_free)
            sight(reading, OBSTACLE_THREAD, (struct site){stack->id, 0});
    } else if (record->tag == TAG_tensor_alloc) {
        reading->is_in_model &= stack->model_call || steps_are_marked(&now->steps);
        follow_inputs(reading, stack, site, record->tensor_alloc.address, is_steady);
        if (is_steady)
            check_size(reading, site, site_of(loader->symbols, record->tensor_alloc.site)->size);
    } else if (record->tag == TAG_tensor_free) {
        reading->is_in_model &= !stack->optimizer_call;
        forget_input(reading, record->tensor_free.address);
    } else if (record->tag == TAG_pageable_transfer && is_steady) {
        sight(reading, OBSTACLE_PAGEABLE, site);
    } else if (record->tag == TAG_host_wait && is_steady) {
        sight(reading, OBSTACLE_WAIT, site);
    }
}

/* PyTorch follows a pageable copy with a wait. */
static bool is_told_otherwise(const struct reading *reading, const struct obstacle *obstacle)
{
    return obstacle->kind == OBSTACLE_WAIT && TABLE_FIND(reading->sighted, site_key(obstacle->site, OBSTACLE_PAGEABLE));
}

obstacle_list find_obstacles(const struct process *process, const struct phase_time *time)
{
    struct reading reading = {.time = time};
    obstacle_list found = {0};
    struct sighted *listed = NULL;
    process_watch(process, (struct watcher){after_record, &reading});
    for (enum obstacle_kind kind = 0; kind < OBSTACLE_KINDS; kind++) {
        for (const struct sighted *sighted = reading.sighted; sighted; sighted = sighted->hh.next) {
            const struct obstacle *obstacle = &sighted->obstacle;
            if (obstacle->kind != kind || is_told_otherwise(&reading, obstacle) ||
                (kind == OBSTACLE_INPUT && 2 * obstacle->steps < time->steps))
                continue;
            if (!TABLE_ENSURE(listed, mix(place_key(place_of_site(process, obstacle->site)), kind))->last_step++)
                PUSH(&found, *obstacle);
        }
    }
    for (struct sizes *sizes = reading.sizes; sizes; sizes = sizes->hh.next)
        RELEASE(&sizes->usual);
    HASH_CLEAR(hh, reading.sizes);
    HASH_CLEAR(hh, reading.sighted);
    HASH_CLEAR(hh, listed);
    RELEASE(&reading.inputs);
    return found;
}
