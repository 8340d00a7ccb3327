/* usage: runtime_graphs SCENARIO [--fixed]
 * Faults in a CUDA C program that uses the runtime. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(call) require(call, #call)

enum { STEPS = 60, MIB = 1 << 20, THREADS = 256 };

static cudaStream_t stream;
static float *total;
static bool fixed;

static void require(cudaError_t result, const char *call)
{
    if (result) {
        fprintf(stderr, "%s gave %s\n", call, cudaGetErrorName(result));
        exit(1);
    }
}

__global__ void accumulate(float *sums, const float *batch)
{
    sums[threadIdx.x] += batch[threadIdx.x];
}

static cudaGraphExec_t capture(const float *batch, bool wait_inside = false)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); /* @capture */
    accumulate<<<1, THREADS, 0, stream>>>(total, batch);                  /* @launch */
    if (wait_inside)
        cudaStreamSynchronize(stream); /* @sync */
    REQUIRE(cudaStreamEndCapture(stream, &graph));
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0));
    REQUIRE(cudaGraphDestroy(graph));
    return executable;
}

static void launch(cudaGraphExec_t executable)
{
    REQUIRE(cudaGraphLaunch(executable, stream)); /* @replay */
    REQUIRE(cudaStreamSynchronize(stream));
}

static void replay(cudaGraphExec_t executable)
{
    for (int step = 0; step < STEPS; step++)
        launch(executable);
}

static void record_at_every_step(const float *data, int stride)
{
    cudaGraphExec_t executable = NULL;
    for (int step = 0; step < STEPS; step++) {
        if (!executable || !fixed)
            executable = capture(data + step * stride);
        launch(executable);
    }
}

static void recapture(void)
{
    record_at_every_step(total, 0);
}

static void moved_input(void)
{
    float *data;
    REQUIRE(cudaMalloc(&data, MIB)); /* @data */
    record_at_every_step(data, THREADS);
}

static void freed_input(void)
{
    float *batch;
    REQUIRE(cudaMalloc(&batch, 16 * MIB)); /* @allocated */
    cudaGraphExec_t executable = capture(batch);
    if (!fixed)
        REQUIRE(cudaFree(batch)); /* @freed */
    replay(executable);
}

static void leak(void)
{
    cudaGraphExec_t executable = capture(total);
    for (int step = 0; step < STEPS; step++) {
        float *output;
        launch(executable);
        REQUIRE(cudaMalloc(&output, 2 * MIB)); /* @kept */
        if (fixed)
            REQUIRE(cudaFree(output));
    }
}

static void sync_in_capture(void)
{
    replay(capture(total, !fixed));
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"recapture", recapture},
                     {"moved_input", moved_input},
                     {"freed_input", freed_input},
                     {"leak", leak},
                     {"sync_in_capture", sync_in_capture}};
    fixed = count > 2;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    REQUIRE(cudaMalloc(&total, MIB));
    for (auto &scenario : scenarios) {
        if (count > 1 && !strcmp(scenario.name, arguments[1])) {
            scenario.run();
            return 0;
        }
    }
    return 2;
}
