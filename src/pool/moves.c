#include "pool/moves.h"

#include "pool/free_space.h"
#include "pool/handles.h"
#include "pool/room.h"

#include <stdlib.h>

/* Both copies of a batch exist at once. */
enum { PAGES_PER_BATCH = 32 };

bool brim_moves_are_possible(const brim_pool *pool) {
    const brim_quiet_point *quiet_point = pool->with.quiet_point;
    return quiet_point && pool->with.device->paged[BRIM_HOST] && brim_pool_can_overflow(pool) &&
           quiet_point->is_allowed(pool->with.device);
}

static brim_status mend_torn_pages(brim_pool *pool, brim_error *error) {
    brim_device *device = pool->with.device;
    const brim_segment *segment = pool->mover.torn.segment;
    brim_range range = pool->mover.torn.range;
    size_t *mapped = &pool->mover.torn.mapped;
    uint64_t next = range.start + *mapped * device->page_size;
    if (next < brim_range_end(range)) {
        size_t more = 0;
        brim_status status =
            device->calls->map(device, next, &segment->frames[brim_segment_index(segment, next)],
                               range.size / device->page_size - *mapped, &more, error);
        *mapped += more;
        BRIM_TRY(status);
    }
    BRIM_TRY(device->calls->set_access(device, range, true, error));
    pool->mover.torn.segment = NULL;
    return BRIM_OK;
}

brim_status brim_pool_repair(brim_pool *pool, brim_error *error) {
    pthread_mutex_lock(&pool->grow_lock);
    brim_status status = pool->mover.torn.segment ? mend_torn_pages(pool, error) : BRIM_OK;
    pthread_mutex_unlock(&pool->grow_lock);
    return status;
}

static brim_status clear_scratch(brim_pool *pool) {
    brim_mover *mover = &pool->mover;
    if (mover->scratch_mapped > 0) {
        BRIM_TRY(brim_pool_calls(pool)->unmap(
            pool->with.device, (brim_range){mover->scratch.start, mover->scratch_mapped}, NULL));
        mover->scratch_mapped = 0;
    }
    return BRIM_OK;
}

static brim_status prepare_scratch(brim_pool *pool) {
    brim_range *scratch = &pool->mover.scratch;
    if (scratch->size == 0) {
        uint64_t size = PAGES_PER_BATCH * brim_pool_page_size(pool);
        BRIM_TRY(brim_pool_calls(pool)->reserve(pool->with.device, size, &scratch->start, NULL));
        scratch->size = size;
    }
    return clear_scratch(pool);
}

/* Ends with `range` unmapped and its bytes in `frames`, or else with it mapped as it was. Either
 * way its pages are torn, if it got as far as to make them read-only. */
static brim_status copy_and_unmap(brim_pool *pool, const brim_segment *segment, brim_range range,
                                  const brim_frame *frames) {
    brim_device *device = pool->with.device;
    brim_mover *mover = &pool->mover;
    size_t count = range.size / device->page_size;
    size_t mapped = 0;
    brim_status status =
        device->calls->map(device, mover->scratch.start, frames, count, &mapped, NULL);
    mover->scratch_mapped = mapped * device->page_size;
    BRIM_TRY(status);
    BRIM_TRY(device->calls->set_access(device, (brim_range){mover->scratch.start, range.size}, true,
                                       NULL));
    mover->torn.segment = segment;
    mover->torn.range = range;
    mover->torn.mapped = count;
    BRIM_TRY(device->calls->set_access(device, range, false, NULL));
    BRIM_TRY(device->calls->copy(device, mover->scratch.start, range, NULL));
    BRIM_TRY(clear_scratch(pool));
    BRIM_TRY(device->calls->unmap(device, range, NULL));
    mover->torn.mapped = 0;
    return BRIM_OK;
}

/* For at most a batch of pages, all in the other place. */
static brim_status move_batch(brim_pool *pool, brim_segment *segment, brim_range range,
                              brim_place to) {
    brim_place from = brim_segment_place(segment, range.start);
    brim_frame handles[BRIM_PLACES][PAGES_PER_BATCH];
    brim_frames frames = {.in = {handles[BRIM_CARD], handles[BRIM_HOST]}};
    brim_status status = brim_frames_create(pool, &frames, to, range.size, NULL);
    if (status == BRIM_OK) {
        status = copy_and_unmap(pool, segment, range, frames.in[to]);
    }
    if (status == BRIM_OK) {
        brim_frames_exchange(pool, &frames, to, segment, range);
        bool is_handle = segment->kind == BRIM_HANDLE;
        brim_pool_emit(pool,
                       (brim_pool_event){BRIM_POOL_GAVE_BACK, range, from, .is_handle = is_handle});
        brim_pool_emit(pool, (brim_pool_event){BRIM_POOL_GREW, range, to, .is_handle = is_handle});
    }
    clear_scratch(pool);
    for (brim_place place = 0; place < BRIM_PLACES; place++) {
        brim_frames_destroy(pool, place, frames.in[place], frames.count[place]);
    }
    for (int tries = 0; tries < 2 && pool->mover.torn.segment; tries++) {
        mend_torn_pages(pool, NULL);
    }
    return pool->mover.torn.segment ? BRIM_DRIVER_FAILED : status;
}

