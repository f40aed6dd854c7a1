/* Recounts a pool from its blocks. */
#include "pool/direct_usage.h"

typedef struct recount {
    const brim_pool *pool;
    uint64_t live[BRIM_PLACES];
    uint64_t reserved[BRIM_PLACES];
    uint64_t direct_reserved[BRIM_PLACES];
    uint64_t addresses;
    const char *fault;
} recount;

static bool is_list_of_place(const brim_pool *pool, const brim_free_list *list, brim_place place) {
    if (place == BRIM_UNMAPPED) {
        return list == &pool->holes;
    }
    const brim_stream *stream = pool->cache.streams;
    while (stream && list != &stream->local[place] && list != &stream->pending[place]) {
        stream = stream->next;
    }
    return stream || list == &pool->cache.idle[place];
}

static const char *fault_of_block(const brim_pool *pool, const brim_block *block) {
    const brim_segment *segment = block->segment;
    brim_range range = brim_block_range(block);
    if (block->list == &pool->heap.aside) {
        return range.size < brim_pool_page_size(pool) ||
                       brim_segment_bytes_in(segment, range, BRIM_UNMAPPED) == range.size
                   ? NULL
                   : "a block that is set aside is a shadow, or the end of a stitch's last page";
    }
    if (block->list) {
        return brim_segment_run(segment, range) == range.size &&
                       is_list_of_place(pool, block->list, brim_segment_place(segment, range.start))
                   ? NULL
                   : "a free block lies in one place, and is on a list of that place";
    }
    if (*brim_heap_find(&pool->heap, block->offset) != block) {
        return "a block on no list is live";
    }
    if (brim_block_host_bytes(block) != brim_segment_bytes_in(segment, range, BRIM_HOST)) {
        return "a live block knows its bytes on the host";
    }
    bool is_direct = block->notes.is_direct;
    if (is_direct != (brim_direct_records_find(&pool->direct, block->offset, false) != NULL)) {
        return "direct blocks, and no others, have a record";
    }
    return is_direct || brim_segment_bytes_in(segment, range, BRIM_UNMAPPED) == 0
               ? NULL
               : "a stream-ordered block is all mapped";
}

static void count_block(const brim_block *block, void *state) {
    recount *count = state;
    const char *fault = fault_of_block(count->pool, block);
    count->fault = fault ? fault : count->fault;
    count->addresses += block->size;
    for (brim_place place = 0; place < BRIM_PLACES; place++) {
        uint64_t bytes = brim_segment_bytes_in(block->segment, brim_block_range(block), place);
        count->reserved[place] += bytes;
        count->live[place] += block->list ? 0 : bytes;
        count->direct_reserved[place] += !block->list && block->notes.is_direct ? bytes : 0;
    }
}

static void count_outside_heap(recount *count) {
    const brim_direct_record *record = NULL;
    LIST_FOREACH(record, &count->pool->direct.all, all) {
        if (brim_direct_is_in_heap(&record->is)) {
            continue;
        }
        uint64_t footprint = brim_direct_footprint(count->pool, record->is.size);
        uint64_t on_host = record->is.backing == BRIM_BY_PINNED_REGION ? footprint : 0;
        if (record->segment) {
            on_host = brim_segment_bytes_in(record->segment, record->segment->range, BRIM_HOST);
        }
        count->live[BRIM_CARD] +=
            brim_round_up(record->is.size, BRIM_HEAP_ALIGNMENT) - record->on_host;
        count->live[BRIM_HOST] += record->on_host;
        for (brim_place place = 0; place < BRIM_PLACES; place++) {
            uint64_t bytes = place == BRIM_HOST ? on_host : footprint - on_host;
            count->reserved[place] += bytes;
            count->direct_reserved[place] += bytes;
        }
    }
}

static const char *find_fault(const brim_pool *pool) {
    recount count = {.pool = pool, .fault = brim_heap_check(&pool->heap)};
    brim_heap_walk(&pool->heap, count_block, &count);
    for (size_t i = 0; i < pool->pages.count; i++) {
        const brim_segment *segment = pool->pages.segments[i];
        if (i > 0 && brim_range_end(pool->pages.segments[i - 1]->range) > segment->range.start) {
            count.fault = "segments are in order, and apart";
        }
        if (segment->kind == BRIM_HANDLE) {
            continue;
        }
        count.addresses -= segment->range.size;
        if (segment->first->segment != segment || segment->first->offset != segment->range.start) {
            count.fault = "a segment knows its first block";
        }
    }
    if (count.addresses != 0) {
        count.fault = "the blocks cover the segments";
    }
    count_outside_heap(&count);
    for (brim_place place = 0; place < BRIM_PLACES; place++) {
        if (count.live[place] != pool->usage.live[place] ||
            count.reserved[place] != pool->usage.reserved[place] ||
            count.direct_reserved[place] != pool->usage.direct_reserved[place]) {
            count.fault = "the counters agree with the blocks";
        }
    }
    if (pool->usage.reserved[BRIM_HOST] > pool->with.ledger->charged) {
        count.fault = "all overflow is charged to the ledger";
    }
    return count.fault;
}

brim_status brim_pool_check(brim_pool *pool, brim_error *error) {
    brim_pool_lock(pool);
    brim_spin_lock(&pool->spin);
    const char *fault = find_fault(pool);
    brim_spin_unlock(&pool->spin);
    brim_pool_unlock(pool);
    return fault ? BRIM_FAIL(error, BRIM_INVALID, "the pool broke a rule: %s", fault) : BRIM_OK;
}
