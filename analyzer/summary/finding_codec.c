#include "finding_codec.h"

#include "version_1.h"

static const char *const unit_keys[] = {
    [UNIT_COUNT] = "count",     [UNIT_BYTES] = "bytes", [UNIT_MICROSECONDS] = "microseconds",
    [UNIT_PERCENT] = "percent", [UNIT_ID] = "id",       [UNIT_FLAG] = "flag"};

static const char *const advice_keys[ADVICE_COUNT] = {
#define ADVICE(id, key, label, text) key,
#include "findings/advice.def"
};

/* Returns the index of the key, or `count` for one that a later release wrote. */
static size_t code_choice(struct codec codec, const char *name, size_t index, const char *const keys[], size_t count)
{
    const char *key = keys[index];
    code_text(codec, name, &key);
    for (index = 0; index < count && strcmp(keys[index], key) != 0;)
        index++;
    return index;
}

static void code_figure(struct codec codec, struct figure *figure)
{
    code_text(codec, "key", &figure->type.key);
    figure->type.unit =
        code_choice(codec, "unit", figure->type.unit, unit_keys, COUNT_OF(unit_keys)) % COUNT_OF(unit_keys);
    CODE_NUMBER(codec, "in_json", figure->type.in_json);
    code_number(codec, "value", &figure->value);
}

static void code_subject(struct codec codec, struct subject **slot)
{
    struct subject *subject = *slot = *slot ?: keep(sizeof *subject);
    code_text(codec, "key", &subject->type.key);
    code_text(codec, "role", &subject->type.role);
    code_text(codec, "name", &subject->name);
    code_text(codec, "kind", &subject->kind);
    code_text(codec, "ranks", &subject->ranks);
    code_place(codec, "place", &subject->place);
    code_text(codec, "source", &subject->source);
    code_route(codec, &subject->route);
    code_text(codec, "range", &subject->range);
    CODE_LIST(codec, "figures", subject->figures, code_figure);
}

static void code_advice(struct codec codec, struct advice *advice)
{
    advice->id = code_choice(codec, "key", advice->id, advice_keys, ADVICE_COUNT);
    code_text(codec, "argument", &advice->argument);
}

static void drop_unknown_advice(struct finding *finding)
{
    size_t kept = 0;
    FOR_EACH(advice, &finding->advice) {
        if (advice->id < ADVICE_COUNT)
            finding->advice.items[kept++] = *advice;
    }
    finding->advice.count = kept;
}

/* Both lists are in the order of ranks. */
static void code_processes(struct codec codec, struct finding *finding, const process_list *all)
{
    number_list indexes = {0};
    uint64_t speaker = 0;
    for (size_t index = 0; index < all->count && indexes.count < finding->processes.count; index++) {
        speaker = all->items[index] == finding->speaker ? indexes.count : speaker;
        if (all->items[index] == finding->processes.items[indexes.count])
            PUSH(&indexes, index);
    }
    code_numbers(codec, "processes", &indexes);
    code_number(codec, "speaker", &speaker);
    for (size_t i = 0; codec.reads && i < indexes.count; i++)
        if (indexes.items[i] < all->count)
            PUSH(&finding->processes, all->items[indexes.items[i]]);
    finding->speaker = speaker < finding->processes.count ? finding->processes.items[speaker] : NULL;
    RELEASE(&indexes);
}

const char *code_finding(struct codec codec, struct finding *finding, const process_list *all, json_int_t version)
{
    const char *rule = rules[finding->rule].name;
    code_text(codec, "rule", &rule);
    if ((finding->rule = rule_with_name(rule)) == RULE_COUNT)
        return format("the summary has a finding of the unknown rule '%s'; upgrade graphwatch", rule);
    CODE_NUMBER(codec, "severity", finding->severity);
    finding->severity = MIN(finding->severity, SEVERITY_ERROR);
    code_text_or_null(codec, "cause", &finding->cause);
    code_number(codec, "key", &finding->key);
    code_number(codec, "weight[0]", &finding->weight[0]);
    code_number(codec, "weight[1]", &finding->weight[1]);
    code_numbers(codec, "steps", &finding->steps);
    code_processes(codec, finding, all);
    if (!finding->speaker)
        return "the summary is damaged";
    if (version < 2) {
        read_finding_of_version_1(codec, finding);
        return NULL;
    }
    code_number(codec, "repeats", &finding->repeats);
    CODE_LIST(codec, "figures", finding->figures, code_figure);
    CODE_LIST(codec, "subjects", finding->subjects, code_subject);
    CODE_LIST(codec, "advice", finding->advice, code_advice);
    drop_unknown_advice(finding);
    return NULL;
}
