/* What a rule reports. Rules put words and figures in here; they know nothing of terminals or JSON. */
#pragma once

#include "model/job/job.h"
#include "model/job/places.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };
/* Against the baseline */
enum standing { STANDING_NONE, STANDING_NEW, STANDING_KNOWN, STANDING_WORSE };

enum rule_id {
#define RULE(id, name, severity, summary) RULE_##id,
#include "rules.def"
    RULE_COUNT
};

struct rule {
    const char *name, *summary;
    enum severity severity;
};

extern const struct rule rules[RULE_COUNT];
/* Fails, with the names that exist, if this is not one of them. */
enum rule_id rule_named(const char *name);
const char *severity_name(enum severity severity);

/* A line with an empty label goes on from the one above. */
struct finding_line {
    const char *label, *text;
};

struct location {
    const char *role;
    struct place place;
};

struct figure {
    const char *name;
    uint64_t value;
};

struct finding {
    enum rule_id rule;
    enum severity severity; /* the rule's, unless the rule changes it */
    const char *cause;      /* NULL if the rule has no causes */
    const char *headline;
    process_list processes;
    VECTOR(struct finding_line) lines;
    VECTOR(struct location) locations;
    VECTOR(struct figure) figures;
    /* For finding_at: the place that it is about, the first thing seen there, and how many that process had. */
    struct place place;
    const void *subject;
    uint64_t count;
    number_list steps; /* those in which any of the processes did what is reported */
    /* Findings of a rule that have the same key are one. When summaries are merged, the weightiest speaks for all. */
    uint64_t key, weight[2], serial;
    /* Set by the gate, and not by rules. */
    enum standing standing;
    bool fails;
};

typedef VECTOR(struct finding *) finding_list;

struct finding *finding_add(finding_list *findings, enum rule_id rule, const char *cause);
bool has_finding(const finding_list *findings, enum rule_id rule);
/* "steps 2-5, 51-53" */
const char *name_steps(const number_list *steps);
/* Adds the process to this rule's finding about this place, which is made if there is none. */
void finding_at(finding_list *findings, enum rule_id rule, struct process *process, struct place place,
                const void *subject);
/* Adds the process, unless it was the last to be added. */
void finding_include(struct finding *finding, struct process *process);
PRINTF(3) void finding_line(struct finding *finding, const char *label, const char *format, ...);
void finding_figure(struct finding *finding, const char *name, uint64_t value);
/* Adds an indented line for the user's own frame, and one for the frames that called it. */
void finding_point_to(struct finding *finding, const char *role, const struct process *process, uint32_t stack,
                      uint32_t context);
/* Notes a location, and gives "train.py:60  loss = ...", or the name alone if the source is not at hand. */
const char *finding_cite(struct finding *finding, const char *role, const struct process *process, struct place place);
