/* A pool's life and settings, and its part in those of streams and contexts. */
#include "pool/free_space.h"
#include "pool/handles.h"
#include "pool/regions.h"
#include "pool/room.h"

#include <stdlib.h>

brim_status brim_pool_create(const brim_pool_options *options, brim_pool **pool,
                             brim_error *error) {
    brim_pool *made = calloc(1, sizeof *made);
    if (!made || !brim_heap_reserve_records(&made->heap, 1)) {
        free(made);
        return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory for a pool");
    }
    pthread_mutex_init(&made->reclaim_lock, NULL);
    pthread_mutex_init(&made->grow_lock, NULL);
    made->with = *options;
    made->reports_blocks = options->observer && options->observer->wants_blocks;
    made->cache.calls = options->device->calls;
    made->cache.spin = &made->spin;
    made->cache.heap = &made->heap;
    made->budget = brim_budget_of(options->limit, options->device->headroom);
    made->planned_from = UINT64_MAX;
    made->wait_limit = BRIM_FOREVER;
    *pool = made;
    return BRIM_OK;
}

typedef brim_status run_action(brim_pool *pool, brim_segment *segment, brim_range run,
                               brim_error *error);

/* Calls `act` for each run of mapped pages of one place in the reservations. */
static brim_status for_each_mapped_run(brim_pool *pool, run_action *act, brim_error *error) {
    for (brim_segment *segment = pool->pages.last_reservation; segment;
         segment = segment->earlier_reservation) {
        uint64_t end = brim_segment_address(segment, segment->pages_used);
        for (brim_range run = {segment->range.start, 0}; (run.start += run.size) < end;) {
            run.size = brim_segment_run(segment, (brim_range){run.start, end - run.start});
            if (brim_segment_place(segment, run.start) != BRIM_UNMAPPED) {
                BRIM_TRY(act(pool, segment, run, error));
            }
        }
    }
    return BRIM_OK;
}

static brim_status unmap_run(brim_pool *pool, brim_segment *segment, brim_range run,
                             brim_error *error) {
    brim_pool_calls(pool)->unmap(pool->with.device, run, error);
    brim_frames_destroy(pool, brim_segment_place(segment, run.start),
                        &segment->frames[brim_segment_index(segment, run.start)],
                        run.size >> segment->page_shift);
    return BRIM_OK;
}

void brim_pool_dismantle(brim_pool *pool) {
    brim_device *device = pool->with.device;
    brim_handles_note_unmapped(pool, BRIM_EVERYWHERE);
    brim_stitches_undo_over(pool, BRIM_EVERYWHERE, NULL);
    brim_direct_forget_context(pool, NULL);
    for_each_mapped_run(pool, unmap_run, NULL);
    for (size_t i = 0; i < pool->pages.count; i++) {
        const brim_segment *segment = pool->pages.segments[i];
        if (segment->kind == BRIM_REGION) {
            device->calls->free_region(segment->context, brim_page_place(segment->pages),
                                       segment->range.start, NULL);
        } else {
            device->calls->unreserve(device, segment->range, NULL);
        }
    }
    brim_ledger_refund(pool->with.ledger, pool->usage.reserved[BRIM_HOST]);
    brim_mover_destroy(pool);
    brim_planner_destroy(&pool->planner);
    brim_streams_destroy(&pool->cache);
    brim_page_table_destroy(&pool->pages);
    brim_heap_destroy(&pool->heap);
    pthread_mutex_destroy(&pool->grow_lock);
    pthread_mutex_destroy(&pool->reclaim_lock);
    free(pool);
}

const brim_device *brim_pool_device(const brim_pool *pool) {
    return pool->with.device;
}

void brim_pool_limit_kind(brim_pool *pool, brim_kind kind, uint64_t limit) {
    brim_pool_lock(pool);
    pool->budget.framework_limits[kind] = brim_min(limit, BRIM_SIZE_MAX);
    brim_room_publish(pool);
    brim_recovery_follow_limit(pool, kind);
    brim_pool_unlock(pool);
}

void brim_pool_set_limit(brim_pool *pool, uint64_t limit) {
    brim_pool_limit_kind(pool, BRIM_STREAM_ORDERED, limit);
}

void brim_pool_expect_headroom(brim_pool *pool) {
    pthread_mutex_lock(&pool->grow_lock);
    pool->expects_headroom = true;
    pthread_mutex_unlock(&pool->grow_lock);
}

void brim_pool_limit_waits(brim_pool *pool, uint32_t milliseconds) {
    pool->wait_limit = milliseconds;
}

