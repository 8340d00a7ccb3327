#include "text_ranks.h"

#include "analysis/outliers.h"
#include "columns.h"
#include "evidence/hang_evidence.h"
#include "gate/inconclusive.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum {
    MOST_RANKS = 12,
    MOST_COMMUNICATORS = 6,
    MOST_SEQUENCES = 4,
    MOST_CALL_BLOCKS = 8,
    MOST_CALLS = 8,
    CALLS_BEFORE = 2
};

static size_t limit(const struct ranks_view *view, size_t most)
{
    return view->everything ? SIZE_MAX : most;
}

static const char *list_oddities(const struct standing_among_peers *standing)
{
    const char *text = "";
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (standing->is_outlier[measure])
            text = format("%s%s%s", text, *text ? ", " : "", measure_names[measure]);
    return text;
}

static void print_rank_table(const struct ranks_view *view)
{
    standing_list standings = compare_with_peers(view->job);
    struct columns table = {.alignment = "llrrrrrrll"};
    ADD_ROW(&table, "", "host", "steps", "NCCL calls", "bytes", "recordings", "usual memory", "peak reserved", "ended",
            "outlier in");
    size_t shown = 0;
    FOR_EACH(standing, &standings) {
        const struct process *process = standing->process;
        if ((view->chosen && process != view->chosen) || shown++ >= limit(view, MOST_RANKS))
            continue;
        traffic_list traffic = {0};
        uint64_t calls = 0, bytes = 0;
        FOR_EACH(member, &process->nccl.members) {
            add_traffic(&traffic, *member);
        }
        FOR_EACH(kind, &traffic) {
            calls += kind->times;
            bytes += kind->bytes;
        }
        RELEASE(&traffic);
        ADD_ROW(&table, process_name(process), process_property(process, "host") ?: "", as_number(process->steps.step),
                as_number(calls), as_bytes(bytes), as_number(process->history.recordings.count),
                as_bytes(process->digest.steady_bytes), as_bytes(process->peak_reserved), name_ending(&process->trace),
                list_oddities(standing));
    }
    if (shown > limit(view, MOST_RANKS))
        ADD_ROW(&table, format("... and %zu more, no further from their peers; --all lists them", shown - MOST_RANKS));
    columns_print(&table);
    RELEASE(&standings);
}

static void print_traffic(const member_list *members)
{
    traffic_list traffic = {0};
    uint64_t buffers = 0, windows = 0, registered = 0;
    FOR_EACH(member, members) {
        add_traffic(&traffic, *member);
        buffers += (*member)->buffers;
        windows += (*member)->windows;
        registered += (*member)->registered_bytes;
    }
    struct columns table = {.alignment = "lrrr"};
    ADD_ROW(&table, members->count > 1 ? "over all its ranks" : "", "calls", "in replays", "bytes");
    FOR_EACH(kind, &traffic) {
        ADD_ROW(&table, kind->call, as_number(kind->times), as_number(kind->replayed), as_bytes(kind->bytes));
    }
    if (buffers + windows)
        ADD_ROW(&table, format("registered: %s and %s, of %s", counted(buffers, "buffer"), counted(windows, "window"),
                               as_bytes(registered)));
    if (traffic.count || buffers + windows)
        columns_print(&table);
    RELEASE(&table.cells);
    RELEASE(&traffic);
}

static void print_call_block(const struct ranks_view *view, const struct member *member,
                             const struct sequence *sequence, const struct call_block *call_block)
{
    uint64_t last = call_block->first + call_block->times * call_block->issues.count + call_block->unknown;
    const char *span = last > call_block->first + 1 ? format("%s-%s", as_number(call_block->first + 1), as_number(last))
                                                    : as_number(last);
    if (call_block->unknown)
        printf("    %-23s dropped under the size cap\n", span);
    for (size_t i = 0; i < MIN(call_block->issues.count, limit(view, MOST_CALLS)); i++) {
        const struct call *call = &sequence->calls.items[call_block->issues.items[i].call];
        printf(
            "    %-14s%9s %s  %s\n", i ? "" : span,
            i                       ? "|"
            : call_block->times > 1 ? format("%s x", as_number(call_block->times))
                                    : "",
            describe_call(&sequence->calls.items[call_block->issues.items[i].call], call_block->issues.items[i].count),
            styled(STYLE_DIM, format("%s%s", call->captured ? "replay of " : "",
                                     place_name(place_of_site(member->process, call->site)))));
    }
    if (call_block->issues.count > limit(view, MOST_CALLS))
        printf("    %23s ... and %s more\n", "|", as_number(call_block->issues.count - MOST_CALLS));
}

static void print_sequence(const struct ranks_view *view, const struct member *member, const struct sequence *sequence,
                           uint64_t first)
{
    outline call_blocks = outline_of(sequence, first, limit(view, MOST_CALL_BLOCKS));
    uint64_t end = first;
    FOR_EACH(call_block, &call_blocks) {
        print_call_block(view, member, sequence, call_block);
        end = call_block->first + call_block->times * call_block->issues.count + call_block->unknown;
    }
    if (end < sequence->length)
        printf("    ... and %s more; --all lists them\n", counted(sequence->length - end, "call"));
    release_outline(&call_blocks);
}

struct alike {
    const struct sequence *sequence;
    member_list members;
};

static int by_rarity(const void *a, const void *b)
{
    const struct alike *left = a, *right = b;
    return ORDER(left->members.count, right->members.count)
               ?: ORDER(left->members.items[0]->rank, right->members.items[0]->rank);
}

