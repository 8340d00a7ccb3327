#include "options.h"

#include "output/json.h"
#include "output/text.h"

int command_report(const struct options *options)
{
    const struct job *job = job_load(&options->operands, options->run);
    const struct outcome *outcome = judge(job, &options->policy);
    if (options->json) {
        print_outcome_json(job, outcome, true);
    } else {
        print_summary(job);
        print_outcome(job, outcome);
    }
    return STATUS_PASS;
}
