/* Tensors' bytes by role over time, in a bounded number of points. A tensor's role is often learnt
 * after it is made, as a gradient's is at the optimizer's step, and then holds from its birth. */
#ifndef BRIM_TRACE_ROLES_H
#define BRIM_TRACE_ROLES_H

#include "runtime/trace_format.h"
#include "trace/read/list.h"

enum { ROLE_MOST_POINTS = 8192 };

extern const char *const ROLE_NAMES[BRIM_ROLES];
/* From the bottom of a stack, where what lasts longest lies. */
extern const brim_role ROLE_ORDER[BRIM_ROLES];

/* A layer is a role, or one of these. They hold what the current compiled call has made, whose
 * roles its claim will settle. */
typedef unsigned role_layer;
enum {
    LAYER_UNNAMED = BRIM_ROLES, /* with no role or line */
    LAYER_ACTIVATIONS,
    LAYER_GRADIENT_SIZED, /* activations, of a size that gradients have */
    ROLE_LAYERS
};

typedef struct role_level {
    uint64_t bytes[ROLE_LAYERS];
} role_level;

/* What is learnt at the end of a compiled call. */
typedef struct role_claim {
    brim_role role;             /* of its unnamed blocks */
    bool has_whole_gradients;   /* each is a block of its own, and not a part of one */
    uint64_t parts[BRIM_ROLES]; /* within its activations, at its busiest */
} role_claim;

/* The highest moment among the events within `width` of `time`. Until roles_settle, `level` lacks
 * the `shift` of this point and of all before it. Both count modulo 2^64. */
typedef struct role_point {
    uint64_t time;
    uint64_t event;
    uint64_t call_began; /* the event of the claim before it */
    uint64_t total;
    role_level level;
    role_level shift;
    role_claim claim;
} role_point;

/* Empty when zeroed. It ends with free(points.items). */
typedef struct role_timeline {
    LIST(role_point) points;
    uint64_t width;
    uint64_t last_claim; /* an event */
    role_level now;
    uint64_t total;     /* of `now` */
    role_level shifted; /* the sum of all shifts */
} role_timeline;

/* A tensor, with the layer that it has until the first claim after the event `born`. */
typedef struct role_tensor {
    uint64_t born;
    uint64_t size;
    role_layer layer;
} role_tensor;

void roles_count_in(role_timeline *line, role_tensor tensor);
void roles_count_out(role_timeline *line, role_tensor tensor);

/* Gives a live tensor another layer, from its birth. */
void roles_change(role_timeline *line, role_tensor tensor, role_layer layer);

/* Notes what is counted in now. False if there is no memory. */
bool roles_add(role_timeline *line, uint64_t time, uint64_t event);

void roles_claim(role_timeline *line, uint64_t event, const role_claim *claim);

/* Completes every point, and widens them until at most `most` are left. */
void roles_settle(role_timeline *line, size_t most);

/* Of a settled point, with every byte under a role. */
role_level roles_at(const role_point *point);

/* The highest settled point in the `i`th of `count` equal spans of time, or the last before it. */
const role_point *roles_sample(const role_timeline *line, size_t i, size_t count);

#endif
