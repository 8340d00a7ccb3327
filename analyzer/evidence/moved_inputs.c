#include "moved_inputs.h"

#include "model/code/frameworks.h"
#include "name_evidence.h"

enum { MOST_BUFFERS = 2, MOST_SUSPECTS = 2, MOST_NAMES = 3 };

TEXT_FIGURE(DIFFERING, "differing_addresses", COUNT);
TEXT_FIGURE(NO_LINE_CHANGES, "no_line_changes", FLAG);
TEXT_FIGURE(SMALLEST, "smallest", BYTES);
TEXT_FIGURE(LARGEST, "largest", BYTES);

SUBJECT(MOVED, "moved", "moved"); /* its name says what they are, and its kind how they move */
TEXT_FIGURE(IS_CERTAIN, "is_certain", FLAG);
SUBJECT(ALLOCATING_FRAME, "allocating-frame", ""); /* follows those whose own line is a framework's */

TENSOR_SUBJECT(MOVED_TENSOR, "moved"); /* these follow them too */
TEXT_FIGURE(MORE_NAMES, "more_names", COUNT);

SUBJECT(SUSPECT, "suspect", "cause"); /* its kind is the change */
TEXT_FIGURE(IS_SURE, "is_sure", FLAG);
TEXT_FIGURE(CHANGED_STEPS, "changed_steps", COUNT);
TEXT_FIGURE(IN_EACH_STEP, "in_each_step", FLAG);
TEXT_FIGURE(GROWTH_PER_STEP, "growth_per_step", BYTES);
TEXT_FIGURE(FEWEST, "fewest_allocations", COUNT);
TEXT_FIGURE(MOST, "most_allocations", COUNT);

static const char *const change_kinds[CHANGE_KINDS] = {
    [CHANGE_GROWTH] = "growth",     [CHANGE_SIZE] = "size",    [CHANGE_COUNT] = "count",
    [CHANGE_LIFETIME] = "lifetime", [CHANGE_PADDING] = "size", [CHANGE_ORDER] = "order"};

struct named_moves {
    uint64_t key, moves;
    const struct tensor_name *name;
    UT_hash_handle hh;
};

/* The moved inputs that were allocated at one place. */
struct buffer {
    uint32_t stack;
    struct place allocated;
    uint64_t moves, old_freed, views, smallest, largest;
    bool certain, of_fsdp;
    struct named_moves *names;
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
    return python_frame ? place_of_frame(process, python_frame) : place_of_stack(process, stack, 0);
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
    if (moved->name) {
        struct named_moves *named = TABLE_ENSURE(buffer->names, (uintptr_t)moved->name->path);
        named->name = moved->name;
        named->moves++;
    }
}

static int by_moves(const void *a, const void *b)
{
    return ORDER(((const struct buffer *)b)->moves, ((const struct buffer *)a)->moves);
}

static bool is_reallocated(const struct buffer *buffer)
{
    return 2 * buffer->old_freed > buffer->moves;
}

