/* Streams, events, and the capture that they may be part of. */
#pragma once
#include "graph.h"

enum { GREATEST_PRIORITY = -5 };

typedef struct Capture Capture;

struct CUstream_st {
    HandleKind kind;
    CUcontext context;
    unsigned flags;
    int priority;
    unsigned long long id;
    Tick busy_until;
    Waits waits;
    Capture *_Atomic capture;
    NodeList tail; /* what the next captured node will depend on */
};

struct CUevent_st {
    HandleKind kind;
    CUcontext context;
    unsigned flags;
    bool recorded;
    Tick finish;
    Waits waits;
    cuuint64_t capture_id; /* of the capture in which it was last recorded; 0 if that was outside any */
    NodeList tail;
};

/* ---- stream.c */
CUstream stream_new(CUcontext context, unsigned flags, int priority);
/* Replaces a default-stream handle by the stream that it stands for. */
CUresult stream_resolve(CUstream *stream);
/* Resolves a stream that is about to be given work, and applies the rules of capture to it. */
CUresult stream_accept(CUstream *stream);
void stream_delay(CUstream stream, Tick until);
/* Waits as a synchronous copy does, which the mode of a capture does not bar. */
CUresult stream_finish(CUstream stream);

/* ---- capture.c. The checks invalidate the captures that the call offends. */
CUresult capture_check_unsafe_call(void);
CUresult capture_check_context_wait(CUcontext context);
CUresult capture_check_legacy_use(CUcontext context);
CUresult capture_check_event_wait(CUevent event);
CUresult capture_check_alive(CUstream stream);
CUresult capture_refuse(CUstream stream);
CUresult capture_add(CUstream stream, CUgraphNode node);
void capture_record_event(CUstream stream, CUevent event);
CUresult capture_wait_event(CUstream stream, CUevent event);
void capture_forget_stream(CUstream stream);
bool capture_owns(CUgraph graph);
