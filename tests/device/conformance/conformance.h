/* Observations of a CUDA driver, printed as `name: result` lines that can be compared between drivers. */
#pragma once
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
enum { MIB = 1 << 20 };

/* The second parameter of the kernel `store(int *target, Padded unused, int value)`. */
typedef struct {
    CUdeviceptr words[3];
} Padded;

/* What every section starts with. */
typedef struct {
    CUcontext context;
    CUstream stream, side; /* both non-blocking */
    CUfunction store, store_twin, spin;
    CUdeviceptr buffer; /* 4 MiB */
    void *pinned;       /* 4 KiB */
} Fixture;
extern Fixture fixture;
extern const char kernels_ptx[];

const char *result_name(CUresult result);
void show(const char *name, CUresult result);
void show_fact(const char *name, bool holds);
void require(CUresult result, const char *call);
#define REQUIRE(call) require(call, #call)

CUresult launch_store(CUfunction function, CUstream stream, CUdeviceptr target);
CUevent new_event(void);
void begin_capture(void);
CUgraph end_capture(void);
/* A graph of `count` launches of `function`, one after the other. */
CUgraph capture_stores(CUfunction function, CUdeviceptr target, int count);
CUgraphNode first_node(CUgraph graph);

void observe_lookup(void);
void observe_reuse(void);
void observe_progress(void);
void observe_memory(void);
void observe_capture_rules(void);
void observe_unsafe_calls(void);
void observe_nodes(void);
void observe_updates(void);
void observe_handle_kinds(void);
void observe_fault(void);