typedef struct move {
    brim_place to;
    uint64_t left;            /* bytes */
    const brim_range *ranges; /* of whole pages, in the order in which they go; NULL for any */
    size_t range_count;
    bool moves_graphs; /* it leaves no seam, so no captured copy can come to cross one */
} move;

static bool is_wanted(const move *order, const brim_segment *segment, size_t index) {
    const brim_page *page = &segment->pages[index];
    brim_place place = brim_page_place(page);
    return place != order->to && place != BRIM_UNMAPPED && (!page->in_graph || order->moves_graphs);
}

/* Pages leave the card from the top and return from the bottom, so a block keeps to one seam. */
static brim_status move_in_segment(brim_pool *pool, brim_segment *segment, size_t base,
                                   size_t total, move *order) {
    uint64_t page = brim_pool_page_size(pool);
    bool upwards = order->to == BRIM_CARD;
    for (size_t seen = 0; seen < total && order->left > 0;) {
        size_t count = 0;
        while (
            count < brim_min(PAGES_PER_BATCH, order->left / page) && seen + count < total &&
            is_wanted(order, segment, base + (upwards ? seen + count : total - 1 - seen - count))) {
            count++;
        }
        if (count > 0) {
            size_t first = base + (upwards ? seen : total - seen - count);
            brim_range range = {brim_segment_address(segment, first), count * page};
            BRIM_TRY(move_batch(pool, segment, range, order->to));
            order->left -= range.size;
        }
        seen += brim_max(count, 1);
    }
    return BRIM_OK;
}

static brim_status move_pages(brim_pool *pool, move *order) {
    size_t total = order->ranges ? order->range_count : pool->pages.count;
    for (size_t seen = 0; seen < total; seen++) {
        const brim_range *range = order->ranges ? &order->ranges[seen] : NULL;
        brim_segment *segment =
            range ? brim_page_table_find(&pool->pages, range->start)
                  : pool->pages.segments[order->to == BRIM_CARD ? seen : total - 1 - seen];
        if (segment && segment->kind != BRIM_REGION) {
            BRIM_TRY(move_in_segment(
                pool, segment, range ? brim_segment_index(segment, range->start) : 0,
                range ? range->size >> segment->page_shift : segment->pages_used, order));
        }
    }
    return BRIM_OK;
}

/* Under `spin`: puts the free blocks whose pages have moved on the lists of their new place. */
static void sort_free_blocks(brim_pool *pool, brim_free_list *lists, brim_place from) {
    brim_block *strays = NULL;
    for (brim_block *block = brim_free_list_first(&lists[from], 0), *next; block; block = next) {
        next = brim_free_list_next(block);
        if (brim_segment_bytes_in(block->segment, brim_block_range(block), from) < block->size) {
            brim_heap_withdraw(&pool->heap, block, block->offset, block->offset + block->size);
            block->next = strays;
            strays = block;
        }
    }
    for (brim_block *block = strays, *next; block; block = next) {
        next = block->next;
        if (!brim_free_space_put(pool, block, lists)) {
            brim_heap_put(&pool->heap, block, &lists[BRIM_HOST]);
        }
    }
}

/* Under `spin`. Returns whether the block's share on the host has changed. */
static bool recount_block(brim_pool *pool, brim_block *block) {
    uint64_t on_host = brim_segment_bytes_in(block->segment, brim_block_range(block), BRIM_HOST);
    uint64_t shift = on_host - brim_block_host_bytes(block);
    brim_block_set_host_bytes(block, on_host);
    brim_usage_shift_to_host(&pool->usage, shift);
    if (block->notes.is_direct) {
        pool->usage.direct_reserved[BRIM_CARD] -= shift;
        pool->usage.direct_reserved[BRIM_HOST] += shift;
    }
    return shift != 0;
}

/* Other threads have gone on taking and freeing blocks by the lists as they were. With both locks
 * held none is withdrawn, so a block on no list is live. */
