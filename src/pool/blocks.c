/* The fast paths: one spin lock, no driver call and no host allocation. */
#include "pool/blocks.h"

#include "pool/free_space.h"
#include "pool/supply.h"

#include <inttypes.h>

BRIM_HOT brim_status allocate(brim_pool *pool, uint64_t size, void *stream,
                              brim_probe_test *is_probe, uint64_t *address, brim_error *error) {
    if (size == 0) {
        *address = 0;
        return BRIM_OK;
    }
    /* Anything past the largest size is refused like it, by the slow path. */
    size = brim_round_up(brim_min(size, BRIM_SIZE_MAX), BRIM_HEAP_ALIGNMENT);
    brim_stream_key key;
    BRIM_TRY(brim_streams_key(&pool->cache, stream, &key, error));

    brim_spin_lock(&pool->spin);
    brim_stream *known = brim_streams_find(&pool->cache, key);
    bool admitted = known && pool->heap.spares &&
                    size < atomic_load_explicit(&pool->planned_from, memory_order_relaxed) &&
                    pool->usage.live[BRIM_CARD] + size <= pool->stream_ordered_budget;
    brim_block *block =
        admitted ? brim_heap_take(&pool->heap, &known->local[BRIM_CARD], size) : NULL;
    if (!block) {
        brim_spin_unlock(&pool->spin);
        return brim_supply_stream(pool, size, stream, is_probe, address, error);
    }
    *address = block->offset;
    block->notes = brim_pool_next_notes(pool);
    brim_usage_add_block(&pool->usage, size);
    brim_spin_unlock(&pool->spin);
    if (__builtin_expect(pool->reports_blocks, false)) {
        brim_pool_emit(pool,
                       (brim_pool_event){BRIM_POOL_ALLOCATED, {*address, size}, .stream = stream});
    }
    return BRIM_OK;
}

brim_status brim_pool_allocate(brim_pool *pool, uint64_t size, void *stream, uint64_t *address,
                               brim_error *error) {
    return allocate(pool, size, stream, NULL, address, error);
}

brim_status brim_pool_allocate_for(brim_pool *pool, uint64_t size, void *stream,
                                   brim_probe_test *is_probe, uint64_t *address,
                                   brim_error *error) {
    return allocate(pool, size, stream, is_probe, address, error);
}

static brim_status not_a_block(brim_pool *pool, uint64_t address, brim_error *error) {
    return brim_pool_contains(pool, address)
               ? BRIM_FAIL(error, BRIM_INVALID,
                           "0x%" PRIx64 " was freed already, or is not the start of a block",
                           address)
               : BRIM_FAIL(error, BRIM_INVALID, "0x%" PRIx64 " is not in the pool", address);
}

/* Checks that a live block starts at `address`. The observer may sleep, so it is told of the free
 * here, before the lock is taken for it. */
static brim_status announce_free(brim_pool *pool, uint64_t address, void *stream,
                                 brim_block_notes *notes, brim_error *error) {
    brim_pool_event event = {BRIM_POOL_FREED, .stream = stream};
    brim_spin_lock(&pool->spin);
    const brim_block *block = *brim_heap_find(&pool->heap, address);
    if (block) {
        event.range = brim_block_range(block);
        event.host_bytes = brim_block_host_bytes(block);
        *notes = block->notes;
        event.is_direct = notes->is_direct;
    }
    brim_spin_unlock(&pool->spin);
    if (!block) {
        return not_a_block(pool, address, error);
    }
    brim_pool_emit(pool, event);
    return BRIM_OK;
}

/* Under `spin`. A direct block may have discarded pages, which count nowhere. */
static bool free_onto(brim_pool *pool, brim_block **link, brim_free_list *lists) {
    brim_block *block = brim_heap_retire(link);
    brim_block_notes notes = block->notes;
    uint64_t on_host = brim_block_host_bytes(block);
    uint64_t on_card = block->size - on_host;
    if (notes.is_direct) {
        on_card -= brim_segment_bytes_in(block->segment, brim_block_range(block), BRIM_UNMAPPED);
    }
    brim_give_back_note_free(block);
    if (notes.is_stitched) {
        brim_stitch_free(pool, block, lists);
    } else if (!brim_free_space_put(pool, block, lists)) {
        brim_heap_index(&pool->heap, block);
        return false;
    }
    if (notes.is_planned) {
        brim_planner_note_free(&pool->planner, notes.ticket);
    }
    pool->usage.live[BRIM_CARD] -= on_card;
    pool->usage.live[BRIM_HOST] -= on_host;
    if (notes.is_direct) {
        pool->usage.direct_live -= on_card + on_host;
        pool->usage.direct_reserved[BRIM_CARD] -= on_card;
        pool->usage.direct_reserved[BRIM_HOST] -= on_host;
    }
    return true;
}

