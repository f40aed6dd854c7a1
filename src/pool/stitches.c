#include "pool/stitches.h"

#include "pool/assemble.h"
#include "pool/free_space.h"

#include <stdlib.h>
#include <string.h>

/* A job that does not repeat itself would make stitches without end. */
enum { MOST_CARDS_OF_STITCHES = 4 };

typedef struct piece {
    brim_range range;
    brim_place place;
    brim_block *shadow; /* while the stitch is in use */
} piece;

struct brim_stitch {
    brim_stitch *next;
    brim_range range;
    uint64_t on_card;
    brim_block *block; /* the live one at the start of `range`, or else the shadow of all of it */
    size_t count;
    piece pieces[]; /* in their order in `range`, and so the card's first */
};

static bool is_idle(const brim_stitch *stitch) {
    return stitch->block->list != NULL;
}

static bool overlap(brim_range a, brim_range b) {
    return a.start < brim_range_end(b) && b.start < brim_range_end(a);
}

static brim_frame *frames_at(brim_segment *segment, uint64_t address) {
    return &segment->frames[brim_segment_index(segment, address)];
}

/* Tells the observer that the pages have changed their addresses. */
static void report(brim_pool *pool, const brim_stitch *stitch, bool to_pieces) {
    brim_range joined = {stitch->range.start, 0};
    for (const piece *each = stitch->pieces; each < stitch->pieces + stitch->count; each++) {
        joined = (brim_range){brim_range_end(joined), each->range.size};
        brim_pool_emit(pool, (brim_pool_event){BRIM_POOL_GAVE_BACK,
                                               to_pieces ? joined : each->range, each->place});
        brim_pool_emit(
            pool, (brim_pool_event){BRIM_POOL_GREW, to_pieces ? each->range : joined, each->place});
    }
}

/* Under `spin`, which it lets go of, with the pieces withdrawn and one spare record. */
static void put_to_use(brim_request *request, brim_stitch *stitch) {
    brim_pool *pool = request->pool;
    brim_block *block = stitch->block;
    brim_range joined = {stitch->range.start, 0};
    for (piece *each = stitch->pieces; each < stitch->pieces + stitch->count; each++) {
        joined = (brim_range){brim_range_end(joined), each->range.size};
        each->shadow->list = &pool->heap.aside;
        brim_segment_set_place(each->shadow->segment, each->range, BRIM_UNMAPPED);
        brim_segment_set_place(block->segment, joined, each->place);
    }
    if (block->size > request->size) {
        brim_heap_split(&pool->heap, block, request->size)->list = &pool->heap.aside;
    }
    block->list = NULL;
    brim_spin_unlock(&pool->spin);
    report(pool, stitch, false);
    brim_spin_lock(&pool->spin);
    brim_heap_index(&pool->heap, block);
    request->is_stitched = true;
    brim_request_finish(request, block);
}

static brim_stitch *stitch_at(const brim_pool *pool, uint64_t address) {
    brim_stitch *stitch = pool->stitches.all;
    while (stitch->range.start != address) {
        stitch = stitch->next;
    }
    return stitch;
}

void brim_stitch_announce_free(brim_pool *pool, uint64_t address) {
    report(pool, stitch_at(pool, address), true);
}

void brim_stitch_free(brim_pool *pool, brim_block *block, brim_free_list *lists) {
    brim_stitch *stitch = stitch_at(pool, block->offset);
    if (block->size < stitch->range.size) {
        brim_heap_join(&pool->heap, block);
    }
    block->list = &pool->heap.aside;
    brim_segment_set_place(block->segment, stitch->range, BRIM_UNMAPPED);
    for (piece *each = stitch->pieces; each < stitch->pieces + stitch->count; each++) {
        brim_segment_set_place(each->shadow->segment, each->range, each->place);
        brim_give_back_note_free(each->shadow);
        each->shadow->list = NULL;
        brim_heap_put(&pool->heap, each->shadow, &lists[each->place]);
    }
}

/* Under `spin`. */
static brim_block *free_block_around(const piece *wanted, const brim_free_list *lists) {
    brim_block *block = brim_free_list_first(&lists[wanted->place], wanted->range.size);
    while (block && (block->offset > wanted->range.start ||
                     block->offset + block->size < brim_range_end(wanted->range))) {
        block = brim_free_list_next(block);
    }
    return block;
}

