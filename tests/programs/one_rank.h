/* What the programs that are one rank of a job share. The ranks meet through the file that ID_FILE names. */
#pragma once

#include "fixture.h"

#include <nccl.h>
#include <stdbool.h>
#include <unistd.h>

static int rank, size;
static bool fixed;
static ncclComm_t world;
static ncclUniqueId id;
static char *input, *output;

static inline void share_id(void)
{
    const char *path = variable("ID_FILE");
    char draft[4096];
    FILE *file;
    snprintf(draft, sizeof draft, "%s.draft", path);
    if (!rank && access(path, F_OK)) {
        REQUIRE(ncclGetUniqueId(&id));
        REQUIRE(!(file = fopen(draft, "w")) || !fwrite(&id, sizeof id, 1, file) || fclose(file) || rename(draft, path));
    }
    while (!(file = fopen(path, "r")))
        usleep(1000);
    REQUIRE(!fread(&id, sizeof id, 1, file) || fclose(file));
}

static inline void settle(ncclResult_t state, ncclComm_t communicator)
{
    while (state == ncclInProgress)
        REQUIRE(ncclCommGetAsyncError(communicator, &state));
    REQUIRE(state);
}

/* Takes SCENARIO [fixed]. OWN_RANK and OWN_SIZE are for a job that does not go by its launcher's variables. */
static inline int run_one_rank(int count, char **arguments, const struct scenario *scenarios, size_t scenario_count)
{
    REQUIRE(count < 2);
    rank = (int)strtol(getenv("OWN_RANK") ?: variable("RANK"), NULL, 10);
    size = (int)strtol(getenv("OWN_SIZE") ?: variable("WORLD_SIZE"), NULL, 10);
    fixed = count > 2;
    arguments[2] = NULL;
    set_up();
    input = (char *)fixture.buffer;
    output = input + 2 * (size_t)MIB;
    share_id();
    return run_scenarios(arguments, scenarios, scenario_count);
}
