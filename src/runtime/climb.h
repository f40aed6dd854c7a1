/* Finds a leak in a job that marks no steps, from the new highs of its memory alone.
 *
 * Loading a model, or a first pass through it, climbs too. But a model has tensors of many sizes,
 * and few enough of them, where a loop keeps the same again and again, or goes on for long. And a
 * loader keeps most of what it asks for, where a loop that works frees most of it again. */
#ifndef BRIM_RUNTIME_CLIMB_H
#define BRIM_RUNTIME_CLIMB_H

#include "runtime/growth.h"

enum { BRIM_CLIMB_PERIODS = 3 };

typedef struct brim_high {
    uint64_t requests; /* so far */
    uint64_t live;
} brim_high;

typedef struct brim_repeats {
    brim_high start;
    brim_high pass; /* what the first pass added */
    uint64_t alike; /* the highs since then that ended such a pass */
    uint64_t odd;
} brim_repeats;

/* Empty when zeroed. The caller does the locking. */
typedef struct brim_climb {
    brim_step_series highs;
    brim_high latest[BRIM_CLIMB_PERIODS];     /* the last first */
    brim_repeats repeats[BRIM_CLIMB_PERIODS]; /* for a loop that makes 1, 2 or 3 highs in a pass */
    brim_high start;                          /* of the steady part, once there is one */
} brim_climb;

/* Takes the size of the latest request. Returns whether that made a high of a steady climb which
 * loading would hardly explain. */
bool brim_climb_note(brim_climb *climb, brim_high now, uint64_t size);

/* How far a steady climb has come, or 0 if there is none or it had stopped before `requests`. */
uint64_t brim_climb_rise(const brim_climb *climb, uint64_t requests);

#endif
