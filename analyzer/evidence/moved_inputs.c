/* Which buffers move, which line keeps them moving, and what to change. */
#include "loop_evidence.h"

#include "model/code/frameworks.h"
#include "support/words.h"

enum { MOST_BUFFERS = 2, MOST_SUSPECTS = 2 };

/* The moved inputs that were allocated at one place. */
struct buffer {
    uint32_t stack;
    struct place allocated;
    uint64_t moves, old_freed, views, smallest, largest;
    bool certain, of_fsdp;
};

struct suspect {
    const struct origin *origin;
    enum change change;
    struct place place;
    double score;
};

typedef VECTOR(struct buffer) buffer_list;
typedef VECTOR(struct suspect) suspect_list;

static bool is_fsdp_parameter(const struct symbols *symbols, uint32_t stack)
{
    return file_has_trait(frame_of(symbols, frame_of(symbols, stack)->python_frame)->file, FRAME_UNSHARDED_PARAMETER);
}

static struct place allocation_place(const struct process *process, uint32_t stack)
{
    uint32_t python_frame = frame_of(&process->symbols, stack)->python_frame;
    return python_frame ? place_of_frame(process, python_frame) : own_place(process, stack, 0);
}

static void count_move(buffer_list *buffers, const struct process *process, const struct moved_input *moved)
{
    struct buffer *buffer = NULL;
    FOR_EACH(known, buffers) {
        buffer = known->stack == moved->stack ? known : buffer;
    }
    struct place place = buffer ? buffer->allocated : allocation_place(process, moved->stack);
    bool of_fsdp = is_fsdp_parameter(&process->symbols, moved->stack);
    FOR_EACH(known, buffers) {
        buffer = same_place(known->allocated, place) || (known->of_fsdp && of_fsdp) ? known : buffer;
    }
    if (!buffer) {
        PUSH(buffers, (struct buffer){moved->stack, place, .smallest = UINT64_MAX, .of_fsdp = of_fsdp});
        buffer = &LAST(buffers);
    }
    /* Of the stacks that end here, show one that holds a line of the user's. */
    if (!frame_of(&process->symbols, buffer->stack)->own_frame) {
        buffer->stack = moved->stack;
        buffer->allocated = place;
    }
    buffer->moves++;
    buffer->views += moved->same_block;
    buffer->old_freed += moved->old_block_freed;
    buffer->smallest = MIN(buffer->smallest, moved->size);
    buffer->largest = MAX(buffer->largest, moved->size);
    buffer->certain |= moved->certain;
}

static int by_moves(const void *a, const void *b)
{
    return ORDER(((const struct buffer *)b)->moves, ((const struct buffer *)a)->moves);
}

static bool is_reallocated(const struct buffer *buffer)
{
    return 2 * buffer->old_freed > buffer->moves;
}

static void tell_buffer(struct finding *finding, const struct process *process, const struct buffer *buffer, bool first)
{
    const char *what = buffer->of_fsdp          ? "FSDP2's unsharded parameters"
                       : process->tensor_events ? "tensors"
                                                : "buffers";
    finding_line(finding, first ? "moved" : "", "%s (%s), %s", what, as_byte_range(buffer->smallest, buffer->largest),
                 is_reallocated(buffer)              ? "freed and allocated again"
                 : 2 * buffer->views > buffer->moves ? "used at a new offset each time"
                                                     : "each used in place of the last");
    const struct churn *churn = &process->churn;
    const struct origin *origin = buffer->stack < churn->by_stack.count ? churn->by_stack.items[buffer->stack] : NULL;
    uint32_t context = origin ? origin->context : 0;
    finding_point_to(finding, "moved", process, buffer->stack, context);
    if (!same_place(own_place(process, buffer->stack, context), buffer->allocated))
        finding_line(finding, "", "  allocated in %s %s", place_name(buffer->allocated), buffer->allocated.function);
    if (!buffer->certain)
        finding_line(finding, "",
                     "  likely, not proven: the address was read from a library kernel's opaque arguments");
}

/* A change counts for more the more often recordings followed it, and the less often they did not. */
static double score_of(const struct origin *origin, enum change change)
{
    static const double weights[CHANGE_KINDS] = {
        [CHANGE_GROWTH] = 1,     [CHANGE_SIZE] = 0.9,     [CHANGE_COUNT] = 0.8,
        [CHANGE_LIFETIME] = 0.7, [CHANGE_PADDING] = 0.05, [CHANGE_ORDER] = 0.05};
    const struct change_tally *tally = &origin->changes[change];
    if (tally->steps_before_recording < 2)
        return 0;
    double followed = tally->steps_before_recording;
    /* Another stream's allocations come from other segments, and cannot push the moved buffers around. */
    return weights[change] * followed * followed / tally->steps * (origin->near_moved_inputs ? 1 : 0.1);
}

/* Among equals, the line that the program reached first is the likelier cause of the others. */
static int by_score(const void *a, const void *b)
{
    const struct suspect *left = a, *right = b;
    return ORDER(right->score, left->score) ?: ORDER(left->origin->stack, right->origin->stack);
}

