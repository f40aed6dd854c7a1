/* A trace's allocations and frees, held in memory to be run again and again. */
#ifndef BRIM_TRACE_STEPS_H
#define BRIM_TRACE_STEPS_H

#include "device/device.h"
#include "runtime/advice.h"
#include "trace/read/reader.h"

typedef enum trace_step_kind {
    STEP_STREAM_ORDERED,
    STEP_DIRECT,
    STEP_HANDLE,
    STEP_DISCARD, /* of `size` from a direct block */
    STEP_TENSOR,  /* from PyTorch's cache, whose segments then are no steps */
} trace_step_kind;

typedef struct trace_step {
    uint64_t size;  /* 0 for a free */
    uint32_t slot;  /* names the block while it is live; slots are used again */
    uint8_t stream; /* by order of appearance, modulo 256 */
    uint8_t kind;
} trace_step;

/* Each figure is 0 if the trace does not say. */
typedef struct trace_card {
    uint64_t size;
    uint64_t capacity; /* what the context, libraries and other processes left of it */
    uint64_t most_headroom;
} trace_card;

/* Blocks that the trace leaves live are freed at the end, so that it can be repeated. */
typedef struct trace_steps {
    LIST(trace_step) list;
    size_t slots;
    uint64_t peak; /* of live bytes */
    uint64_t direct_at_peak;
    trace_card card;       /* at the peak */
    uint64_t first_budget; /* the room that a compiler saw */
    uint64_t figures[BRIM_FIGURE_KINDS];
    bool has_tensors;
    bool has_compiled_steps; /* those of JAX or Keras, which are planned for the card */
    uint64_t refusals;
    uint64_t largest_refused;
} trace_steps;

typedef struct loaded_trace {
    trace_source source;
    trace_steps devices[BRIM_MAX_DEVICES];
} loaded_trace;

/* Fails as trace_read does. Call trace_unload whatever the result. */
brim_status trace_load(int file, loaded_trace *trace, brim_error *error);
void trace_unload(loaded_trace *trace);

#endif
