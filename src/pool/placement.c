#include "pool/placement.h"

#include "pool/lasting.h"
#include "pool/request.h"
#include "pool/room.h"

#include <stdlib.h>
#include <string.h>

/* Smaller blocks are too many to follow, and each would hold most of a host page idle. */
#define LEAST_PLANNED BRIM_MIB

void brim_placement_follow_budget(brim_pool *pool) {
    bool is_planning = pool->planned_from == LEAST_PLANNED;
    if (is_planning != pool->budget.overflowed) {
        bool starts = !is_planning && brim_planner_restart(&pool->planner);
        pool->planned_from = starts ? LEAST_PLANNED : UINT64_MAX;
        pool->lasting = (brim_lasting){.sightings[0].since = pool->planner.now};
        pool->step_start = (brim_step_start){.last_at = pool->planner.now};
    }
}

/* What the plan may yet put on the host, give or take a page. */
static uint64_t room_in_plan(brim_pool *pool) {
    uint64_t most = pool->lasting.on_host + pool->planner.excess + brim_pool_page_size(pool);
    return brim_saturating_sub(most, brim_pool_read_usage(pool).live[BRIM_HOST]);
}

/* A wrong guess must not put more on the host than the job lacks. */
uint64_t brim_placement_host_share(brim_pool *pool, uint64_t size) {
    if (size < pool->planned_from) {
        return 0;
    }
    brim_usage usage = brim_pool_read_usage(pool);
    uint64_t share = brim_planner_host_share(&pool->planner, size, brim_usage_live(&usage) + size);
    return brim_min(share, room_in_plan(pool));
}

/* Activations look lasting too, until the first of them have been seen to die, and again in each
 * step that outlasts the ones before. So the blocks are known once the same were found a while ago,
 * and no fewer since. */
static bool are_settled(brim_pool *pool, const brim_lasting_blocks *found) {
    const brim_planner *planner = &pool->planner;
    brim_sighting *seen = pool->lasting.sightings;
    if (found->large_bytes != seen[0].large_bytes) {
        memmove(seen + 1, seen, (BRIM_SIGHTINGS - 1) * sizeof *seen);
        seen[0] = (brim_sighting){found->large_bytes, planner->now};
        pool->lasting.arranged_for = 0;
    }
    uint32_t since = planner->now;
    for (int i = 0; i < BRIM_SIGHTINGS && seen[i].large_bytes >= found->large_bytes; i++) {
        since = seen[i].large_bytes == found->large_bytes ? seen[i].since : since;
    }
    return planner->now - since > planner->known / 4;
}

/* What the plan leaves of the card, for the blocks that it does not follow and for gaps. A step
 * that is nearly all one block, as XLA's are, has few gaps. */
static uint64_t margin_for(const brim_history *history, uint64_t budget) {
    uint64_t others = brim_saturating_sub(history->peak - history->trough, history->largest);
    return brim_max(budget / 256, brim_min(budget / 64, others / 4));
}

/* Returns whether the lasting blocks are known. */
static bool replan(brim_pool *pool, bool may_move) {
    brim_history history = brim_planner_review(&pool->planner);
    uint64_t budget = brim_room_on_card(pool, BRIM_STREAM_ORDERED).budget;
    uint64_t capacity = budget - margin_for(&history, budget);
    brim_lasting_blocks found = brim_lasting_find(pool, &history);
    bool is_settled = are_settled(pool, &found);
    uint64_t excess = brim_saturating_sub(history.peak, capacity);
    uint64_t *arranged_for = &pool->lasting.arranged_for;
    *arranged_for = brim_min(*arranged_for, excess);
    if (is_settled && may_move && history.trough > 0 && excess > *arranged_for + capacity / 64) {
        if (brim_lasting_arrange(pool, &found, &history, capacity)) {
            free(found.items);
            found = brim_lasting_find(pool, &history);
            pool->compaction.due_after = 0;
        } else {
            *arranged_for = excess;
        }
    }
    free(found.items);
    pool->lasting.on_host = found.on_host;
    pool->step_start.most_live =
        history.trough > 0 ? history.trough + (history.peak - history.trough) / 64 : 0;
    brim_planner_plan(&pool->planner, capacity + found.on_host);
    return is_settled;
}

void brim_placement_replan(brim_pool *pool) {
    replan(pool, false);
}

bool brim_placement_begins_step(brim_pool *pool, uint64_t size) {
    if (size < pool->planned_from) {
        return false;
    }
    brim_usage usage = brim_pool_read_usage(pool);
    uint64_t live = brim_usage_live(&usage);
    brim_step_start *start = &pool->step_start;
    bool begins = start->has_peaked && live <= start->most_live && pool->cache.pauses == 0 &&
                  brim_planner_is_due_since(&pool->planner, start->last_at);
    start->has_peaked |= live + size > pool->stream_ordered_budget;
    return begins;
}

void brim_placement_begin_step(brim_request *request) {
    brim_pool *pool = request->pool;
    pool->step_start = (brim_step_start){.last_at = pool->planner.now};
    if (replan(pool, true)) {
        brim_compact_if_due(request, room_in_plan(pool));
    }
}
