/* What graphwatch doctor finds out about this machine. */
#pragma once

#include "support/base.h"

#include <jansson.h>

enum health { HEALTH_OK, HEALTH_NOTE, HEALTH_WARNING, HEALTH_PROBLEM };

struct observation {
    const char *subject, *text;
    enum health health;
};

typedef VECTOR(struct observation) observation_list;

PRINTF(4) void observe(observation_list *list, const char *subject, enum health health, const char *format, ...);

struct probe {
    json_t *facts;       /* NULL if the command failed */
    const char *failure; /* how it ended */
    const char *said;    /* its last line of other output, or "" */
};

/* Runs a command that prints a line of JSON, under the shim unless that is NULL. Its traces are thrown away. */
struct probe run_probe(const char *shim, const char *const command[]);
/* "" if the probe does not say. */
const char *fact(const json_t *facts, const char *name);

static inline bool is_so(const json_t *facts, const char *name)
{
    return json_is_true(json_object_get(facts, name));
}

/* Set for the copy of graphwatch that looks at the driver, which then calls print_driver_facts. */
#define PROBE_VARIABLE "GRAPHWATCH_DOCTOR_PROBE"
int print_driver_facts(void);

/* Returns the shim's path if it loads, and else NULL. */
const char *examine_shim_and_driver(observation_list *list);
/* `python` is NULL for the one on PATH. */
void examine_python(observation_list *list, const char *shim, const char *python);
void examine_folder(observation_list *list, const char *folder);
