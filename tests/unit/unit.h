/* cmocka, after the headers that it expects, and a main() that runs every TEST of the file. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static struct CMUnitTest all_tests[64];
static size_t test_count;

#define TEST(name) \
    static void name(void **state); \
    __attribute__((constructor)) static void register_##name(void) \
    { \
        all_tests[test_count++] = (struct CMUnitTest)cmocka_unit_test(name); \
    } \
    static void name(__attribute__((unused)) void **state)

/* The two conditions spell their figures out, so that a change to the threshold fails the test. */
#define EITHER_SIDE(threshold, holds, does_not_hold) \
    do { \
        (void)(threshold); \
        assert_true(holds); \
        assert_false(does_not_hold); \
    } while (0)

int main(void)
{
    return _cmocka_run_group_tests(__BASE_FILE__, all_tests, test_count, NULL, NULL);
}
