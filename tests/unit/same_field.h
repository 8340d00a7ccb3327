#pragma once

#define SAME_FIELD(ours, our_field, theirs, their_field) \
    do { \
        assert_int_equal(offsetof(struct ours, our_field), offsetof(theirs, their_field)); \
        assert_int_equal(sizeof((struct ours *)0)->our_field, sizeof((theirs *)0)->their_field); \
    } while (0)