static bool has_its_pages_free(const brim_stitch *stitch, const brim_free_list *lists) {
    size_t found = 0;
    while (found < stitch->count && free_block_around(&stitch->pieces[found], lists)) {
        found++;
    }
    return found == stitch->count;
}

brim_status brim_stitch_reuse(brim_request *request, uint64_t on_card, uint64_t slack) {
    brim_pool *pool = request->pool;
    uint64_t size = brim_round_up(request->size, brim_pool_page_size(pool));
    brim_spin_lock(&pool->spin);
    brim_stitch *stitch = pool->stitches.all;
    while (stitch &&
           !(stitch->range.size == size && is_idle(stitch) && stitch->on_card <= on_card + slack &&
             on_card <= stitch->on_card + slack && has_its_pages_free(stitch, request->lists))) {
        stitch = stitch->next;
    }
    if (!stitch || !brim_heap_reserve_records(&pool->heap, 2 * stitch->count + 1)) {
        brim_spin_unlock(&pool->spin);
        return BRIM_OUT_OF_MEMORY;
    }
    for (piece *each = stitch->pieces; each < stitch->pieces + stitch->count; each++) {
        each->shadow = brim_heap_withdraw(&pool->heap, free_block_around(each, request->lists),
                                          each->range.start, brim_range_end(each->range));
    }
    put_to_use(request, stitch);
    return BRIM_OK;
}

/* Withdraws `bytes` of free pages in one place. */
static brim_status gather(const brim_request *request, brim_unmap_list *pieces, brim_place place,
                          uint64_t bytes) {
    brim_pool *pool = request->pool;
    uint64_t goal = pieces->bytes + bytes;
    for (bool has_grown = false;; has_grown = true) {
        brim_spin_lock(&pool->spin);
        brim_unmap_list_fill(pool, pieces, &request->lists[place], BRIM_RESERVATION,
                             goal - pieces->bytes);
        brim_spin_unlock(&pool->spin);
        if (pieces->bytes == goal || has_grown) {
            return pieces->bytes == goal ? BRIM_OK : BRIM_OUT_OF_MEMORY;
        }
        brim_request more = *request;
        more.size = goal - pieces->bytes;
        more.host_share = 0;
        BRIM_TRY(brim_assemble_free_space(
            &more, place == BRIM_HOST ? (brim_page_sources){.host = true}
                                      : (brim_page_sources){.new_on_card = more.size}));
    }
}

/* The list has its latest block first. */
static brim_stitch *describe(const brim_unmap_list *pieces) {
    size_t count = 0;
    for (const brim_block *block = pieces->blocks; block; block = block->next) {
        count++;
    }
    brim_stitch *stitch = calloc(1, sizeof *stitch + count * sizeof(piece));
    for (brim_block *block = pieces->blocks; stitch && block; block = block->next) {
        stitch->pieces[stitch->count++] = (piece){
            brim_block_range(block), brim_segment_place(block->segment, block->offset), block};
    }
    return stitch;
}

static brim_status map_pieces(brim_pool *pool, brim_stitch *stitch, brim_error *error) {
    brim_segment *segment = stitch->block->segment;
    brim_frame *frames = frames_at(segment, stitch->range.start);
    for (const piece *each = stitch->pieces; each < stitch->pieces + stitch->count; each++) {
        size_t count = each->range.size >> segment->page_shift;
        memcpy(frames, frames_at(each->shadow->segment, each->range.start), count * sizeof *frames);
        frames += count;
    }
    return brim_frames_map_for_use(pool, segment, stitch->range, error);
}

static brim_status build(brim_request *request, brim_stitch *stitch, uint64_t size,
                         uint64_t on_card) {
    brim_pool *pool = request->pool;
    stitch->on_card = on_card;
    BRIM_TRY(brim_assemble_take_hole(pool, size, &stitch->block, request->error));
    stitch->range = brim_block_range(stitch->block);
    brim_status status = map_pieces(pool, stitch, request->error);
    brim_spin_lock(&pool->spin);
    if (status != BRIM_OK) {
        brim_heap_put(&pool->heap, stitch->block, &pool->holes);
    } else {
        stitch->block->list = &pool->heap.aside;
        brim_stitch **end = &pool->stitches.all;
        while (*end) {
            end = &(*end)->next;
        }
        *end = stitch;
        pool->stitches.bytes += size;
    }
    brim_spin_unlock(&pool->spin);
    return status;
}

