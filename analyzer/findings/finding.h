/* A finding is data until it is printed. Folding, --ignore, baselines and summaries all work on this, and the rule's
 * `word` function makes sentences of it at the very end. */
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
/* RULE_COUNT if there is none. */
enum rule_id rule_with_name(const char *name);
const char *severity_name(enum severity severity);

/* ---- Figures and subjects. Their keys are stored in summaries, so a released key never changes its meaning. */

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_MICROSECONDS, UNIT_PERCENT, UNIT_ID, UNIT_FLAG };

struct figure_type {
    const char *key;
    enum unit unit;
    bool in_json; /* a finding's own figure of this type is a field of `check --json` */
};

#define JSON_FIGURE(name, key, unit) static const struct figure_type name = {key, UNIT_##unit, true}
#define TEXT_FIGURE(name, key, unit) static const struct figure_type name = {key, UNIT_##unit, false}

struct figure {
    struct figure_type type;
    uint64_t value;
};

typedef VECTOR(struct figure) figure_list;

/* NULL if there is none. */
const struct figure *figure_with_key(const figure_list *figures, const char *key);
uint64_t figure_value(const figure_list *figures, const char *key);

/* `owner` is a finding or a subject. A figure that it lacks is 0. */
#define SET_FIGURE(owner, type, value) PUSH(&(owner)->figures, (struct figure){type, value})
#define HAS_FIGURE(owner, type) (figure_with_key(&(owner)->figures, (type).key) != NULL)
#define FIGURE(owner, type) figure_value(&(owner)->figures, (type).key)

struct subject_type {
    const char *key;
    const char *role; /* among the locations of `check --json`; "" if its place is not one of them */
};

#define SUBJECT(name, key, role) static const struct subject_type name = {key, role}

/* Subjects whose keys begin so are the `tensors` of `check --json`. */
#define TENSOR_KEY_PREFIX "tensor-"

/* Something that a finding is about: a line, a buffer, a call, a rank. A text that it lacks is "". */
struct subject {
    struct subject_type type;
    const char *name, *kind, *ranks;
    struct place place;
    const char *source, *range; /* the line's text, and its NVTX label */
    struct route route;
    figure_list figures;
};

/* ---- Advice */

enum advice_id {
#define ADVICE(id, key, label, text) ADVICE_##id,
#include "advice.def"
    ADVICE_COUNT
};

struct advice {
    enum advice_id id;
    const char *argument; /* for the {} in its text */
};

/* ---- The finding */

struct wording;

/* How a known finding stands to the baseline's. Without a `measure`, it is its severity that rose. */
struct worsening {
    enum severity old_severity;
    const char *measure;
    struct figure now, before;
    uint64_t steps, old_steps; /* 0 unless the figures were compared per step */
};

struct finding {
    enum rule_id rule;
    enum severity severity;
    const char *cause; /* NULL if the rule has no causes */

    /* Findings of a rule that have the same key are one. The heaviest speaks for all, with its figures and subjects. */
    uint64_t key, weight[2];
    struct process *speaker;
    uint64_t repeats;       /* how often the speaker had it */
    process_list processes; /* all that had it, by rank */
    number_list steps;      /* those in which any of them did what is reported */

    figure_list figures;
    VECTOR(struct subject *) subjects;
    VECTOR(struct advice) advice;

    /* From a rule's `find` to its `explain` */
    const void *evidence;
    bool needs_explaining;
    uint64_t serial;
    /* If set, it stands in for the rule's `word`. */
    void (*word)(const struct finding *finding, struct wording *wording);

    /* Set by the gate */
    enum standing standing;
    struct worsening worsening;
    bool is_ignored, fails;
};

typedef VECTOR(struct finding *) finding_list;

bool has_finding(const finding_list *findings, enum rule_id rule);
bool has_cause(const struct finding *finding, const char *cause);
bool concerns(const struct finding *finding, const struct process *process);

struct subject *add_subject(struct finding *finding, struct subject_type type, const char *name);
/* With the text of the line, if the file is at hand. */
struct subject *add_site(struct finding *finding, struct subject_type type, const struct process *process,
                         struct site site);
void advise(struct finding *finding, enum advice_id id);
void advise_with(struct finding *finding, enum advice_id id, const char *argument);

static inline bool is_subject(const struct subject *subject, struct subject_type type)
{
    return !strcmp(subject->type.key, type.key);
}

static inline bool is_kind(const struct subject *subject, const char *kind)
{
    return !strcmp(subject->kind, kind);
}

/* The first of that type, or else one with nothing in it. */
const struct subject *subject_of(const struct finding *finding, struct subject_type type);
bool has_subject(const struct finding *finding, struct subject_type type);

#define FOR_EACH_SUBJECT(item, finding) \
    for (struct subject *const *slot_ = (finding)->subjects.items, *item; \
         slot_ && slot_ < (finding)->subjects.items + (finding)->subjects.count && (item = *slot_); slot_++)
