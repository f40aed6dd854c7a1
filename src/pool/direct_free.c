/* The end of direct blocks, and of parts of them. */
#include "pool/blocks.h"
#include "pool/direct_usage.h"
#include "pool/frames.h"
#include "pool/handles.h"

bool brim_direct_find(brim_pool *pool, uint64_t id, bool is_handle, brim_direct_memory *found) {
    if (pool->direct.counts[is_handle] == 0) {
        return false;
    }
    pthread_mutex_lock(&pool->grow_lock);
    const brim_direct_record *record = brim_direct_records_find(&pool->direct, id, is_handle);
    if (record) {
        *found = record->is;
    }
    pthread_mutex_unlock(&pool->grow_lock);
    return record != NULL;
}

static brim_direct_record *find_same(const brim_pool *pool, const brim_direct_memory *block) {
    brim_direct_record *record = brim_direct_records_find(&pool->direct, block->id, false);
    return record && record->is.serial == block->serial ? record : NULL;
}

void brim_direct_forget(brim_pool *pool, const brim_direct_memory *block) {
    pthread_mutex_lock(&pool->grow_lock);
    brim_direct_record *record = find_same(pool, block);
    if (record) {
        brim_direct_count_out(pool, record);
    }
    pthread_mutex_unlock(&pool->grow_lock);
}

/* With both locks, and letting go of `grow_lock` meanwhile. */
static brim_status wait_for_context(brim_pool *pool, void *context, brim_error *error) {
    bool drained = false;
    pthread_mutex_unlock(&pool->grow_lock);
    brim_status status = brim_pool_calls(pool)->drain(context, BRIM_FOREVER, &drained, error);
    pthread_mutex_lock(&pool->grow_lock);
    return status;
}

/* The card has its pages back at once, as from the driver. Host pages are slow to make, so they
 * are kept for a while. */
static brim_status free_pages(brim_pool *pool, brim_direct_memory block, uint64_t *released,
                              brim_error *error) {
    BRIM_TRY(wait_for_context(pool, block.context, error));
    BRIM_TRY(brim_blocks_free(pool, block.id, NULL, error));
    pool->direct.lent_and_freed += pool->budget.overflowed ? 0 : block.size;
    brim_give_back_idle(pool, BRIM_CARD, released, NULL);
    return BRIM_OK;
}

brim_status brim_direct_finish_frees(brim_pool *pool, uint64_t *released, brim_error *error) {
    while (pool->direct.awaiting_free > 0 && pool->cache.pauses == 0) {
        const brim_direct_record *record = LIST_FIRST(&pool->direct.all);
        while (!record->awaits_free) {
            record = LIST_NEXT(record, all);
        }
        BRIM_TRY(free_pages(pool, record->is, released, error));
    }
    return BRIM_OK;
}

static brim_status free_or_put_off(brim_pool *pool, const brim_direct_memory *block,
                                   brim_error *error) {
    uint64_t released = 0;
    brim_direct_record *record = find_same(pool, block);
    if (!record || record->awaits_free) {
        return BRIM_FAIL(error, BRIM_INVALID, "the block was freed already");
    }
    if (pool->cache.pauses > 0) {
        record->awaits_free = true;
        pool->direct.awaiting_free++;
        return BRIM_OK;
    }
    BRIM_TRY(free_pages(pool, *block, &released, error));
    brim_direct_finish_frees(pool, &released, NULL);
    return BRIM_OK;
}

brim_status brim_direct_free(brim_pool *pool, const brim_direct_memory *block, brim_error *error) {
    if (block->backing == BRIM_BY_PINNED_REGION) {
        BRIM_TRY(brim_pool_calls(pool)->free_region(block->context, BRIM_HOST, block->id, error));
        brim_direct_forget(pool, block);
        return BRIM_OK;
    }
    brim_pool_lock(pool);
    brim_status status = free_or_put_off(pool, block, error);
    brim_pool_unlock(pool);
    return status;
}

/* For pages of one place in the live block at `start`. */
static brim_status discard_run(brim_pool *pool, uint64_t start, brim_segment *segment,
                               brim_range run, brim_error *error) {
    brim_place place = brim_segment_place(segment, run.start);
    BRIM_TRY(brim_stitches_undo_over(pool, run, error));
    BRIM_TRY(brim_pool_calls(pool)->unmap(pool->with.device, run, error));
    brim_spin_lock(&pool->spin);
    brim_segment_set_place(segment, run, BRIM_UNMAPPED);
    brim_block *block = *brim_heap_find(&pool->heap, start);
    assert(block);
    brim_block_set_host_bytes(block,
                              brim_block_host_bytes(block) - (place == BRIM_HOST ? run.size : 0));
    pool->usage.live[place] -= run.size;
    pool->usage.direct_live -= run.size;
    pool->usage.direct_reserved[place] -= run.size;
    brim_spin_unlock(&pool->spin);
    brim_frames_destroy(pool, place, &segment->frames[brim_segment_index(segment, run.start)],
                        run.size >> segment->page_shift);
    brim_pool_emit(
        pool, (brim_pool_event){BRIM_POOL_DISCARDED, {start, run.size}, place, .is_direct = true});
    brim_pool_emit(pool, (brim_pool_event){BRIM_POOL_GAVE_BACK, run, place});
    return BRIM_OK;
}

static brim_status discard(brim_pool *pool, brim_range range, uint64_t *discarded,
                           brim_error *error) {
    const brim_direct_record *record = brim_direct_records_overlap(&pool->direct, range, false);
    if (!record || !brim_direct_is_in_heap(&record->is) || pool->cache.pauses > 0) {
        return BRIM_OK;
    }
    brim_direct_memory block = record->is;
    BRIM_TRY(wait_for_context(pool, block.context, error));
    uint64_t page = brim_pool_page_size(pool);
    uint64_t at = brim_round_up(brim_max(range.start, block.id), page);
    uint64_t end = brim_round_down(brim_min(brim_range_end(range), block.id + block.size), page);
    brim_segment *segment = brim_page_table_find(&pool->pages, block.id);
    while (at < end && find_same(pool, &block)) {
        brim_range run = {at, brim_segment_run(segment, (brim_range){at, end - at})};
        if (brim_segment_place(segment, at) != BRIM_UNMAPPED) {
            BRIM_TRY(discard_run(pool, block.id, segment, run, error));
            *discarded += run.size;
        }
        at += run.size;
    }
    return BRIM_OK;
}

brim_status brim_direct_discard(brim_pool *pool, brim_range range, uint64_t *discarded,
                                brim_error *error) {
    brim_pool_lock(pool);
    brim_status status = discard(pool, range, discarded, error);
    brim_pool_unlock(pool);
    return status;
}

void brim_direct_forget_context(brim_pool *pool, const void *context) {
    for (brim_direct_record *record = LIST_FIRST(&pool->direct.all), *next; record; record = next) {
        next = LIST_NEXT(record, all);
        if (context && (record->is.is_handle || record->is.context != context)) {
            continue;
        }
        if (brim_direct_is_in_heap(&record->is)) {
            brim_blocks_free(pool, record->is.id, NULL, NULL);
        } else {
            brim_direct_count_out(pool, record);
        }
    }
}