/* The rarest sequences come first, and the commonest is always shown. */
static void print_shared_lane(const struct ranks_view *view, const member_list *members, uint64_t kind, uint64_t first)
{
    VECTOR(struct alike) kinds = {0};
    FOR_EACH(member, members) {
        const struct sequence *sequence = sequence_of(*member, kind, 0);
        size_t at = 0;
        while (at < kinds.count && (kinds.items[at].sequence->hash != sequence->hash ||
                                    kinds.items[at].sequence->length != sequence->length))
            at++;
        EXTEND(&kinds, at + 1);
        kinds.items[at].sequence = kinds.items[at].sequence ?: sequence;
        PUSH(&kinds.items[at].members, *member);
    }
    SORT(&kinds, by_rarity);
    for (size_t i = 0; i < kinds.count; i++) {
        const struct alike *alike = &kinds.items[i];
        if (i + 1 == limit(view, MOST_SEQUENCES) && kinds.count > MOST_SEQUENCES)
            printf("  ... and %s more; --all lists them\n", counted(kinds.count - MOST_SEQUENCES, "sequence"));
        if ((i + 1 < limit(view, MOST_SEQUENCES) || i + 1 == kinds.count) &&
            (alike->sequence->length || kinds.count > 1)) {
            printf("  %s: %s%s\n", styled(STYLE_BOLD, name_members(&alike->members)),
                   counted(alike->sequence->length, kind == LANE_SET_UP ? "set-up call" : "collective"),
                   first ? format(", shown from number %s", as_number(first + 1)) : "");
            print_sequence(view, alike->members.items[0], alike->sequence, first);
        }
        RELEASE(&kinds.items[i].members);
    }
    RELEASE(&kinds);
}

static const char *name_peer(const struct communicator *communicator, uint64_t rank)
{
    const struct member *peer = member_with_rank(communicator, rank);
    return peer ? name_members(&(member_list){.items = &peer, .count = 1})
                : format("the communicator's rank %lu", rank);
}

static void print_pairs(const struct ranks_view *view, const struct communicator *communicator,
                        const member_list *members)
{
    size_t count = 0;
    FOR_EACH(member, members) {
        FOR_EACH(entry, &(*member)->lanes) {
            const struct nccl_lane *lane = *entry;
            if (!is_pairwise(lane->kind) || count++ >= limit(view, MOST_SEQUENCES))
                continue;
            printf("  %s: %s %s %s\n", styled(STYLE_BOLD, name_peer(communicator, (*member)->rank)),
                   counted(lane->sequence.length, lane->kind == LANE_SENDS ? "send" : "receive"),
                   lane->kind == LANE_SENDS ? "to" : "from", name_peer(communicator, lane->peer));
            print_sequence(view, *member, &lane->sequence, 0);
        }
    }
    if (count > limit(view, MOST_SEQUENCES))
        printf("  ... and %s more of sends or receives; --all lists them\n",
               counted(count - MOST_SEQUENCES, "sequence"));
}

/* Returns the collective from which the sequences are worth showing. */
static uint64_t print_unevenness(const struct ranks_view *view, const struct communicator *communicator)
{
    uint64_t first = 0;
    for (size_t i = 0; i < MIN(communicator->uneven.count, limit(view, MOST_SEQUENCES)); i++) {
        const struct channel *channel = &communicator->uneven.items[i];
        bool differs = channel->differs_at != NO_DIFFERENCE;
        uint64_t index = differs ? channel->differs_at : channel->shortest;
        printf("  %s %s%s\n",
               styled(differs ? STYLE_RED : STYLE_YELLOW, differs ? "calls differ at" : "not all ranks got to"),
               channel->sender ? format("%s's ", name_peer(communicator, channel->sender->rank)) : "",
               name_position(channel, channel->sender, index));
        first = channel->kind == LANE_COLLECTIVES && !view->everything ? index - MIN(index, CALLS_BEFORE) : first;
    }
    return first;
}

static bool print_communicator(const struct ranks_view *view, const struct communicator *communicator, bool is_shown)
{
    member_list members = {0};
    FOR_EACH(member, &communicator->members) {
        if (!view->chosen || (*member)->process == view->chosen)
            PUSH(&members, *member);
    }
    bool concerned = members.count;
    if (concerned && is_shown) {
        const struct member *first = members.items[0];
        printf("\n%s, created at %s%s\n", styled(STYLE_BOLD, name_communicator(communicator)),
               place_name(place_of_site(first->process, first->created)), first->ready_time ? "" : ", but never ready");
        print_traffic(&members);
        print_shared_lane(view, &members, LANE_COLLECTIVES, print_unevenness(view, communicator));
        print_shared_lane(view, &members, LANE_SET_UP, 0);
        print_pairs(view, communicator, &members);
    }
    RELEASE(&members);
    return concerned;
}

void print_ranks(const struct ranks_view *view)
{
    const struct job *job = view->job;
    print_rank_table(view);
    size_t count = 0;
    for (int uneven = 1; uneven >= 0; uneven--)
        FOR_EACH(communicator, &job->communicators) {
            if (((*communicator)->uneven.count > 0) == uneven)
                count += print_communicator(view, *communicator, count < limit(view, MOST_COMMUNICATORS));
        }
    if (count > limit(view, MOST_COMMUNICATORS))
        printf("\n... and %s more; --all lists them\n", counted(count - MOST_COMMUNICATORS, "communicator"));
    if (!count)
        puts("\nNo NCCL communicator was seen.");
    string_list notices = notices_on_ranks(job);
    FOR_EACH(notice, &notices) {
        printf("%s%s %s\n", notice == notices.items ? "\n" : "", styled(STYLE_CYAN, "notice:"), *notice);
    }
    RELEASE(&notices);
}
