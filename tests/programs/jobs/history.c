/* Plays a history from standard input. tests/harness/histories.py writes them. Each line is a letter and three numbers:
 *
 *     a LINE SLOT BYTES   allocates         f - SLOT -   frees           l LINE SLOT TIMES   replays
 *     c LINE SLOT BLOCKS  captures, on the buffer in the slot of the last `u`                d - SLOT -   destroys
 *     t - NUMBER -        begins a test     w LINE - COUNT   makes short-lived tensors, which only fill the trace
 */
#include "c10.h"
#include "fixture.h"

enum { SLOTS = 1 << 16 };

static CUdeviceptr buffers[SLOTS], input;
static CUgraphExec executables[SLOTS];

static void capture(unsigned slot, unsigned blocks)
{
    struct store_arguments arguments = {.target = input ?: fixture.buffer};
    begin_capture();
    REQUIRE(cuLaunchKernel(fixture.store, blocks, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), NULL));
    CUgraph graph = end_capture();
    executables[slot] = instantiate(graph);
    REQUIRE(cuGraphDestroy(graph));
}

static void play(char letter, unsigned slot, unsigned long amount)
{
    char name[64];
    if (letter == 'a')
        REQUIRE(cuMemAlloc(&buffers[slot], amount));
    if (letter == 'f')
        REQUIRE(cuMemFree(buffers[slot]));
    if (letter == 'u')
        input = amount ? buffers[slot] : 0;
    if (letter == 'c')
        capture(slot, amount);
    if (letter == 'd')
        REQUIRE(cuGraphExecDestroy(executables[slot]));
    if (letter == 't' && snprintf(name, sizeof name, "suite.py::test_case[%u] (call)", slot))
        setenv("PYTEST_CURRENT_TEST", name, 1);
    for (unsigned long i = 0; letter == 'l' && i < amount; i++)
        REQUIRE(cuGraphLaunch(executables[slot], fixture.stream));
    for (unsigned long i = 0; letter == 'w' && i < amount; i++) {
        report_block(fixture.buffer + MIB + i % 64 * 512, 512);
        report_block(fixture.buffer + MIB + i % 64 * 512, -512);
    }
}

int main(void)
{
    char text[128];
    set_up();
    while (fgets(text, sizeof text, stdin)) {
        char *rest = text + 1;
        unsigned long line = strtoul(rest, &rest, 10), slot = strtoul(rest, &rest, 10),
                      amount = strtoul(rest, NULL, 10);
        /* Each gives the work a stack and a line of its own. */
#define ON_LINE(number) (line == (number) ? play(*text, slot % SLOTS, amount) : (void)0)
        ON_LINE(0);
        ON_LINE(1);
        ON_LINE(2);
        ON_LINE(3);
        ON_LINE(4);
        ON_LINE(5);
        ON_LINE(6);
        ON_LINE(7);
        ON_LINE(8);
        ON_LINE(9);
        ON_LINE(10);
        ON_LINE(11);
        ON_LINE(12);
        ON_LINE(13);
        ON_LINE(14);
        ON_LINE(15);
    }
    return 0;
}
