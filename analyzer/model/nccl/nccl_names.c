#include "nccl_names.h"

static const struct {
    const char *name;
    unsigned bytes;
} types[] = {{"int8", 1}, {"uint8", 1}, {"int32", 4}, {"uint32", 4}, {"int64", 8},   {"uint64", 8},
             {"fp16", 2}, {"fp32", 4},  {"fp64", 8},  {"bf16", 2},   {"fp8e4m3", 1}, {"fp8e5m2", 1}};

const char *nccl_type_name(uint64_t type)
{
    return type < COUNT_OF(types) ? types[type].name : "unknown type";
}

const char *nccl_operation_name(const char *call, uint64_t operation)
{
    static const char *const names[] = {"sum", "prod", "max", "min", "avg"};
    return !strstr(call, "Reduce") ? NULL : operation < COUNT_OF(names) ? names[operation] : "custom";
}

uint64_t collective_bytes(const struct record_collective *collective)
{
    return collective->count * (collective->type < COUNT_OF(types) ? types[collective->type].bytes : 1);
}
