#include "cures.h"

#include <fnmatch.h>

static const struct cure {
    enum routine routine;
    enum rule_id rule;
    const char *cause;
    enum advice_id advice;
} cures[] = {
#define CURE(key, rule, cause, advice) {ROUTINE_##key, RULE_##rule, cause, ADVICE_##advice},
#include "model/code/frameworks.def"
};

static bool needs_edit(enum advice_id id)
{
    static const bool of_advice[ADVICE_COUNT] = {
#define EDIT(id, ...) [ADVICE_##id] = true,
#define ADVICE(...)
#include "advice.def"
    };
    return of_advice[id];
}

/* Where a fault merely showed is not where it can be cured. */
static bool may_be_cause(const struct subject *subject)
{
    return *subject->type.role && strcmp(subject->type.role, "failed") != 0 &&
           strcmp(subject->type.role, "replayed") != 0;
}

/* NULL if any line that may be the cause is the user's to change. */
static const char *library_in_charge(const struct finding *finding)
{
    const char *library = NULL;
    FOR_EACH_SUBJECT(subject, finding) {
        if (may_be_cause(subject) && *subject->place.file && !subject->route.is_driven)
            return NULL;
        library = !library && *subject->route.library.package ? subject->route.library.package : library;
    }
    return library;
}

static bool drop_edits(struct finding *finding)
{
    size_t before = finding->advice.count;
    finding->advice.count = 0;
    for (size_t i = 0; i < before; i++)
        if (!needs_edit(finding->advice.items[i].id))
            finding->advice.items[finding->advice.count++] = finding->advice.items[i];
    return finding->advice.count < before;
}

static bool add_cures(struct finding *finding)
{
    routine_set routines = 0;
    FOR_EACH_SUBJECT(subject, finding) {
        routines |= subject->route.routines;
    }
    size_t before = finding->advice.count;
    for (const struct cure *cure = cures; cure < cures + COUNT_OF(cures); cure++)
        if (routines >> cure->routine & 1 && cure->rule == finding->rule &&
            !fnmatch(cure->cause, finding->cause ?: "", 0) &&
            (finding->advice.count == before || LAST(&finding->advice).id != cure->advice))
            advise(finding, cure->advice);
    return finding->advice.count > before;
}

void fit_advice_to_libraries(struct finding *finding)
{
    const char *library = library_in_charge(finding);
    bool lost_advice = library && drop_edits(finding);
    if (!add_cures(finding) && lost_advice)
        advise_with(finding, ADVICE_library_decides, library);
}