/* A change counts for more the more often recordings followed it, and the less often they did not. */
static double score_of(const struct origin *origin, enum change change)
{
    static const double weights[CHANGE_KINDS] = {
        [CHANGE_GROWTH] = SUSPICION_OF_GROWTH,  [CHANGE_SIZE] = SUSPICION_OF_SIZE,
        [CHANGE_COUNT] = SUSPICION_OF_COUNT,    [CHANGE_LIFETIME] = SUSPICION_OF_LIFETIME,
        [CHANGE_PADDING] = SUSPICION_OF_EFFECT, [CHANGE_ORDER] = SUSPICION_OF_EFFECT};
    const struct change_tally *tally = &origin->changes[change];
    if (tally->steps_before_recording < CHANGES_TO_SUSPECT)
        return 0;
    double followed = tally->steps_before_recording;
    return weights[change] * followed * followed / tally->steps * (origin->near_moved_inputs ? 1 : SUSPICION_IF_FAR);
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
        if (best.count == MOST_SUSPECTS || SECOND_SUSPECT_FACTOR * suspect->score < all.items[0].score)
            break;
        suspect->place = place_of_stack(process, suspect->origin->stack, suspect->origin->context);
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

static int by_role_and_moves(const struct named_moves *a, const struct named_moves *b)
{
    return ORDER(a->name->role, b->name->role) ?: ORDER(b->moves, a->moves);
}

/* A parameter that was replaced may live on in some list, which is then no name for it. */
static void add_names(struct finding *finding, struct subject *moved, struct buffer *buffer)
{
    uint64_t count = 0;
    HASH_SORT(buffer->names, by_role_and_moves);
    for (const struct named_moves *named = buffer->names; named && named->name->role == buffer->names->name->role;
         named = named->hh.next)
        if (count++ < MOST_NAMES)
            add_tensor(finding, MOVED_TENSOR, named->name);
    if (count > MOST_NAMES)
        SET_FIGURE(moved, MORE_NAMES, count - MOST_NAMES);
}

static void add_buffer(struct finding *finding, struct buffer *buffer)
{
    const struct process *process = finding->speaker;
    const struct churn *churn = &process->churn;
    const struct origin *origin = buffer->stack < churn->by_stack.count ? churn->by_stack.items[buffer->stack] : NULL;
    struct subject *moved =
        add_site(finding, MOVED, process, (struct site){buffer->stack, origin ? origin->context : 0});
    moved->name = buffer->of_fsdp ? "FSDP2's unsharded parameters" : process->tensor_events ? "tensors" : "buffers";
    moved->kind = is_reallocated(buffer) ? "reallocated" : 2 * buffer->views > buffer->moves ? "offset" : "swapped";
    SET_FIGURE(moved, SMALLEST, buffer->smallest);
    SET_FIGURE(moved, LARGEST, buffer->largest);
    SET_FIGURE(moved, IS_CERTAIN, buffer->certain);
    if (!same_place(moved->place, buffer->allocated))
        add_subject(finding, ALLOCATING_FRAME, "")->place = buffer->allocated;
    add_names(finding, moved, buffer);
}

static void add_suspect(struct finding *finding, const struct suspect *suspect)
{
    const struct origin *origin = suspect->origin;
    uint64_t steps = origin->changes[suspect->change].steps;
    struct subject *subject =
        add_site(finding, SUSPECT, finding->speaker, (struct site){origin->stack, origin->context});
    subject->kind = change_kinds[suspect->change];
    SET_FIGURE(subject, IS_SURE, origin->near_moved_inputs && suspect->change < CHANGE_PADDING);
    SET_FIGURE(subject, CHANGED_STEPS, steps);
    SET_FIGURE(subject, IN_EACH_STEP, steps + FIRST_COMPARABLE_STEP >= finding->speaker->steps.step);
    SET_FIGURE(subject, GROWTH_PER_STEP, origin->grown_bytes / steps);
    SET_FIGURE(subject, SMALLEST, origin->smallest);
    SET_FIGURE(subject, LARGEST, origin->largest);
    SET_FIGURE(subject, FEWEST, origin->fewest);
    SET_FIGURE(subject, MOST, origin->most);
    const struct growth *growth = &finding->speaker->growth;
    if (suspect->change == CHANGE_GROWTH && origin->stack < growth->by_stack.count &&
        growth->by_stack.items[origin->stack])
        add_keeper(finding, finding->speaker, growth->by_stack.items[origin->stack], 0);
}

static void add_advice(struct finding *finding, const struct buffer *buffer, const suspect_list *suspects)
{
    if (!buffer->of_fsdp)
        return advise(finding, finding->speaker->tensor_events ? ADVICE_reuse_tensor : ADVICE_reuse_buffer);
    advise(finding, ADVICE_pool_for_parameters);
    if (suspects->count && suspects->items[0].change < CHANGE_PADDING)
        advise(finding, suspects->items[0].change == CHANGE_GROWTH ? ADVICE_values_on_host : ADVICE_side_stream);
}

void explain_moved_inputs(struct finding *finding, const recording_list *telling)
{
    buffer_list buffers = {0};
    uint64_t differing = 0;
    FOR_EACH(recording, telling) {
        differing += (*recording)->differing_inputs;
        FOR_EACH(moved, &(*recording)->moved) {
            count_move(&buffers, finding->speaker, moved);
        }
    }
    SORT(&buffers, by_moves);
    SET_FIGURE(finding, DIFFERING, rounded_ratio(differing, telling->count));
    if (!buffers.count)
        return;
    const struct buffer *first = buffers.items;
    for (size_t i = 0; i < MIN(buffers.count, MOST_BUFFERS); i++)
        if (100 * buffers.items[i].moves >= LISTED_BUFFER_PERCENT * first->moves)
            add_buffer(finding, &buffers.items[i]);

    /* A buffer that is freed and allocated again would come back to its place, unless something is in the way. */
    suspect_list suspects = is_reallocated(first) ? find_suspects(finding->speaker) : (suspect_list){0};
    FOR_EACH(suspect, &suspects) {
        add_suspect(finding, suspect);
    }
    SET_FIGURE(finding, NO_LINE_CHANGES, !suspects.count && first->of_fsdp);
    add_advice(finding, first, &suspects);
    RELEASE(&suspects);
    FOR_EACH(buffer, &buffers) {
        HASH_CLEAR(hh, buffer->names);
    }
    RELEASE(&buffers);
}

/* ---- Words */

static const char *size_range(const struct subject *subject)
{
    return as_byte_range(FIGURE(subject, SMALLEST), FIGURE(subject, LARGEST));
}

/* `next` is the subject that follows it, or else itself. */
static void say_buffer(struct wording *wording, const struct subject *moved, const struct subject *next, bool is_first)
{
    say(wording, is_first ? "moved" : "", "%s (%s), %s", moved->name, size_range(moved),
        is_kind(moved, "reallocated") ? "freed and allocated again"
        : is_kind(moved, "offset")    ? "used at a new offset each time"
                                      : "each used in place of the last");
    say_site(wording, moved);
    if (is_subject(next, ALLOCATING_FRAME))
        say(wording, "", "  allocated in %s %s", place_name(next->place), next->place.function);
    if (!FIGURE(moved, IS_CERTAIN))
        say(wording, "", "  likely, not proven: the address was read from a library kernel's opaque arguments");
}

static const char *describe_change(const struct subject *suspect)
{
    if (is_kind(suspect, "growth"))
        return format("%s more stay alive after %s", SPELLED(suspect, GROWTH_PER_STEP),
                      FIGURE(suspect, IN_EACH_STEP) ? "each step"
                                                    : format("each of %s", COUNTED(suspect, CHANGED_STEPS, "step")));
    if (is_kind(suspect, "size"))
        return format("sizes change from step to step (%s)", size_range(suspect));
    if (is_kind(suspect, "count"))
        return format("a step makes between %s and %s here", SPELLED(suspect, FEWEST),
                      COUNTED(suspect, MOST, "allocation"));
    if (is_kind(suspect, "lifetime"))
        return "what is allocated here lives for a different time from step to step";
    return "allocations come in a different order from step to step";
}

static void say_suspect(struct wording *wording, const struct subject *suspect, bool is_first)
{
    const char *lead = !is_first                  ? "also:"
                       : FIGURE(suspect, IS_SURE) ? "the allocator never returns to the same state:"
                                                  : "perhaps because";
    say(wording, is_first ? "why" : "", "%s %s", lead, describe_change(suspect));
    say_site(wording, suspect);
}

void say_moved_inputs(struct wording *wording, const struct finding *finding)
{
    say(wording, "cause", "their inputs move: same kernels, same shapes, but %s differ%s",
        COUNTED(finding, DIFFERING, "address"), FIGURE(finding, DIFFERING) == 1 ? "s" : "");
    const struct subject *moved = NULL;
    FOR_EACH(slot, &finding->subjects) {
        if (is_subject(*slot, MOVED)) {
            say_buffer(wording, moved = *slot, slot < &LAST(&finding->subjects) ? slot[1] : *slot,
                       *slot == subject_of(finding, MOVED));
        } else if (is_subject(*slot, MOVED_TENSOR)) {
            uint64_t more = moved && !subject_after(finding, *slot, MOVED_TENSOR) ? FIGURE(moved, MORE_NAMES) : 0;
            say(wording, "", "%s%s", cite_tensor(*slot), more ? format(", and %s more", as_number(more)) : "");
        } else if (is_subject(*slot, SUSPECT)) {
            say_suspect(wording, *slot, *slot == subject_of(finding, SUSPECT));
            say_keeper(wording, finding, *slot);
        }
    }
    if (FIGURE(finding, NO_LINE_CHANGES))
        say(wording, "why", "no line's allocations change from step to step; frees that wait for a stream can");
}
