/* Graphs and executables. Handles are reused, so the trace knows them by ids that are not. */
#pragma once

#include "base/shim.h"
#include "lookup/driver.h"
#include "trace_format.h"

struct before_instantiate {
    unsigned device;
    uint64_t device_bytes, host_bytes, time, range;
};

struct before_instantiate before_instantiate(void);
void after_instantiate(const cu_handle *executable, cu_handle graph, const struct before_instantiate *before,
                       int result);
void on_update(cu_handle executable, cu_handle graph);
void on_child_update(cu_handle executable, cu_handle node, cu_handle child);
void on_node_enable(cu_handle executable, cu_handle node, bool is_enabled);
void on_node_update(cu_handle executable, cu_handle node, const struct cu_any_node *work);
/* The same, for the calls that take the parameters of one kind of node. */
void on_node_update_of_kind(cu_handle executable, cu_handle node, int kind, const void *parameters, size_t size);
void on_graph_launch(cu_handle executable, cu_handle stream);
void on_executable_destroy(cu_handle executable);
void on_graph_destroy(cu_handle graph);

/* These need the recorder's lock. The second writes the live executables at the start of an epoch. */
void graphs_write_launch(const struct queued_event *event);
void graphs_restate(void);