static brim_status free_locking(brim_pool *pool, uint64_t address, brim_free_list *lists,
                                brim_error *error) {
    brim_spin_lock(&pool->spin);
    brim_block **link = brim_heap_find(&pool->heap, address);
    bool is_live = *link != NULL;
    bool freed = is_live && free_onto(pool, link, lists);
    brim_spin_unlock(&pool->spin);
    return freed     ? BRIM_OK
           : is_live ? brim_pool_no_records(error)
                     : not_a_block(pool, address, error);
}

brim_status brim_blocks_free(brim_pool *pool, uint64_t address, brim_stream *stream,
                             brim_error *error) {
    brim_block_notes notes = {0};
    BRIM_TRY(announce_free(pool, address, stream ? stream->fence.stream : NULL, &notes, error));
    if (notes.is_stitched) {
        brim_stitch_announce_free(pool, address);
    }
    BRIM_TRY(free_locking(pool, address, stream ? stream->local : pool->cache.idle, error));
    const brim_direct_record *record =
        notes.is_direct ? brim_direct_records_find(&pool->direct, address, false) : NULL;
    if (record) {
        brim_direct_records_remove(&pool->direct, record);
    }
    return BRIM_OK;
}

static brim_status free_on_stream(brim_pool *pool, uint64_t address, void *handle,
                                  brim_error *error) {
    brim_stream *stream = NULL;
    BRIM_TRY(brim_streams_open(&pool->cache, handle, &stream, error));
    BRIM_TRY(brim_stream_keep_fence_ahead(&pool->cache, stream, error));
    return brim_blocks_free(pool, address, stream, error);
}

/* For a bad address, a direct or stitched block, or a stream that is new or per-thread. */
__attribute__((noinline)) static brim_status free_slowly(brim_pool *pool, uint64_t address,
                                                         void *handle, brim_error *error) {
    if (!brim_pool_contains(pool, address)) {
        return address ? not_a_block(pool, address, error) : BRIM_OK;
    }
    pthread_mutex_lock(&pool->grow_lock);
    brim_status status = free_on_stream(pool, address, handle, error);
    pthread_mutex_unlock(&pool->grow_lock);
    return status;
}

/* Under `spin`, which it lets go of: for a block that has notes to follow, or is reported. */
__attribute__((noinline)) static brim_status free_with_care(brim_pool *pool, brim_block **link,
                                                            brim_stream_key key, void *handle,
                                                            brim_error *error) {
    brim_range range = brim_block_range(*link);
    uint64_t on_host = brim_block_host_bytes(*link);
    if ((*link)->notes.is_direct || (*link)->notes.is_stitched) {
        brim_spin_unlock(&pool->spin);
        return free_slowly(pool, range.start, handle, error);
    }
    if (pool->reports_blocks) {
        brim_spin_unlock(&pool->spin);
        brim_pool_emit(pool, (brim_pool_event){BRIM_POOL_FREED, range, .host_bytes = on_host,
                                               .stream = handle});
        brim_spin_lock(&pool->spin);
        link = brim_heap_find(&pool->heap, range.start);
    }
    brim_stream *stream = brim_streams_find(&pool->cache, key);
    bool freed = *link && stream && free_onto(pool, link, stream->local);
    brim_spin_unlock(&pool->spin);
    return freed ? BRIM_OK : free_slowly(pool, range.start, handle, error);
}

brim_status brim_pool_free(brim_pool *pool, uint64_t address, void *stream, brim_error *error) {
    brim_stream_key key;
    if (brim_streams_key(&pool->cache, stream, &key, NULL) != BRIM_OK || key.thread != 0) {
        return free_slowly(pool, address, stream, error);
    }
    brim_spin_lock(&pool->spin);
    brim_stream *known = brim_streams_find(&pool->cache, key);
    brim_block **link = brim_heap_find(&pool->heap, address);
    if (__builtin_expect(!known || !*link, false)) {
        brim_spin_unlock(&pool->spin);
        return free_slowly(pool, address, stream, error);
    }
    brim_block_notes notes = (*link)->notes;
    if (__builtin_expect(notes.host_units || notes.is_direct || notes.is_planned ||
                             notes.is_stitched || pool->reports_blocks,
                         false)) {
        return free_with_care(pool, link, key, stream, error);
    }
    brim_block *block = brim_heap_retire(link);
    pool->usage.live[BRIM_CARD] -= block->size;
    brim_give_back_note_free(block);
    brim_heap_put(&pool->heap, block, &known->local[BRIM_CARD]);
    brim_spin_unlock(&pool->spin);
    return BRIM_OK;
}

brim_status brim_pool_free_finished(brim_pool *pool, uint64_t address, brim_error *error) {
    pthread_mutex_lock(&pool->grow_lock);
    brim_status status = brim_blocks_free(pool, address, NULL, error);
    pthread_mutex_unlock(&pool->grow_lock);
    return status;
}
