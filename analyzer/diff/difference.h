/* How two runs, or two recordings, differ. Comparisons put words and figures in here, and print nothing. */
#pragma once

#include "analysis/profile.h"
#include "model/job/job.h"

enum side { SIDE_A, SIDE_B, SIDES };
#define FOR_EACH_SIDE(side) for (enum side side = SIDE_A; side < SIDES; side++)

/* TOPIC(id, name, is_setup), in the order in which they matter. */
#define TOPICS(TOPIC) \
    TOPIC(FINDINGS, "findings", false) \
    TOPIC(PRECISION, "precision", false) \
    TOPIC(ATTENTION, "attention", false) \
    TOPIC(COMPILE, "compile", false) \
    TOPIC(GROWTH, "growth", false) \
    TOPIC(VERSIONS, "versions", true) \
    TOPIC(DEVICES, "devices", true) \
    TOPIC(SETTINGS, "settings", true) \
    TOPIC(COLLECTIVES, "collectives", false) \
    TOPIC(GRAPHS, "graphs", false) \
    TOPIC(KERNELS, "kernels", false) \
    TOPIC(MEMORY, "memory", false) \
    TOPIC(STRUCTURE, "structure", false) \
    TOPIC(SHAPES, "shapes", false) \
    TOPIC(ARGUMENTS, "arguments", false) \
    TOPIC(ADDRESSES, "addresses", false)

#define TOPIC_ID(id, name, is_setup) TOPIC_##id,
enum topic { TOPICS(TOPIC_ID) TOPIC_COUNT };

struct contrast {
    const char *subject;
    const char *values[SIDES]; /* NULL: that side has no such thing */
    bool has_figures;
    double figures[SIDES];
    const char *detail; /* what is too long for a table, such as a kernel's whole name; or NULL */
    double weight;      /* heavier changes come first */
};

struct difference {
    enum topic topic;
    const char *headline;
    VECTOR(struct contrast) changes;
    process_list processes; /* those of A that differ in this way from their counterparts */
};

typedef VECTOR(struct difference) difference_list;

const char *topic_name(enum topic topic);
bool topic_is_setup(enum topic topic);

void add_change(struct difference *difference, const char *subject, const char *a, const char *b);
/* `spell` puts a figure into words. Returns the change, which is valid until the next is added. */
struct contrast *add_figures(struct difference *difference, const char *subject, const struct amount amounts[SIDES],
                             const char *spell(double));
/* Sorts its changes, and adds it to the list unless it has neither those nor a headline. */
void add_difference(difference_list *list, struct difference difference);
void release_differences(difference_list *list);

const char *spell_count(double count);
const char *spell_bytes(double bytes);
/* Whether counts for a step differ by more than chance would explain. */
bool counts_differ(const struct amount counts[SIDES]);

/* The comparisons of a pair of processes, each in the file of its name. */
void compare_setup(difference_list *list, const struct profile pair[SIDES]);
void compare_kernels(difference_list *list, const struct profile pair[SIDES]);
void compare_graphs(difference_list *list, const struct profile pair[SIDES]);
void compare_collectives(difference_list *list, const struct profile pair[SIDES]);
void compare_memory(difference_list *list, const struct profile pair[SIDES]);