static void recount_heap(brim_pool *pool, brim_place from) {
    brim_spin_lock(&pool->spin);
    size_t count = 0;
    brim_pool_event *events =
        pool->reports_blocks ? calloc(pool->heap.record_count, sizeof *events) : NULL;
    for (brim_stream *stream = pool->cache.streams; stream; stream = stream->next) {
        sort_free_blocks(pool, stream->local, from);
    }
    sort_free_blocks(pool, pool->cache.idle, from);
    for (brim_segment *segment = pool->pages.last_reservation; segment;
         segment = segment->earlier_reservation) {
        for (brim_block *block = segment->first; block != &pool->heap.edge; block = block->above) {
            if (!block->list && recount_block(pool, block) && events) {
                events[count++] = (brim_pool_event){BRIM_POOL_MOVED, brim_block_range(block),
                                                    .host_bytes = brim_block_host_bytes(block),
                                                    .is_direct = block->notes.is_direct};
            }
        }
    }
    brim_spin_unlock(&pool->spin);
    for (size_t i = 0; i < count; i++) {
        brim_pool_emit(pool, events[i]);
    }
    free(events);
}

/* Idle pages on the card make way for live ones. Giving pages back lets go of `grow_lock`. */
static void move_in_quiet(brim_pool *pool, move *order) {
    brim_place from = order->to == BRIM_CARD ? BRIM_HOST : BRIM_CARD;
    uint64_t released = 0;
    brim_streams_settle_all(&pool->cache);
    if (brim_stitches_undo_over(pool, BRIM_EVERYWHERE, NULL) != BRIM_OK) {
        return;
    }
    brim_give_back_idle(pool, order->ranges ? BRIM_HOST : from, &released, NULL);
    if (order->to == BRIM_HOST) {
        order->left = brim_saturating_sub(order->left, order->ranges ? 0 : released);
        order->left = brim_min(order->left, brim_room_on_host(pool));
    } else {
        brim_room room = brim_room_for_any_kind(pool);
        order->left = brim_min(order->left, pool->usage.reserved[BRIM_HOST]);
        if (order->left > room.to_grow + room.to_borrow) {
            brim_give_back_idle(pool, BRIM_CARD, &released, NULL);
            room = brim_room_for_any_kind(pool);
        }
        order->left = brim_min(order->left, room.to_grow + room.to_borrow);
        order->moves_graphs = !order->ranges && order->left == pool->usage.reserved[BRIM_HOST];
    }
    order->left = brim_round_down(order->left, brim_pool_page_size(pool));
    uint64_t wanted = order->left;
    move_pages(pool, order);
    brim_spin_lock(&pool->spin);
    pool->usage.moved[order->to] += wanted - order->left;
    brim_spin_unlock(&pool->spin);
    recount_heap(pool, from);
    brim_handles_recount(pool);
}

static bool has_pages_in(brim_pool *pool, brim_place place) {
    brim_spin_lock(&pool->spin);
    bool any = false;
    for (size_t i = 0; i < pool->pages.count && !any; i++) {
        const brim_segment *segment = pool->pages.segments[i];
        brim_range used = {segment->range.start,
                           (uint64_t)segment->pages_used << segment->page_shift};
        any = segment->kind != BRIM_REGION && brim_segment_bytes_in(segment, used, place) > 0;
    }
    brim_spin_unlock(&pool->spin);
    return any;
}

static uint64_t run(brim_pool *pool, move order) {
    brim_place from = order.to == BRIM_CARD ? BRIM_HOST : BRIM_CARD;
    if (order.left == 0 || pool->cache.pauses > 0 || pool->mover.torn.segment ||
        !has_pages_in(pool, from) || !brim_moves_are_possible(pool) ||
        prepare_scratch(pool) != BRIM_OK) {
        return 0;
    }
    bool entered = false;
    pthread_mutex_unlock(&pool->grow_lock);
    brim_status status = pool->with.quiet_point->enter(pool->with.device, &entered, NULL);
    pthread_mutex_lock(&pool->grow_lock);
    if (status != BRIM_OK || !entered) {
        return 0;
    }
    uint64_t before = pool->usage.reserved[from];
    order.left = brim_round_up(brim_min(order.left, BRIM_SIZE_MAX), brim_pool_page_size(pool));
    move_in_quiet(pool, &order);
    pool->with.quiet_point->leave(pool->mover.torn.segment ? pool : NULL);
    brim_room_publish(pool);
    return brim_saturating_sub(before, pool->usage.reserved[from]);
}

uint64_t brim_moves_run(brim_pool *pool, brim_place to, uint64_t bytes) {
    return run(pool, (move){to, bytes});
}

void brim_moves_run_on_ranges(brim_pool *pool, brim_place to, uint64_t bytes,
                              const brim_range *ranges, size_t count) {
    run(pool, (move){to, bytes, ranges, count});
}

void brim_mover_destroy(brim_pool *pool) {
    if (pool->mover.scratch.size > 0 && clear_scratch(pool) == BRIM_OK) {
        brim_pool_calls(pool)->unreserve(pool->with.device, pool->mover.scratch, NULL);
    }
}
