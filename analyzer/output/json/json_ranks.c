#include "json.h"

#include "analysis/outliers.h"
#include "gate/inconclusive.h"
#include "json_values.h"
#include "model/nccl/nccl_names.h"

enum { MOST_CALL_BLOCKS = 256 };

static const char *const lane_names[] = {"collectives", "set-up", "sends", "receives"};

static json_t *issue_json(const struct member *member, const struct sequence *sequence, struct issue issue)
{
    const struct call *call = &sequence->calls.items[issue.call];
    json_t *object = json_object();
    SET_TEXT(object, "call", call->name);
    SET_NUMBER(object, "count", issue.count);
    SET_TEXT(object, "type", issue.count ? nccl_type_name(call->type) : NULL);
    SET_TEXT(object, "operation", nccl_operation_name(call->name, call->operation));
    SET(object, "root", has_root(call->name) ? json_unsigned(call->root) : json_null());
    SET(object, "replayed", json_boolean(call->captured));
    SET(object, "site", place_json(place_of_site(member->process, call->site)));
    return object;
}

static json_t *lane_json(const struct ranks_view *view, const struct member *member, const struct nccl_lane *lane)
{
    json_t *object = json_object(), *blocks = json_array();
    outline call_blocks = outline_of(&lane->sequence, 0, view->everything ? SIZE_MAX : MOST_CALL_BLOCKS);
    FOR_EACH(call_block, &call_blocks) {
        json_t *calls = json_array();
        FOR_EACH(issue, &call_block->issues) {
            json_array_append_new(calls, issue_json(member, &lane->sequence, *issue));
        }
        json_array_append_new(blocks, json_pack("{s:o, s:o, s:o}", "times", json_unsigned(call_block->times), "calls",
                                                calls, "dropped", json_unsigned(call_block->unknown)));
    }
    release_outline(&call_blocks);
    SET_TEXT(object, "of", lane_names[lane->kind]);
    SET(object, "peer", is_pairwise(lane->kind) ? json_unsigned(lane->peer) : json_null());
    SET_NUMBER(object, "length", lane->sequence.length);
    SET(object, "blocks", blocks);
    return object;
}

static json_t *member_json(const struct ranks_view *view, const struct member *member)
{
    json_t *object = json_object(), *kinds = json_object(), *sequences = json_array();
    traffic_list traffic = {0};
    add_traffic(&traffic, member);
    FOR_EACH(kind, &traffic) {
        SET(kinds, kind->call,
            json_pack("{s:o, s:o, s:o}", "calls", json_unsigned(kind->times), "replayed", json_unsigned(kind->replayed),
                      "bytes", json_unsigned(kind->bytes)));
    }
    RELEASE(&traffic);
    FOR_EACH(lane, &member->lanes) {
        json_array_append_new(sequences, lane_json(view, member, *lane));
    }
    SET(object, "rank", rank_json(member->process));
    SET_NUMBER(object, "rank_in_communicator", member->rank);
    SET(object, "created", place_json(place_of_site(member->process, member->created)));
    SET_TEXT(object, "closed_by", member->closed_by);
    SET_NUMBER(object, "error", member->error);
    SET_NUMBER(object, "registered_buffers", member->buffers);
    SET_NUMBER(object, "registered_windows", member->windows);
    SET_NUMBER(object, "registered_bytes", member->registered_bytes);
    SET_NUMBER(object, "deregistrations", member->deregistrations);
    SET(object, "by_kind", kinds);
    SET(object, "sequences", sequences);
    return object;
}

static json_t *communicator_json(const struct ranks_view *view, const struct communicator *communicator)
{
    json_t *members = json_array();
    FOR_EACH(member, &communicator->members) {
        if (!view->chosen || (*member)->process == view->chosen)
            json_array_append_new(members, member_json(view, *member));
    }
    return json_pack("{s:o, s:o, s:b, s:o}", "number", json_unsigned(communicator->number), "size",
                     json_unsigned(communicator->size), "even", !communicator->uneven.count, "members", members);
}

void print_ranks_json(const struct ranks_view *view)
{
    json_t *document = json_object(), *processes = json_array(), *communicators = json_array();
    standing_list standings = compare_with_peers(view->job);
    FOR_EACH(standing, &standings) {
        if (view->chosen && standing->process != view->chosen)
            continue;
        json_t *object = identity_json(standing->process), *oddities = json_array();
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            if (standing->is_outlier[measure])
                json_array_append_new(oddities, json_string(measure_names[measure]));
        SET_NUMBER(object, "usual_bytes", standing->process->digest.steady_bytes);
        SET_NUMBER(object, "peak_reserved_bytes", standing->process->peak_reserved);
        SET(object, "outlier_in", oddities);
        json_array_append_new(processes, object);
    }
    RELEASE(&standings);
    FOR_EACH(communicator, &view->job->communicators) {
        json_t *object = communicator_json(view, *communicator);
        if (json_array_size(json_object_get(object, "members")))
            json_array_append(communicators, object);
        json_decref(object);
    }
    string_list notices = notices_on_ranks(view->job);
    SET(document, "processes", processes);
    SET(document, "communicators", communicators);
    SET(document, "notices", texts_json(&notices));
    RELEASE(&notices);
    print_document(document, view->job);
}
