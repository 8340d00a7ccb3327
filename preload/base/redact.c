#include "redact.h"

#include "shim.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char *const allowed_prefixes[] = {
    "CUDA_", "CUBLAS", "CUDNN_", "NCCL_", "PYTORCH_", "TORCH_", "TORCHINDUCTOR_", "TORCHDYNAMO_", "GRAPHWATCH_",
};
static const char *const allowed_names[] = {
    "LD_PRELOAD",          "LOCAL_RANK",          "LOCAL_WORLD_SIZE",
    "MASTER_ADDR",         "MASTER_PORT",         "SLURM_JOB_ID",
    "SLURM_RESTART_COUNT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT",
};
/* Matched at the end of a word, so that hf_token and apikey count, and max_tokens and tokenizer do not. */
static const char *const secret_words[] = {
    "token", "key", "secret", "secrets", "password", "passwd", "pass", "pwd", "credential", "credentials", "auth",
};

static bool names_a_secret(const char *name, size_t length)
{
    for (size_t end = 1; end <= length; end++) {
        if (end < length && isalpha((unsigned char)name[end]))
            continue;
        for (size_t i = 0; i < COUNT_OF(secret_words); i++) {
            size_t word = strlen(secret_words[i]);
            if (word <= end && !strncasecmp(name + end - word, secret_words[i], word))
                return true;
        }
    }
    return false;
}

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
enum { LONGEST_KEY = 48, SHORTEST_TOKEN = 16 };

/* A long run without a break that no word would make: with digits in it, or with several capitals in a row. A class's
 * name may open with a few, as CUDAGraph does. */
static bool looks_like_token(const char *word, size_t length)
{
    for (size_t start = 0, end; start < length; start = end + 1) {
        unsigned signs = 0;
        for (end = start; end < length && isalnum((unsigned char)word[end]); end++)
            signs += isdigit((unsigned char)word[end]) ||
                     (end > start + strlen("CUDA") && isupper((unsigned char)word[end]) &&
                      isupper((unsigned char)word[end - 1]));
        if (end - start >= SHORTEST_TOKEN && signs >= 3)
            return true;
    }
    return false;
}

/* Python writes a float with up to 17 digits, after as many as three zeros. */
static bool is_fraction(const char *text, size_t at)
{
    enum { MOST_DECIMALS = 20 };
    size_t digits = strspn(text + at, "0123456789");
    const char *rest = text + at + digits;
    return at >= 2 && text[at - 1] == '.' && isdigit((unsigned char)text[at - 2]) && digits <= MOST_DECIMALS &&
           (!isalnum((unsigned char)*rest) || (*rest == 'e' && rest[1] && strchr("+-", rest[1]))) &&
           !looks_like_token(rest, strspn(rest, WORD_CHARACTERS));
}

/* URLs carry passwords before an @, and signatures after a ?. */
static bool is_url_with_secret(const char *text)
{
    const char *rest = strstr(text, "://");
    return rest && strpbrk(rest, "@?");
}

bool may_record_variable(const char *name, const char *value)
{
    bool allowed = false;
    for (size_t i = 0; i < COUNT_OF(allowed_prefixes); i++)
        allowed |= !strncmp(name, allowed_prefixes[i], strlen(allowed_prefixes[i]));
    for (size_t i = 0; i < COUNT_OF(allowed_names); i++)
        allowed |= !strcmp(name, allowed_names[i]);
    return allowed && !names_a_secret(name, strlen(name)) && !is_url_with_secret(value);
}

/* How much of an argument may be kept. One argument can hold many settings: a=1,key=x or {"key": "x"} or a script. */
static size_t length_before_secret(const char *argument)
{
    size_t word = 0;
    for (size_t at = 0; argument[at]; at++) {
        char next = argument[at];
        if (isalnum((unsigned char)next) || strchr("_.-", next))
            continue;
        bool value_follows = strchr("=:", next) || (strchr("\"'", next) && argument[at + 1] == ':') ||
                             (next == ' ' && argument[word] == '-');
        if (value_follows && names_a_secret(argument + word, at - word))
            return at + 1;
        word = at + 1;
    }
    return strlen(argument);
}

static void append(char *command, size_t size, const char *text, size_t length)
{
    size_t used = strlen(command);
    snprintf(command + used, size - used, "%.*s", (int)length, text);
}

/* Findings print commands to be pasted into a shell. */
static void append_quoted(char *command, size_t size, const char *argument)
{
    bool plain = *argument && !strpbrk(argument, " \t\n'\"\\$&|;<>()[]{}*?!#~`");
    append(command, size, "'", !plain);
    for (size_t run; *argument; argument += run + (argument[run] != '\0')) {
        run = strcspn(argument, "'");
        append(command, size, argument, run);
        append(command, size, "'\\''", argument[run] ? strlen("'\\''") : 0);
    }
    append(command, size, "'", !plain);
}

void redact_command(const char *arguments, size_t length, char *command, size_t size)
{
    bool follows_secret_option = false;
    *command = '\0';
    for (const char *at = arguments; at < arguments + length; at += strlen(at) + 1) {
        size_t kept = follows_secret_option || is_url_with_secret(at) ? 0 : length_before_secret(at);
        append(command, size, " ", at != arguments);
        if (at[kept]) {
            append(command, size, at, kept);
            append(command, size, "***", strlen("***"));
        } else {
            append_quoted(command, size, at);
        }
        follows_secret_option = *at == '-' && !strchr(at, '=') && names_a_secret(at, strlen(at));
    }
}

void redact_message(const char *message, char *kept, size_t size)
{
    /* A first line that ends in a colon only announces the second. */
    size_t first = strcspn(message, "\n"), whole = first;
    if (first && message[first - 1] == ':' && message[first])
        whole += 1 + strcspn(message + first + 1, "\n");
    snprintf(kept, size - strlen("***"), "%.*s", (int)whole, message);
    if (first < strlen(kept))
        kept[first] = ' ';
    size_t length = length_before_secret(kept);
    const char *values = strstr(kept, "tensor("), *url = is_url_with_secret(kept) ? strstr(kept, "://") : NULL;
    length = values && (size_t)(values - kept) < length ? (size_t)(values - kept) : length;
    length = url && (size_t)(url - kept) < length ? (size_t)(url - kept) : length;
    for (size_t at = 0, word; at < length; at += word + 1)
        if (looks_like_token(kept + at, word = strspn(kept + at, WORD_CHARACTERS)) && !is_fraction(kept, at))
            length = at;
    if (length < whole)
        strcpy(kept + length, length < strlen(kept) ? "***" : "...");
}

bool may_record_key(const char *key)
{
    size_t length = strspn(key, WORD_CHARACTERS "./");
    return length && !key[length] && length <= LONGEST_KEY && !looks_like_token(key, strspn(key, WORD_CHARACTERS));
}
