#include "summary/merge.h"
#include "verdict.h"

int command_check(const struct options *options)
{
    prepare_reports(options);
    const struct job *job = job_load_or_merge(&options->operands, options->run);
    return give_verdict(job, judge(job, &options->policy), options);
}
