/* A pool's parts, for the files of this folder that work across them.
 *
 * Three locks, taken in this order:
 *
 *   reclaim_lock  Held to wait for the pool's own card, to return or move memory, and to drop a
 *                 stream's record. Nothing is refused without it, so memory on its way back is
 *                 never mistaken for a shortage. A call for another card never waits for it.
 *   grow_lock     Held for the slow path and its driver calls, none of which waits for queued work.
 *   spin          Guards what the fast path uses. Never held across a driver call or an event.
 *
 * What the fast path reads and never writes (the page table, reserved memory, the budget) changes
 * under both `grow_lock` and `spin`, so either is enough to read it. Only stream-local lists change
 * without `grow_lock`, but blocks have neighbours on other lists: walk blocks under `spin`. */
#ifndef BRIM_POOL_STATE_H
#define BRIM_POOL_STATE_H

#include "base/error.h"
#include "pool/compaction.h"
#include "pool/direct_records.h"
#include "pool/give_back.h"
#include "pool/moves.h"
#include "pool/page_table.h"
#include "pool/placement.h"
#include "pool/planner.h"
#include "pool/pool.h"
#include "pool/recovery.h"
#include "pool/stitches.h"
#include "pool/stream_cache.h"

#include <pthread.h>

struct brim_pool {
    brim_spin spin;
    bool reports_blocks;
    uint64_t stream_ordered_budget; /* a copy, for the fast path */
    _Atomic uint64_t planned_from;  /* the least size of the blocks that the planner places */
    brim_usage usage;
    brim_heap heap;
    brim_stream_cache cache;
    brim_free_list holes; /* addresses with no memory behind them */
    brim_page_table pages;

    pthread_mutex_t reclaim_lock;
    pthread_mutex_t grow_lock; /* guards the rest */
    brim_pool_options with;
    brim_budget budget;
    uint64_t reported_budget;
    bool expects_headroom;
    _Atomic uint32_t wait_limit; /* in milliseconds */
    brim_give_back give_back;
    brim_recovery recovery;
    brim_mover mover;
    brim_planner planner;
    brim_lasting lasting;
    brim_step_start step_start;
    brim_compaction compaction;
    brim_stitches stitches;
    brim_direct_records direct;
};

static inline uint64_t brim_block_host_bytes(const brim_block *block) {
    return (uint64_t)block->notes.host_units << BRIM_HEAP_ALIGNMENT_BITS;
}

static inline void brim_block_set_host_bytes(brim_block *block, uint64_t bytes) {
    block->notes.host_units = bytes >> BRIM_HEAP_ALIGNMENT_BITS;
}

/* Under `spin`: the notes of the next block, if it is all on the card and not planned. */
BRIM_HOT brim_block_notes brim_pool_next_notes(const brim_pool *pool) {
    return (brim_block_notes){.ticket =
                                  brim_min(pool->usage.allocations, (1 << BRIM_TICKET_BITS) - 1)};
}

static inline brim_range brim_block_range(const brim_block *block) {
    return (brim_range){block->offset, block->size};
}

static inline uint64_t brim_pool_page_size(const brim_pool *pool) {
    return pool->with.device->page_size;
}

static inline const brim_device_calls *brim_pool_calls(const brim_pool *pool) {
    return pool->with.device->calls;
}

static inline bool brim_pool_can_overflow(const brim_pool *pool) {
    return !pool->with.device->integrated && pool->with.ledger->cap > 0;
}

/* With no lock held. */
static inline bool brim_pool_ask_others_for_host_memory(const brim_pool *pool) {
    return pool->with.ledger->reclaim && pool->with.ledger->reclaim();
}

/* Takes `reclaim_lock` and `grow_lock`. */
static inline void brim_pool_lock(brim_pool *pool) {
    pthread_mutex_lock(&pool->reclaim_lock);
    pthread_mutex_lock(&pool->grow_lock);
}

static inline void brim_pool_unlock(brim_pool *pool) {
    pthread_mutex_unlock(&pool->grow_lock);
    pthread_mutex_unlock(&pool->reclaim_lock);
}

static inline void brim_pool_emit(brim_pool *pool, brim_pool_event event) {
    brim_pool_observer *observer = pool->with.observer;
    if (observer && (event.kind > BRIM_POOL_MOVED || pool->reports_blocks)) {
        observer->notify(observer, pool, &event);
    }
}

static inline brim_status brim_pool_no_records(brim_error *error) {
    return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory to keep track of blocks");
}

/* Returns from the calling function unless `attempt` found no memory. */
#define BRIM_RETURN_UNLESS_OUT_OF_MEMORY(attempt)                                                  \
    do {                                                                                           \
        brim_status outcome = (attempt);                                                           \
        if (outcome != BRIM_OUT_OF_MEMORY) {                                                       \
            return outcome;                                                                        \
        }                                                                                          \
    } while (0)

#endif
