#include "follow.h"
#include "verdict.h"

#include "output/json/json.h"
#include "summary/merge.h"

static void report(const struct job *job, const struct outcome *outcome, const struct options *options,
                   enum stage stage)
{
    if (options->json) {
        print_outcome_json(job, outcome, true);
    } else {
        if (stage != STAGE_NEWS)
            print_summary(job);
        print_outcome(job, outcome);
    }
    if (stage == STAGE_LAST)
        write_reports(job, outcome, options);
    else
        write_report_files(job, outcome, options);
}

int command_report(const struct options *options)
{
    if (options->interval && !options->follow)
        fatal("--interval needs --follow");
    prepare_reports(options);
    if (options->follow)
        return follow(options, report);
    const struct job *job = job_load_or_merge(&options->operands, options->run);
    report(job, judge(job, &options->policy), options, STAGE_LAST);
    return STATUS_PASS;
}