brim_status brim_stitch_make(brim_request *request, uint64_t on_card) {
    brim_pool *pool = request->pool;
    uint64_t size = brim_round_up(request->size, brim_pool_page_size(pool));
    if (pool->stitches.bytes + size > MOST_CARDS_OF_STITCHES * pool->stream_ordered_budget) {
        return BRIM_OUT_OF_MEMORY;
    }
    brim_unmap_list pieces = {0};
    brim_stitch *stitch = NULL;
    brim_status status = gather(request, &pieces, BRIM_HOST, size - on_card);
    if (status == BRIM_OK) {
        status = gather(request, &pieces, BRIM_CARD, on_card);
    }
    if (status == BRIM_OK) {
        stitch = describe(&pieces);
        status =
            stitch ? build(request, stitch, size, on_card) : brim_pool_no_records(request->error);
    }
    brim_spin_lock(&pool->spin);
    brim_unmap_list_restore(pool, &pieces, request->lists);
    brim_spin_unlock(&pool->spin);
    if (status != BRIM_OK) {
        free(stitch);
        return status;
    }
    return brim_stitch_reuse(request, on_card, 0);
}

static void add_stale(brim_stitches *stitches, brim_block *shadow) {
    shadow->next = stitches->stale;
    stitches->stale = shadow;
}

/* The end of a live block's last page has no work queued on it, and so is idle. */
static void retire(brim_pool *pool, brim_stitch **link) {
    brim_stitch *stitch = *link;
    brim_block *block = stitch->block;
    brim_spin_lock(&pool->spin);
    if (is_idle(stitch)) {
        add_stale(&pool->stitches, block);
    } else {
        for (size_t i = 0; i < stitch->count; i++) {
            add_stale(&pool->stitches, stitch->pieces[i].shadow);
        }
        block->notes.is_stitched = false;
        if (block->size < stitch->range.size) {
            block->above->list = NULL;
            brim_free_space_put(pool, block->above, pool->cache.idle);
        }
    }
    brim_spin_unlock(&pool->spin);
    pool->stitches.bytes -= stitch->range.size;
    *link = stitch->next;
    free(stitch);
}

static brim_status unmap_stale(brim_pool *pool, brim_error *error) {
    for (brim_block *shadow; (shadow = pool->stitches.stale);) {
        BRIM_TRY(brim_pool_calls(pool)->unmap(pool->with.device, brim_block_range(shadow), error));
        brim_spin_lock(&pool->spin);
        pool->stitches.stale = shadow->next;
        shadow->list = NULL;
        brim_heap_put(&pool->heap, shadow, &pool->holes);
        brim_spin_unlock(&pool->spin);
    }
    return BRIM_OK;
}

static bool lies_over(const brim_stitch *stitch, brim_range pages) {
    size_t at = 0;
    while (at < stitch->count && !overlap(stitch->pieces[at].range, pages)) {
        at++;
    }
    return at < stitch->count;
}

brim_status brim_stitches_undo_over(brim_pool *pool, brim_range pages, brim_error *error) {
    for (brim_stitch **link = &pool->stitches.all; *link;) {
        if (lies_over(*link, pages)) {
            retire(pool, link);
        } else {
            link = &(*link)->next;
        }
    }
    return unmap_stale(pool, error);
}

static brim_status grant_access(brim_pool *pool, const brim_block *shadow, brim_error *error) {
    return brim_pool_calls(pool)->set_access(pool->with.device, brim_block_range(shadow), true,
                                             error);
}

brim_status brim_stitches_grant_access(brim_pool *pool, brim_error *error) {
    for (const brim_stitch *stitch = pool->stitches.all; stitch; stitch = stitch->next) {
        if (is_idle(stitch)) {
            BRIM_TRY(grant_access(pool, stitch->block, error));
        }
        for (size_t i = 0; i < stitch->count && !is_idle(stitch); i++) {
            BRIM_TRY(grant_access(pool, stitch->pieces[i].shadow, error));
        }
    }
    return BRIM_OK;
}