static brim_status grant_access(brim_pool *pool, brim_segment *segment, brim_range run,
                                brim_error *error) {
    (void)segment;
    return brim_pool_calls(pool)->set_access(pool->with.device, run, true, error);
}

static brim_status grant_access_to_all(brim_pool *pool, brim_error *error) {
    BRIM_TRY(for_each_mapped_run(pool, grant_access, error));
    return brim_stitches_grant_access(pool, error);
}

brim_status brim_pool_share(brim_pool *pool, int peer, brim_error *error) {
    if ((unsigned)peer >= BRIM_MAX_DEVICES) {
        return BRIM_FAIL(error, BRIM_INVALID, "there is no GPU %d", peer);
    }
    brim_device *device = pool->with.device;
    pthread_mutex_lock(&pool->grow_lock);
    uint64_t before = device->peers;
    device->peers |= UINT64_C(1) << peer;
    brim_status status = device->peers == before ? BRIM_OK : grant_access_to_all(pool, error);
    if (status != BRIM_OK) {
        device->peers = before;
    }
    pthread_mutex_unlock(&pool->grow_lock);
    return status;
}

void brim_pool_tick(brim_pool *pool) {
    bool may_reclaim = pthread_mutex_trylock(&pool->reclaim_lock) == 0;
    pthread_mutex_lock(&pool->grow_lock);
    brim_give_back_tick(pool, may_reclaim);
    if (may_reclaim) {
        brim_recovery_tick(pool);
    }
    pthread_mutex_unlock(&pool->grow_lock);
    if (may_reclaim) {
        pthread_mutex_unlock(&pool->reclaim_lock);
    }
}

int brim_pool_ordinal_of_stream(brim_pool *pool, void *stream) {
    brim_stream_key key;
    if (brim_streams_key(&pool->cache, stream, &key, NULL) != BRIM_OK) {
        return BRIM_NO_ORDINAL;
    }
    brim_spin_lock(&pool->spin);
    const brim_stream *known = brim_streams_find(&pool->cache, key);
    int ordinal = known ? known->fence.ordinal : BRIM_NO_ORDINAL;
    brim_spin_unlock(&pool->spin);
    return ordinal;
}

brim_status brim_pool_fence_stream(brim_pool *pool, void *stream, brim_error *error) {
    pthread_mutex_lock(&pool->grow_lock);
    brim_status status = brim_streams_fence_known(&pool->cache, stream, error);
    pthread_mutex_unlock(&pool->grow_lock);
    return status;
}

brim_status brim_pool_forget_stream(brim_pool *pool, void *stream, brim_error *error) {
    pthread_mutex_lock(&pool->grow_lock);
    brim_status status = brim_streams_forget(&pool->cache, stream, error);
    pthread_mutex_unlock(&pool->grow_lock);
    return status;
}

static bool knows_context(brim_pool *pool, const void *context, int ordinal) {
    pthread_mutex_lock(&pool->grow_lock);
    const brim_stream *stream = pool->cache.streams;
    while (stream && stream->fence.context != context) {
        stream = stream->next;
    }
    pthread_mutex_unlock(&pool->grow_lock);
    return stream || ordinal == BRIM_NO_ORDINAL || ordinal == pool->with.device->ordinal;
}

void brim_pool_forget_context(brim_pool *pool, void *context, int ordinal) {
    if (!knows_context(pool, context, ordinal)) {
        return;
    }
    brim_pool_lock(pool);
    brim_regions_forget_context(pool, context);
    brim_direct_forget_context(pool, context);
    brim_streams_forget_context(&pool->cache, context);
    if (pool->with.device->context == context) {
        pool->with.device->context = NULL;
    }
    uint64_t released = 0;
    brim_give_back_idle(pool, BRIM_CARD, &released, NULL);
    brim_give_back_idle(pool, BRIM_HOST, &released, NULL);
    brim_pool_unlock(pool);
}

void brim_pool_add_pauses(brim_pool *pool, int count) {
    pool->cache.pauses += count;
    if (count > 0) {
        pthread_mutex_lock(&pool->grow_lock);
        pthread_mutex_unlock(&pool->grow_lock);
    }
}

void brim_pool_await_reclaim(brim_pool *pool) {
    pthread_mutex_lock(&pool->reclaim_lock);
    pthread_mutex_unlock(&pool->reclaim_lock);
}

bool brim_pool_bar_captures(brim_pool *pool) {
    pthread_mutex_lock(&pool->reclaim_lock);
    bool barred = pool->cache.pauses == 0;
    if (!barred) {
        brim_pool_admit_captures(pool);
    }
    return barred;
}

void brim_pool_admit_captures(brim_pool *pool) {
    pthread_mutex_unlock(&pool->reclaim_lock);
}
