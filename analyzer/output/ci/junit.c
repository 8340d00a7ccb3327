#include "junit.h"

#include "findings/blame.h"
#include "output/text/outcome.h"
#include "workspace.h"

enum result { RESULT_PASSED, RESULT_FAILURE, RESULT_ERROR, RESULT_SKIPPED, RESULT_COUNT };

struct test_case {
    const char *name, *type, *message, *text;
    enum result result;
    struct place place; /* within the workspace, or with no file */
};

typedef VECTOR(struct test_case) case_list;

/* Text from a trace has no control characters left, but XML also bars U+FFFE and U+FFFF. */
static void put_escaped(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (starts_with(text, "\xef\xbf\xbe") || starts_with(text, "\xef\xbf\xbf")) {
            fputc('?', file);
            text += 2;
        } else if (strchr("<>&\"", *text)) {
            fprintf(file, "&#%d;", *text);
        } else {
            fputc(*text, file);
        }
    }
}

static void put_attribute(FILE *file, const char *name, const char *value)
{
    fprintf(file, " %s=\"", name);
    put_escaped(file, value);
    fputc('"', file);
}

static void write_case(FILE *file, const struct test_case *test)
{
    static const char *const elements[RESULT_COUNT] = {"system-out", "failure", "error", "skipped"};
    fputs("    <testcase classname=\"graphwatch\" time=\"0\"", file);
    put_attribute(file, "name", test->name);
    if (test->place.file) {
        put_attribute(file, "file", test->place.file);
        put_attribute(file, "line", format("%lu", test->place.line));
    }
    fputc('>', file);
    if (*test->text) {
        fprintf(file, "<%s", elements[test->result]);
        if (test->result != RESULT_PASSED)
            put_attribute(file, "message", test->message);
        if (test->result == RESULT_FAILURE || test->result == RESULT_ERROR)
            put_attribute(file, "type", test->type);
        fputc('>', file);
        put_escaped(file, test->text);
        fprintf(file, "</%s>", elements[test->result]);
    }
    fputs("</testcase>\n", file);
}

/* CI servers follow a test from run to run by its name, so a rule's first finding has the rule's. */
static void add_rule(case_list *cases, const struct outcome *outcome, enum rule_id rule)
{
    size_t found = 0;
    FOR_EACH(entry, &outcome->findings) {
        const struct finding *finding = *entry;
        if (finding->rule != rule)
            continue;
        enum result result = finding->fails                        ? RESULT_FAILURE
                             : finding->standing == STANDING_KNOWN ? RESULT_SKIPPED
                                                                   : RESULT_PASSED;
        const char *name = found++ ? format("%s (%zu)", rules[rule].name, found) : rules[rule].name;
        const char *message =
            format("%s%s", result == RESULT_SKIPPED ? "in the baseline: " : "", wording_of(finding)->headline);
        const char *text =
            format("%s: %s\n%s", finding_tag(finding), wording_of(finding)->headline, finding_details(finding));
        PUSH(cases, (struct test_case){name, finding->cause ?: rules[rule].name, message, text, result,
                                       place_in_workspace(finding)});
    }
    if (!found)
        PUSH(cases, (struct test_case){.name = rules[rule].name, .text = ""});
}

static struct test_case evidence_case(const struct outcome *outcome)
{
    struct test_case test = {.name = "conclusive", .type = "inconclusive", .text = ""};
    FOR_EACH(exception, &outcome->exceptions) {
        test.message = test.message ?: *exception;
        test.text = format("%sexception: %s\n", test.text, *exception);
    }
    FOR_EACH(reason, &outcome->why_inconclusive) {
        test.message = test.message ?: *reason;
        test.result = outcome->status == STATUS_INCONCLUSIVE ? RESULT_ERROR : RESULT_SKIPPED;
        test.text = format("%s%s\n", test.text, *reason);
    }
    FOR_EACH(notice, &outcome->notices) {
        test.text = format("%snotice: %s\n", test.text, *notice);
    }
    return test;
}

void write_junit(FILE *file, const struct job *job, const struct outcome *outcome)
{
    case_list cases = {0};
    for (enum rule_id rule = 0; job->processes.count && rule < RULE_COUNT; rule++)
        add_rule(&cases, outcome, rule);
    PUSH(&cases, evidence_case(outcome));
    size_t counts[RESULT_COUNT] = {0};
    FOR_EACH(test, &cases) {
        counts[test->result]++;
    }
    const char *totals = format("name=\"graphwatch\" time=\"0\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"",
                                cases.count, counts[RESULT_FAILURE], counts[RESULT_ERROR]);
    fprintf(file, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s skipped=\"%zu\">\n",
            totals, totals, counts[RESULT_SKIPPED]);
    FOR_EACH(test, &cases) {
        write_case(file, test);
    }
    fputs("    <system-out>", file);
    put_escaped(file, format("%s: %s", verdict_name(outcome->status), outcome_totals(job, outcome)));
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", file);
    RELEASE(&cases);
}
