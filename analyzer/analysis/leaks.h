/* Memory that grows from step to step and does not level off. */
#pragma once

#include "model/job/places.h"
#include "rise.h"

#include <math.h>

enum growth_reason {
    GROWS_AS_LEAK,
    /* These end with the longest sequence. */
    GROWS_AS_ATTENTION_CACHE,
    GROWS_WITH_INPUTS,
    /* These take the source, a forecast or what follows to tell, so find_growth gives them as leaks. */
    GROWS_TO_LIMIT,
    GROWS_WITH_LAYERS,
    GROWS_WITH_TOKENS,
    GROWS_UNTIL_JOINED,
};

struct leak_site {
    const struct holder *holder; /* the fastest of the stacks at this place */
    struct place place;
    double bytes_per_step;
    uint64_t bytes;
    struct rise rise; /* of that stack */
};

struct leak {
    const struct process *process;
    const struct device *device;
    enum growing kind;
    enum growth_reason reason;
    double bytes_per_step;          /* 0 if there is no leak */
    VECTOR(struct leak_site) sites; /* fastest first; the caller releases them */
};

struct leak find_leak(const struct process *process, const struct device *device);
struct leak find_leak_of(const struct process *process, const struct device *device, enum growing kind);
struct leak find_growth(const struct process *process, const struct device *device, enum growing kind,
                        enum growth_reason reason);
/* For a stack whose blocks get larger, and no more in number. */
enum growth_reason reason_for_larger_blocks(const struct process *process, const struct holder *holder);
/* With only allocations to go by, the loop that makes a model's layers, or a cache for each, passes for the job's own.
 */
bool are_layers_of_one_model(const struct process *process, const struct holder *holder);
bool holder_leaks(const struct process *process, const struct holder *holder);
/* The rise of the device's floor after the first quarter of the run, whether or not it levels off; or the
 * rate of its leaks, if that is more. */
double growth_per_step(const struct process *process, const struct device *device);

/* The device's size, or 0 if it is unknown. */
uint64_t device_capacity(const struct process *process, const struct device *device);
/* Whether the job ran out of memory and did not get past that. */
bool ran_out_of_memory(const struct process *process);