static suspect_list find_suspects(const struct process *process)
{
    suspect_list all = {0}, best = {0};
    FOR_EACH(origin, &process->churn.by_stack) {
        for (enum change change = 0; *origin && change < CHANGE_KINDS; change++) {
            bool effect = change >= CHANGE_PADDING && is_fsdp_parameter(&process->symbols, (*origin)->stack);
            if (!effect && score_of(*origin, change) > 0)
                PUSH(&all, (struct suspect){*origin, change, .score = score_of(*origin, change)});
        }
    }
    SORT(&all, by_score);
    FOR_EACH(suspect, &all) {
        if (best.count == MOST_SUSPECTS || 3 * suspect->score < all.items[0].score)
            break;
        suspect->place = own_place(process, suspect->origin->stack, suspect->origin->context);
        bool listed = false;
        FOR_EACH(known, &best) {
            listed |= same_place(known->place, suspect->place);
        }
        if (!listed)
            PUSH(&best, *suspect);
    }
    RELEASE(&all);
    return best;
}

static const char *describe_change(const struct process *process, const struct suspect *suspect)
{
    const struct origin *origin = suspect->origin;
    uint64_t steps = origin->changes[suspect->change].steps;
    switch (suspect->change) {
    case CHANGE_GROWTH:
        return format("%s more stay alive after %s", as_bytes(origin->grown_bytes / steps),
                      steps + 3 >= process->steps.step ? "each step" : format("each of %s", counted(steps, "step")));
    case CHANGE_SIZE:
    case CHANGE_PADDING:
        return format("sizes change from step to step (%s)", as_byte_range(origin->smallest, origin->largest));
    case CHANGE_COUNT:
        return format("a step makes between %s and %s here", as_number(origin->fewest),
                      counted(origin->most, "allocation"));
    case CHANGE_LIFETIME:
        return "what is allocated here lives for a different time from step to step";
    default:
        return "allocations come in a different order from step to step";
    }
}

static void tell_suspects(struct finding *finding, const struct process *process, const suspect_list *suspects)
{
    FOR_EACH(suspect, suspects) {
        bool sure = suspect->origin->near_moved_inputs && suspect->change < CHANGE_PADDING;
        const char *lead = suspect != suspects->items ? "also:"
                           : sure                     ? "the allocator never returns to the same state:"
                                                      : "perhaps because";
        finding_line(finding, suspect == suspects->items ? "why" : "", "%s %s", lead,
                     describe_change(process, suspect));
        finding_point_to(finding, "cause", process, suspect->origin->stack, suspect->origin->context);
    }
    if (!suspects->count)
        finding_line(finding, "why",
                     "no line's allocations change from step to step; frees that wait for a stream can");
}

static void tell_help(struct finding *finding, const struct process *process, const struct buffer *buffer,
                      const suspect_list *suspects)
{
    if (!buffer->of_fsdp) {
        finding_line(finding, "help", "allocate the %s",
                     process->tensor_events ? "tensor once, and overwrite it in place: kept.copy_(new)"
                                            : "buffer once, and copy new contents into it");
        return;
    }
    finding_line(finding, "help",
                 "give the unsharded parameters a torch.cuda.MemPool of their own "
                 "(graphwatch explain unbounded-rerecord)");
    if (!suspects->count || suspects->items[0].change >= CHANGE_PADDING)
        return;
    if (suspects->items[0].change == CHANGE_GROWTH)
        finding_line(finding, "help",
                     "or keep per-step values off the device: value.item(), or "
                     "value.detach().to(\"cpu\", non_blocking=True)");
    else
        finding_line(finding, "help",
                     "or allocate those tensors on a stream of their own: with torch.cuda.stream(side): ...");
}

void tell_moved_inputs(struct finding *finding, const struct loop *loop, const recording_list *evidence)
{
    const struct process *process = loop->worst->process;
    buffer_list buffers = {0};
    uint64_t differing = 0;
    FOR_EACH(recording, evidence) {
        differing += (*recording)->differing_inputs;
        FOR_EACH(moved, &(*recording)->moved) {
            count_move(&buffers, process, moved);
        }
    }
    SORT(&buffers, by_moves);
    differing = rounded_ratio(differing, evidence->count);
    finding_line(finding, "cause", "their inputs move: same kernels, same shapes, but %s differ%s",
                 counted(differing, "address"), differing == 1 ? "s" : "");
    if (!buffers.count)
        return;
    for (size_t i = 0; i < MIN(buffers.count, MOST_BUFFERS) && 10 * buffers.items[i].moves >= buffers.items[0].moves;
         i++)
        tell_buffer(finding, process, &buffers.items[i], i == 0);

    /* A buffer that is freed and allocated again would come back to its place, unless something is in the way. */
    suspect_list suspects = is_reallocated(&buffers.items[0]) ? find_suspects(process) : (suspect_list){0};
    if (suspects.count || buffers.items[0].of_fsdp)
        tell_suspects(finding, process, &suspects);
    tell_help(finding, process, &buffers.items[0], &suspects);
    RELEASE(&suspects);
    RELEASE(&buffers);
}
