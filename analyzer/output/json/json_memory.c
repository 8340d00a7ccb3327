#include "json.h"

#include "analysis/free_blocks.h"
#include "analysis/leaks.h"
#include "analysis/roles.h"
#include "analysis/sharing.h"
#include "json_values.h"

static json_t *usage_json(const struct ledger *ledger, const struct usage *usage)
{
    static const char *const keys[] = {"tensors", "cached", "graph_pools", "executables", "nccl"};
    json_t *object = json_object(), *parts = json_object(), *libraries = json_object();
    SET_NUMBER(object, "time_microseconds", usage->time);
    SET_NUMBER(object, "step", usage->step);
    for (enum part part = 0; part < PART_REST; part++) {
        if (part < PART_LIBRARY)
            SET_NUMBER(parts, keys[part], usage->parts[part]);
        else if (part_name(ledger, part))
            SET_NUMBER(libraries, part_name(ledger, part), usage->parts[part]);
    }
    SET(parts, "libraries", libraries);
    SET_NUMBER(parts, "rest", usage->parts[PART_REST]);
    SET(object, "parts", parts);
    SET_NUMBER(object, "used_bytes", usage_total(usage));
    SET_NUMBER(object, "allocated_bytes", usage->allocated);
    SET_NUMBER(object, "reserved_bytes", usage->reserved);
    SET_NUMBER(object, "managed_bytes", usage->managed);
    SET_NUMBER(object, "imported_bytes", usage->imported);
    SET_NUMBER(object, "pinned_host_bytes", usage->pinned);
    SET_NUMBER(object, "executable_host_bytes", usage->executables_on_host);
    return object;
}

static json_t *usage_history_json(const struct ledger *ledger, const struct usage_history *usage_history)
{
    json_t *points = json_array();
    for (uint64_t at = 0; at < usage_history->count; at++)
        json_array_append_new(points, usage_json(ledger, &usage_history->points[at]));
    return json_pack("{s:o, s:o}", "stride", json_unsigned(usage_history->stride), "points", points);
}

static json_t *pools_json(const struct process *process, const struct device *device)
{
    json_t *pools = json_array();
    json_t **growth_of = keep((process->pools.all.count + 1) * sizeof *growth_of);
    FOR_EACH(pool, &process->pools.all) {
        if ((*pool)->merged_into || (*pool)->device != device->index)
            continue;
        json_t *object = json_object();
        SET_NUMBER(object, "pool", (*pool)->number);
        SET_NUMBER(object, "peak_bytes", (*pool)->peak_bytes);
        SET(object, "growth", growth_of[(*pool)->number] = json_array());
        json_array_append_new(pools, object);
    }
    FOR_EACH(growth, &process->pools.growth) {
        if (!growth_of[pool_root(growth->pool)->number])
            continue;
        json_t *object = json_object();
        SET(object, "recording", growth->recording ? json_unsigned(growth->recording) : json_null());
        SET_NUMBER(object, "step", growth->step);
        SET_NUMBER(object, "bytes", growth->bytes);
        SET(object, "site", place_json(place_of_stack(process, growth->stack, growth->context)));
        json_array_append_new(growth_of[pool_root(growth->pool)->number], object);
    }
    return pools;
}

static json_t *by_role_json(const uint64_t by_role[MEMORY_ROLE_COUNT])
{
    json_t *object = json_object();
    for (enum memory_role role = 0; role < MEMORY_ROLE_COUNT; role++)
        SET_NUMBER(object, memory_roles[role].key, by_role[role]);
    return object;
}

static json_t *roles_json(const struct inventory *inventory, uint64_t device)
{
    if (!inventory || !inventory->process->names.walks)
        return json_null();
    struct roles roles = roles_in(inventory, device);
    json_t *object = json_object(), *modules = json_array();
    SET_NUMBER(object, "bytes", roles.bytes);
    SET_NUMBER(object, "inferred_bytes", roles.inferred_bytes);
    SET(object, "by_role", by_role_json(roles.by_role));
    FOR_EACH(module, &roles.modules) {
        json_t *entry = json_object();
        SET_TEXT(entry, "module", *module->module ? module->module : NULL);
        SET_NUMBER(entry, "bytes", module->bytes);
        SET(entry, "by_role", by_role_json(module->by_role));
        json_array_append_new(modules, entry);
    }
    SET(object, "by_module", modules);
    RELEASE(&roles.modules);
    return object;
}

