/* Learns which blocks of a repeating job are best placed in host memory, from sizes and order
 * alone.
 *
 * A block is touched a few times whatever its life, so a byte that lives long frees the card for
 * longest at the same cost on the bus. With hindsight that is easy: wherever the job exceeded the
 * card, take the live block that dies last. The planner does this over its recent history, and
 * gives a new block what its nearest match there should have had. Blocks match by their size, by
 * how much was live, and by whether that was rising. So it needs no steps, and is not thrown by a
 * change of order, of shape or of phase.
 *
 * The caller does the locking, but for brim_planner_note_free. */
#ifndef BRIM_POOL_PLANNER_H
#define BRIM_POOL_PLANNER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BRIM_TICKET_BITS = 22 };

/* Empty when zeroed. */
typedef struct brim_planner {
    struct brim_planner_memory *memory;
    _Atomic uint32_t now; /* a count of the blocks noted, which wraps */
    uint32_t known;       /* how many of the latest are in the history */
    uint32_t planned_at;
    size_t matches;
    uint32_t period; /* the usual distance between equal blocks, rounded up; 0 if few are equal */
    uint64_t excess; /* the most that the plan has in host memory at once */
} brim_planner;

/* Forgets the history and the plan. False if the host is out of memory. */
bool brim_planner_restart(brim_planner *planner);
void brim_planner_destroy(brim_planner *planner);

/* `live` is all that the job has, this block included. Returns a ticket for its free. */
uint32_t brim_planner_note_block(brim_planner *planner, uint64_t size, uint64_t live);

/* From any thread. */
void brim_planner_note_free(brim_planner *planner, uint32_t ticket);

/* How many blocks have been noted since one. */
uint32_t brim_planner_age(const brim_planner *planner, uint32_t ticket);

/* The bytes of the next block that belong in host memory. */
uint64_t brim_planner_host_share(const brim_planner *planner, uint64_t size, uint64_t live);

/* Plans are made often at first, and then seldom enough to cost each block a constant time. */
bool brim_planner_is_due_since(const brim_planner *planner, uint32_t time);

static inline bool brim_planner_is_due(const brim_planner *planner) {
    return brim_planner_is_due_since(planner, planner->planned_at);
}

typedef struct brim_history {
    uint32_t longest_life; /* as an age, among the blocks that come and go with the steps */
    uint64_t peak;         /* of live bytes, in the last few such lives */
    uint64_t largest;      /* block in that time */
    uint64_t trough;       /* the least between its last two peaks; 0 unless it has had two */
} brim_history;

brim_history brim_planner_review(const brim_planner *planner);

/* Plans for a job that may have `capacity` live before any of its passing blocks must leave. */
void brim_planner_plan(brim_planner *planner, uint64_t capacity);

#endif
