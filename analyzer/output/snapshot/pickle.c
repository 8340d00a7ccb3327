#include "pickle.h"

enum opcode {
    PROTOCOL = 0x80,
    STOP = '.',
    MARK = '(',
    LIST = 'l',
    TUPLE = 't',
    DICTIONARY = 'd',
    INTEGER_32 = 'J',
    INTEGER_OF_LENGTH = 0x8a,
    TRUE_VALUE = 0x88,
    FALSE_VALUE = 0x89,
    STRING = 'X',
    MEMO_PUT = 'r',
    MEMO_GET = 'j',
};

struct pickle_memo {
    uint64_t key;
    uint32_t index;
    UT_hash_handle hh;
};

static void put(struct pickle *pickle, enum opcode opcode, uint64_t operand, int operand_bytes)
{
    fputc(opcode, pickle->file);
    for (int byte = 0; byte < operand_bytes; byte++)
        fputc(operand >> 8 * byte & 0xff, pickle->file);
}

struct pickle pickle_begin(FILE *file)
{
    struct pickle pickle = {.file = file};
    put(&pickle, PROTOCOL, 2, 1);
    return pickle;
}

void pickle_finish(struct pickle *pickle)
{
    put(pickle, STOP, 0, 0);
    HASH_CLEAR(hh, pickle->memos);
}

void pickle_open(struct pickle *pickle)
{
    put(pickle, MARK, 0, 0);
}

void pickle_close(struct pickle *pickle, enum container container)
{
    put(pickle, (enum opcode[]){LIST, TUPLE, DICTIONARY}[container], 0, 0);
}

void pickle_number(struct pickle *pickle, uint64_t number)
{
    if (number <= INT32_MAX) {
        put(pickle, INTEGER_32, number, 4);
        return;
    }
    put(pickle, INTEGER_OF_LENGTH, 8, 1);
    number &= INT64_MAX;
    fwrite(&number, sizeof number, 1, pickle->file);
}

void pickle_boolean(struct pickle *pickle, bool value)
{
    put(pickle, value ? TRUE_VALUE : FALSE_VALUE, 0, 0);
}

bool pickle_recall(struct pickle *pickle, uint64_t key)
{
    const struct pickle_memo *memo = TABLE_FIND(pickle->memos, key);
    if (memo)
        put(pickle, MEMO_GET, memo->index, 4);
    return memo;
}

void pickle_remember(struct pickle *pickle, uint64_t key)
{
    TABLE_ENSURE(pickle->memos, key)->index = pickle->memo_count;
    put(pickle, MEMO_PUT, pickle->memo_count++, 4);
}

void pickle_string(struct pickle *pickle, const char *text)
{
    uint64_t key = hash_string(text);
    if (pickle_recall(pickle, key))
        return;
    put(pickle, STRING, strlen(text), 4);
    fputs(text, pickle->file);
    pickle_remember(pickle, key);
}
