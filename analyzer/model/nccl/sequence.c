#include "sequence.h"

#include "nccl_names.h"

enum { GUESSES = 512, PLAIN_GUESSES = 4 };
static const uint64_t MOST_CALLS = 1ull << 40;

static size_t guesses_of(const struct sequence *sequence)
{
    return sequence->is_plain ? PLAIN_GUESSES : GUESSES;
}

static struct token *guess(const struct sequence *sequence, struct guesser *guesser)
{
    if (!guesser->guesses && !(guesser->guesses = calloc(guesses_of(sequence), sizeof *guesser->guesses)))
        fatal("out of memory");
    return &guesser->guesses[mix(guesser->last.id << 40, guesser->last.count) & (guesses_of(sequence) - 1)];
}

uint64_t issue_signature(const struct sequence *sequence, struct issue issue)
{
    return mix(sequence->calls.items[issue.call].signature, issue.count);
}

uint64_t issue_bytes(const struct sequence *sequence, struct issue issue)
{
    return collective_bytes(
        &(struct record_collective){.count = issue.count, .type = sequence->calls.items[issue.call].type});
}

/* ---- Writing. The code is a count of right guesses, and then a token and another count for each wrong one. */

static void put(struct sequence *sequence, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        PUSH(&sequence->code, number | 0x80);
    PUSH(&sequence->code, number);
}

static void add(struct sequence *sequence, struct token token, uint64_t length, uint64_t signature)
{
    struct token *expected = guess(sequence, &sequence->writer);
    if (expected->id == token.id && expected->count == token.count) {
        sequence->writer.right++;
    } else {
        put(sequence, sequence->writer.right);
        put(sequence, token.id);
        put(sequence, token.count);
        sequence->writer.right = 0;
    }
    sequence->writer.last = *expected = token;
    sequence->length += length;
    sequence->hash = mix(sequence->hash, signature);
}

static void tally(struct sequence *sequence, struct issue issue, uint64_t times)
{
    sequence->calls.items[issue.call].times += times;
    sequence->calls.items[issue.call].bytes += times * issue_bytes(sequence, issue);
}

void sequence_add_call(struct sequence *sequence, struct issue issue)
{
    tally(sequence, issue, 1);
    add(sequence, (struct token){2 * issue.call, issue.count}, 1, issue_signature(sequence, issue));
}

void sequence_add_call_list(struct sequence *sequence, uint64_t index)
{
    struct call_list *call_list = &sequence->call_lists.items[index];
    call_list->times++;
    add(sequence, (struct token){2 * index + 1, 0}, call_list->issues.count, call_list->signature);
}

void sequence_add_unknown(struct sequence *sequence, uint64_t count)
{
    if (count && count <= MOST_CALLS - MIN(MOST_CALLS, sequence->length))
        add(sequence, (struct token){UNKNOWN_CALLS, count}, count, count);
}

void sequence_finish(struct sequence *sequence)
{
    put(sequence, sequence->writer.right);
    free(sequence->writer.guesses);
    sequence->writer = (struct guesser){0};
    FOR_EACH(call_list, &sequence->call_lists) {
        FOR_EACH(issue, &call_list->issues) {
            tally(sequence, *issue, call_list->times);
        }
    }
}

/* ---- Reading */