static json_t *free_by_reason_json(const struct inventory *inventory, uint64_t device,
                                   const struct out_of_memory *failure)
{
    struct free_blocks blocks = free_blocks_in(inventory, device, failure);
    json_t *object = json_object();
    for (enum free_reason reason = 0; reason < FREE_REASON_COUNT; reason++)
        SET_NUMBER(object, free_reasons[reason].key, blocks.parts[reason].bytes);
    return object;
}

static json_t *inventory_json(const struct inventory *inventory, uint64_t device)
{
    const struct process *process = inventory->process;
    json_t *object = usage_json(&process->ledger, &inventory->usage[device]), *list = json_array();
    site_list sites = inventory_sites(inventory, device);
    FOR_EACH(site, &sites) {
        json_t *entry = place_json(place_of_stack(process, site->example.stack, site->example.context));
        SET_TEXT(entry, "part", part_name(&process->ledger, site->example.part));
        SET_TEXT(entry, "range", site->example.range);
        SET_TEXT(entry, "held_by", site->name ? site->name->path->text : NULL);
        SET_NUMBER(entry, "bytes", site->bytes);
        SET_NUMBER(entry, "blocks", site->blocks);
        SET_NUMBER(entry, "first_step", site->first_step);
        SET_NUMBER(entry, "last_step", site->last_step);
        json_array_append_new(list, entry);
    }
    RELEASE(&sites);
    SET(object, "sites", list);
    struct free_space space = inventory_free_space(inventory, device);
    SET_NUMBER(object, "free_bytes", space.bytes);
    SET_NUMBER(object, "free_blocks", space.blocks);
    SET_NUMBER(object, "largest_free_block_bytes", space.largest);
    SET(object, "fragmentation", json_real(space.bytes ? 1 - (double)space.largest / space.bytes : 0));
    return object;
}

static json_t *failure_json(const struct inventory *inventory, uint64_t device)
{
    if (!inventory)
        return json_null();
    json_t *object = inventory_json(inventory, device);
    SET_NUMBER(object, "requested_bytes", inventory->process->out_of_memory.request.size);
    SET(object, "free_by_reason", free_by_reason_json(inventory, device, &inventory->process->out_of_memory));
    SET(object, "roles", roles_json(inventory, device));
    return object;
}

static json_t *device_json(const struct job *job, const struct device_view *view)
{
    const struct process *process = view->process;
    const struct device *device = view->device;
    json_t *object = json_object();
    SET_NUMBER(object, "device", device->index);
    SET_TEXT(object, "name", process_property(process, format("device.%lu.name", device->index)));
    SET_NUMBER(object, "total_bytes", device_capacity(process, device));
    SET_TEXT(object, "shared", describe_sharing(find_sharing(job, process, device)));
    SET_NUMBER(object, "growth_bytes_per_step", llround(growth_per_step(process, device)));
    SET(object, "peak", usage_json(&process->ledger, &device->peak));
    SET(object, "fullest", usage_json(&process->ledger, &device->fullest));
    SET(object, "final", usage_json(&process->ledger, &device->final));
    SET(object, "roles", roles_json(view->inventory ?: view->at_peak, device->index));
    SET(object, "failure", failure_json(view->at_failure, device->index));
    SET(object, "pools", pools_json(process, device));
    if (view->inventory) {
        SET(object, "at", inventory_json(view->inventory, device->index));
    } else {
        SET(object, "by_step", usage_history_json(&process->ledger, &device->by_step));
        SET(object, "by_time", usage_history_json(&process->ledger, &device->by_time));
    }
    return object;
}

void print_memory_json(const struct job *job, const view_list *views)
{
    json_t *processes = json_array(), *devices = NULL;
    FOR_EACH(view, views) {
        if (view == views->items || view->process != view[-1].process) {
            json_t *object = identity_json(view->process);
            SET_NUMBER(object, "peak_allocated_bytes", view->process->peak_allocated);
            SET_NUMBER(object, "peak_reserved_bytes", view->process->peak_reserved);
            SET(object, "devices", devices = json_array());
            json_array_append_new(processes, object);
        }
        json_array_append_new(devices, device_json(job, view));
    }
    print_document(json_pack("{s:o}", "processes", processes), job);
}
