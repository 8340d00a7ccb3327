#include "doctor.h"

#include "support/embed.h"

#include <unistd.h>

EMBED(python_facts, "analyzer/doctor/python_facts.py");

static const char *python_on_path(void)
{
    static const char *const names[] = {"python", "python3"};
    for (char *rest = format("%s", getenv("PATH") ?: ""), *folder; (folder = strsep(&rest, ":"));)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (*folder && !access(format("%s/%s", folder, names[i]), X_OK))
                return format("%s/%s", folder, names[i]);
    return NULL;
}

static void judge_tensors(observation_list *list, const json_t *facts)
{
    const char *uncached = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING"), *why = NULL;
    if (!is_so(facts, "reports_tensors"))
        why = "this PyTorch does not report them to its profiler as the shim expects";
    else if (strcmp(fact(facts, "allocator"), "native") != 0)
        why = format("the allocator is %s", fact(facts, "allocator"));
    else if (uncached && *uncached && strcmp(uncached, "0") != 0)
        why = "PYTORCH_NO_CUDA_MEMORY_CACHING is set";
    if (why)
        observe(list, "unseen", HEALTH_WARNING, "tensors, since %s; buffers will be the driver's allocations", why);
}

static void judge_torch(observation_list *list, const json_t *facts)
{
    if (*fact(facts, "torch_error")) {
        observe(list, "pytorch", HEALTH_WARNING, "it cannot be imported: %s", fact(facts, "torch_error"));
    } else if (!*fact(facts, "torch")) {
        observe(list, "pytorch", HEALTH_NOTE, "none for this Python; --python names another");
    } else if (!*fact(facts, "cuda")) {
        observe(list, "pytorch", HEALTH_WARNING, "%s is built without CUDA, so it does nothing to record",
                fact(facts, "torch"));
    } else {
        observe(list, "pytorch", HEALTH_OK, "%s, for CUDA %s", fact(facts, "torch"), fact(facts, "cuda"));
        judge_tensors(list, facts);
    }
    if (*fact(facts, "nccl"))
        observe(list, "nccl", HEALTH_OK, "%s", fact(facts, "nccl"));
    else if (is_so(facts, "has_nccl"))
        observe(list, "unseen", HEALTH_WARNING, "collectives, since NCCL is linked into this PyTorch statically");
    else
        observe(list, "nccl", HEALTH_NOTE, "none that PyTorch loads; the shim sees any libnccl.so.2 that a job does");
}

void examine_python(observation_list *list, const char *shim, const char *python)
{
    const char *const command[] = {python ?: python_on_path(), "-c", python_facts, NULL};
    if (!command[0]) {
        observe(list, "python", HEALTH_NOTE, "none on PATH; --python names one");
        return;
    }
    struct probe probe = run_probe(shim, command);
    if (!probe.facts && shim) {
        const char *failure = probe.failure;
        if ((probe = run_probe(shim = NULL, command)).facts)
            observe(list, "python", HEALTH_PROBLEM, "%s fails under the shim, and not without it (%s)", command[0],
                    failure);
    }
    if (!probe.facts) {
        observe(list, "python", python ? HEALTH_PROBLEM : HEALTH_WARNING, "%s cannot be examined (%s)", command[0],
                probe.failure);
        return;
    }
    observe(list, "python", HEALTH_OK, "%s", fact(probe.facts, "python"));
    if (shim && !is_so(probe.facts, "has_shim"))
        observe(list, "python", HEALTH_PROBLEM,
                "it does not load the shim: it is static, or a wrapper clears LD_PRELOAD");
    if (!is_so(probe.facts, "has_stacks"))
        observe(list, "unseen", HEALTH_WARNING,
                "Python's lines, which need CPython 3.10 to 3.15 with the GIL; stacks will be native ones");
    judge_torch(list, probe.facts);
    json_decref(probe.facts);
}