static uint64_t get(struct sequence_reader *reader)
{
    uint64_t number = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 64 && reader->offset < reader->sequence->code.count; shift += 7) {
        byte = reader->sequence->code.items[reader->offset++];
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

bool sequence_is_sound(const struct sequence *sequence)
{
    bool sound = sequence->length <= MOST_CALLS;
    FOR_EACH(call_list, &sequence->call_lists) {
        FOR_EACH(issue, &call_list->issues) {
            sound &= issue->call < sequence->calls.count;
        }
    }
    struct sequence_reader reader = {.sequence = sequence};
    uint64_t tokens = get(&reader);
    sound &= tokens <= MOST_CALLS;
    while (reader.offset < sequence->code.count) {
        get(&reader);
        get(&reader);
        uint64_t right = get(&reader);
        tokens += 1 + MIN(right, MOST_CALLS);
    }
    return sound && tokens <= sequence->length;
}

struct sequence_reader sequence_open(const struct sequence *sequence)
{
    struct sequence_reader reader = {.sequence = sequence};
    reader.guesser.right = get(&reader);
    return reader;
}

void sequence_close(struct sequence_reader *reader)
{
    free(reader->guesser.guesses);
}

/* Makes sure that the reader stands at a list with calls left, or at a single call, which is then its last token. */
static bool is_ready(struct sequence_reader *reader)
{
    const struct sequence *sequence = reader->sequence;
    struct guesser *guesser = &reader->guesser;
    if (reader->owes_token)
        return true;
    if (!guesser->right && reader->offset == sequence->code.count)
        return false;
    struct token *token = guess(sequence, guesser);
    if (guesser->right) {
        guesser->right--;
    } else {
        token->id = get(reader);
        token->count = get(reader);
        guesser->right = get(reader);
    }
    guesser->last = *token;
    reader->call_list = NULL;
    reader->in_call_list = 0;
    if (token->id == UNKNOWN_CALLS)
        return reader->owes_token = token->count;
    bool is_call_list = token->id & 1;
    if (token->id / 2 >= (is_call_list ? sequence->call_lists.count : sequence->calls.count))
        return false;
    reader->call_list = is_call_list ? &sequence->call_lists.items[token->id / 2] : NULL;
    return reader->owes_token = !is_call_list || reader->call_list->issues.count;
}

static bool is_unknown(const struct sequence_reader *reader)
{
    return reader->guesser.last.id == UNKNOWN_CALLS;
}

static uint64_t left_in_token(const struct sequence_reader *reader)
{
    return (reader->call_list    ? reader->call_list->issues.count
            : is_unknown(reader) ? reader->guesser.last.count
                                 : 1) -
           reader->in_call_list;
}

uint64_t sequence_unknown_ahead(struct sequence_reader *reader)
{
    return is_ready(reader) && is_unknown(reader) ? left_in_token(reader) : 0;
}

static void advance(struct sequence_reader *reader, uint64_t count)
{
    reader->owes_token = count < left_in_token(reader);
    reader->in_call_list += count;
}

static struct issue current(const struct sequence_reader *reader)
{
    return reader->call_list ? reader->call_list->issues.items[reader->in_call_list]
                             : (struct issue){reader->guesser.last.id / 2, reader->guesser.last.count};
}

bool sequence_next(struct sequence_reader *reader, struct issue *issue)
{
    if (!is_ready(reader) || is_unknown(reader))
        return false;
    *issue = current(reader);
    advance(reader, 1);
    return true;
}

/* 0 for unknown calls, and for a token that points at nothing. */
static uint64_t calls_in(const struct sequence *sequence, struct token token)
{
    if (token.id & 1)
        return token.id / 2 < sequence->call_lists.count ? sequence->call_lists.items[token.id / 2].issues.count : 0;
    return token.id / 2 < sequence->calls.count;
}

struct cycle {
    uint64_t tokens, calls, turns;
};

/* Right guesses change no guess, so once they come back to the current token they go round and round. */
static struct cycle cycle_ahead(const struct sequence_reader *reader)
{
    struct guesser ahead = reader->guesser;
    struct cycle cycle = {0};
    while (ahead.guesses && cycle.tokens++ < MIN(ahead.right, guesses_of(reader->sequence))) {
        ahead.last = *guess(reader->sequence, &ahead);
        if (!calls_in(reader->sequence, ahead.last))
            break;
        cycle.calls += calls_in(reader->sequence, ahead.last);
        if (ahead.last.id == reader->guesser.last.id && ahead.last.count == reader->guesser.last.count)
            return (struct cycle){cycle.tokens, cycle.calls, ahead.right / cycle.tokens};
    }
    return (struct cycle){0};
}

struct repetition sequence_repetition(struct sequence_reader *reader)
{
    struct cycle cycle = is_ready(reader) ? cycle_ahead(reader) : (struct cycle){0};
    return (struct repetition){cycle.calls, cycle.calls * cycle.turns};
}

/* Skips whole turns, of fewer than `count` calls in all, and returns the number of calls. */
static uint64_t leap(struct sequence_reader *reader, uint64_t count)
{
    struct cycle cycle = cycle_ahead(reader);
    uint64_t turns = cycle.calls ? MIN(cycle.turns, (count - 1) / cycle.calls) : 0;
    reader->guesser.right -= turns * cycle.tokens;
    return turns * cycle.calls;
}

void sequence_skip(struct sequence_reader *reader, uint64_t count)
{
    for (uint64_t steps = 1; count && is_ready(reader); steps++) {
        if (steps % STEPS_BETWEEN_LEAPS == 0)
            count -= leap(reader, count);
        uint64_t stride = MIN(count, left_in_token(reader));
        advance(reader, stride);
        count -= stride;
    }
}

bool sequence_at(const struct sequence *sequence, uint64_t index, struct issue *issue)
{
    struct sequence_reader reader = sequence_open(sequence);
    sequence_skip(&reader, index);
    bool found = sequence_next(&reader, issue);
    sequence_close(&reader);
    return found;
}

static bool at_same_call_list(const struct sequence_reader *a, const struct sequence_reader *b)
{
    return a->call_list && b->call_list && a->call_list->signature == b->call_list->signature &&
           a->in_call_list == b->in_call_list && a->call_list->issues.count == b->call_list->issues.count;
}

/* Two stretches that repeat, and agree for as long as both periods together, agree to the end of the shorter. */
struct shortcut {
    uint64_t from, to;
};

static struct shortcut shortcut_at(uint64_t index, struct repetition a, struct repetition b)
{
    return (struct shortcut){index + a.period + b.period, index + MIN(a.length, b.length)};
}

uint64_t first_difference(const struct sequence *a, const struct sequence *b, uint64_t limit)
{
    if (a->length == b->length && a->hash == b->hash)
        return limit;
    struct sequence_reader left = sequence_open(a), right = sequence_open(b);
    struct shortcut shortcut = {0};
    for (uint64_t index = 0, steps = 1, stride; index < limit && is_ready(&left) && is_ready(&right); index += stride) {
        if (steps++ % STEPS_BETWEEN_LEAPS == 0 && index >= shortcut.to)
            shortcut = shortcut_at(index, sequence_repetition(&left), sequence_repetition(&right));
        bool unknown = is_unknown(&left) || is_unknown(&right);
        if (!unknown && issue_signature(a, current(&left)) != issue_signature(b, current(&right)))
            limit = index;
        stride = unknown || at_same_call_list(&left, &right) ? MIN(left_in_token(&left), left_in_token(&right)) : 1;
        stride = index >= shortcut.from && index < shortcut.to ? shortcut.to - index : stride;
        sequence_skip(&left, stride);
        sequence_skip(&right, stride);
    }
    sequence_close(&left);
    sequence_close(&right);
    return limit;
}
