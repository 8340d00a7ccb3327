/* libFuzzer's mutator: changes an input's command, its set of files, or one file. */
#include "mutate.h"

#include <stdio.h>

enum { TEXT_SPACE = 1 << 20, ROOM_TO_GROW = 64 };

static uint64_t random_state;
static char texts[TEXT_SPACE];
static size_t texts_used;

void append(byte_list *bytes, const void *more, size_t length)
{
    EXTEND(bytes, bytes->count + length);
    if (length && more)
        memcpy(bytes->items + bytes->count - length, more, length);
}

uint64_t below(uint64_t bound)
{
    uint64_t number = mix(mix(0, ++random_state), 0);
    return bound ? number % bound : 0;
}

uint64_t odd_number(uint64_t usual)
{
    static const int edges[] = {7, 8, 16, 20, 24, 31, 32, 53, 62, 63};
    switch (below(8)) {
    case 0:
        return below(3);
    case 1:
        return below(20);
    case 2:
        return -below(3) - 1;
    case 3:
        return (1ull << edges[below(COUNT_OF(edges))]) + below(3) - 1;
    case 4:
        return usual ^ 1ull << below(64);
    case 5:
        return below(2) ? usual << below(24) : usual >> below(12);
    default:
        return usual + ((below(5) - 2) << (below(4) ? 0 : ADDRESS_SHIFT));
    }
}

/* FUZZ_WORDS names a file with a word on each line. */
static const char *any_word(void)
{
    static string_list words;
    FILE *file = words.count || !getenv("FUZZ_WORDS") ? NULL : fopen(getenv("FUZZ_WORDS"), "re");
    for (char line[256]; file && fgets(line, sizeof line, file);)
        PUSH(&words, strndup(line, strcspn(line, "\n")));
    if (file)
        fclose(file);
    return words.count ? words.items[below(words.count)] : "";
}

struct text odd_text(struct text usual)
{
    if (texts_used + TRACE_MAX_TEXT + 1 > TEXT_SPACE)
        return usual;
    char *text = texts + texts_used;
    size_t length = MIN(usual.length, TRACE_MAX_TEXT - ROOM_TO_GROW), kind = below(16);
    if (length)
        memcpy(text, usual.bytes, length);
    if (kind < 8) {
        length = kind < 6 ? 0 : below(length + 1);
        length += snprintf(text + length, ROOM_TO_GROW, "%s", any_word());
    } else if (kind < 10) {
        length = snprintf(text, ROOM_TO_GROW, "%ld", (long)odd_number(below(4)));
    } else if (kind == 10 && length) {
        size_t period = 1 + below(length), wanted = below(TRACE_MAX_TEXT >> below(8));
        for (; length < wanted; length++)
            text[length] = text[length - period];
    } else {
        length = LLVMFuzzerMutate((uint8_t *)text, length, length + ROOM_TO_GROW);
    }
    length = MIN(length, TRACE_MAX_TEXT);
    texts_used += length;
    return (struct text){text, length};
}

static void mutate_bytes(byte_list *changed, struct text file)
{
    append(changed, file.bytes, file.length);
    EXTEND(changed, file.length + ROOM_TO_GROW);
    changed->count = LLVMFuzzerMutate((uint8_t *)changed->items, file.length, changed->count);
}

/* Returns 0 if it does not fit. `out` may be where the files lie. */
static size_t join_input(const struct input *input, uint8_t *out, size_t most)
{
    byte_list joined = {0};
    append(&joined, &input->command, 1);
    for (size_t i = 0; i < input->count; i++) {
        append(&joined, FILE_MARK, strlen(FILE_MARK));
        append(&joined, input->files[i].bytes, input->files[i].length);
    }
    size_t size = joined.count <= most ? joined.count : 0;
    memcpy(out, joined.items, size);
    RELEASE(&joined);
    return size;
}

static size_t mutate_input(struct input input, const struct input *other, uint8_t *out, size_t most, unsigned seed)
{
    random_state = (uint64_t)seed << 32;
    texts_used = 0;
    struct text donor = other->files[below(other->count)], *file = &input.files[below(input.count)];
    byte_list changed = {0};
    uint64_t kind = below(40);
    if (!below(4))
        input.command = below(256);
    if (!input.count || (kind < 2 && input.count < MOST_FILES)) {
        input.files[input.count++] = donor;
    } else if (kind == 2 && input.count > 1) {
        *file = input.files[--input.count];
    } else {
        if (kind < 6)
            mutate_bytes(&changed, *file);
        else
            (is_trace(*file) ? mutate_trace : mutate_json)(&changed, *file, donor);
        *file = (struct text){changed.items, changed.count};
    }
    size_t size = join_input(&input, out, most);
    RELEASE(&changed);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    struct input input = split_input(data, size);
    return mutate_input(input, &input, data, most, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other_data, size_t other_size,
                                 uint8_t *out, size_t most, unsigned seed)
{
    struct input other = split_input(other_data, other_size);
    return mutate_input(split_input(data, size), &other, out, most, seed);
}
