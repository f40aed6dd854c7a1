#include "pool/request.h"

void brim_request_finish(brim_request *request, brim_block *block) {
    brim_pool *pool = request->pool;
    brim_usage *usage = &pool->usage;
    brim_range range = brim_block_range(block);
    uint64_t on_host = brim_segment_bytes_in(block->segment, range, BRIM_HOST);
    bool is_direct = request->kind == BRIM_DIRECT;
    block->notes = brim_pool_next_notes(pool);
    block->notes.is_direct = is_direct;
    block->notes.is_stitched = request->is_stitched;
    brim_block_set_host_bytes(block, on_host);
    if (!is_direct && range.size >= pool->planned_from) {
        block->notes.is_planned = true;
        block->notes.ticket = brim_planner_note_block(&pool->planner, range.size,
                                                      brim_usage_live(usage) + range.size);
    }
    if (is_direct) {
        usage->direct_live += range.size;
        usage->direct_reserved[BRIM_CARD] += range.size - on_host;
        usage->direct_reserved[BRIM_HOST] += on_host;
    }
    brim_usage_add_block(usage, range.size);
    brim_usage_shift_to_host(usage, on_host);
    if (on_host > 0) {
        brim_recovery_note_host_use(&pool->recovery, usage);
    }
    brim_spin_unlock(&pool->spin);
    request->address = range.start;
    brim_pool_emit(pool,
                   (brim_pool_event){BRIM_POOL_ALLOCATED, range, .host_bytes = on_host,
                                     .is_direct = is_direct,
                                     .stream = is_direct ? NULL : request->stream->fence.stream});
}

/* A region dies with the context that made it, which a direct block's owner does not expect. Host
 * pages fill from the top and the card's from the bottom, so the seam between stays free longest.
 */
brim_status brim_request_take(brim_request *request, brim_free_list *lists, brim_place place) {
    brim_pool *pool = request->pool;
    brim_spin_lock(&pool->spin);
    brim_block *fit = brim_free_list_fit(&lists[place], request->size);
    if (!fit || (request->kind == BRIM_DIRECT && fit->segment->kind == BRIM_REGION) ||
        !brim_heap_reserve_records(&pool->heap, 1)) {
        brim_spin_unlock(&pool->spin);
        return BRIM_OUT_OF_MEMORY;
    }
    uint64_t start = fit->offset + (place == BRIM_HOST ? fit->size - request->size : 0);
    fit = brim_heap_withdraw(&pool->heap, fit, start, start + request->size);
    brim_heap_index(&pool->heap, fit);
    brim_request_finish(request, fit);
    return BRIM_OK;
}
