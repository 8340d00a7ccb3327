/* Writes a struct as JSON or reads it back, by one function that lists its fields. What a file lacks reads as zero. */
#pragma once

#include "model/job/places.h"

#include <jansson.h>

struct codec {
    json_t *object;
    bool reads;
    struct process *process; /* whose sites these are */
};

void code_number(struct codec codec, const char *name, uint64_t *number);
/* A text that the file lacks reads as `otherwise`. */
void code_text(struct codec codec, const char *name, const char **text, const char *otherwise);
void code_place(struct codec codec, const char *name, struct place *place);
/* It is written as the place that the user would be shown. */
void code_site(struct codec codec, const char *name, struct site *site);
void code_numbers(struct codec codec, const char *name, number_list *numbers);
void code_bytes(struct codec codec, const char *name, uint8_t **bytes, size_t *count);
struct codec code_object(struct codec codec, const char *name);
/* The number of items that the list will have. */
size_t code_length(struct codec codec, const char *name, size_t count);
struct codec code_item(struct codec codec, const char *name, size_t index);

#define CODE_NUMBER(codec, owner, field) \
    do { \
        uint64_t number_ = (owner)->field; \
        code_number(codec, #field, &number_); \
        (owner)->field = (__typeof__((owner)->field))number_; \
    } while (0)
#define CODE_TEXT(codec, owner, field) code_text(codec, #field, &(owner)->field, "")
#define CODE_TEXT_OR_NULL(codec, owner, field) code_text(codec, #field, &(owner)->field, NULL)
#define CODE_SITE(codec, owner, field) code_site(codec, #field, &(owner)->field)
#define CODE_LIST(codec, owner, field, function) \
    do { \
        EXTEND(&(owner)->field, code_length(codec, #field, (owner)->field.count)); \
        for (size_t at_ = 0; at_ < (owner)->field.count; at_++) \
            function(code_item(codec, #field, at_), &(owner)->field.items[at_]); \
    } while (0)
