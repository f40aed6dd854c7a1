/* Follows the planner in a job that overflows: says how much of each large stream-ordered block
 * goes to the host, and moves lasting blocks there. Each function needs `grow_lock`. */
#ifndef BRIM_POOL_PLACEMENT_H
#define BRIM_POOL_PLACEMENT_H

#include "brim/pool.h"

#include <stdbool.h>

typedef struct brim_request brim_request;

enum { BRIM_SIGHTINGS = 16 };

typedef struct brim_sighting {
    uint64_t large_bytes; /* of lasting blocks */
    uint32_t since;       /* the planner's time */
} brim_sighting;

/* The blocks that have outlived all that the planner has seen come and go. Zero at first. */
typedef struct brim_lasting {
    brim_sighting sightings[BRIM_SIGHTINGS]; /* the latest first */
    uint64_t on_host;
    uint64_t arranged_for; /* an excess for which there was nothing more to move */
} brim_lasting;

/* The start of a step, when the least is live, is the time to rearrange memory. Zero at first. */
typedef struct brim_step_start {
    uint64_t most_live; /* 0 until the job is seen to repeat */
    bool has_peaked;    /* since the last start */
    uint32_t last_at;   /* the planner's time */
} brim_step_start;

/* Starts or stops planning, as the job overflows or not. */
void brim_placement_follow_budget(brim_pool *pool);

uint64_t brim_placement_host_share(brim_pool *pool, uint64_t size);

/* Call it for each request. Like plans, starts are taken up ever more seldom. */
bool brim_placement_begins_step(brim_pool *pool, uint64_t size);

/* With `reclaim_lock` too, before such a request is served: moves the lasting blocks, and
 * compacts the free pages. */
void brim_placement_begin_step(brim_request *request);

/* With `reclaim_lock` too, inside one of the job's own calls, once brim_planner_is_due. */
void brim_placement_replan(brim_pool *pool);

#endif
