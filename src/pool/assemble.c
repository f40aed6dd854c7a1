#include "pool/assemble.h"

#include "pool/free_space.h"
#include "pool/room.h"
#include "pool/window.h"

#include <stdlib.h>

/* Holes cost addresses, so a reservation is several times the card. More are made if needed. */
enum { CARDS_PER_RESERVATION = 4 };
#define LARGEST_SPARE_RESERVATION (1024 * BRIM_GIB)

/* A window whose blocks and holes are withdrawn. Each piece lies in one place, or in none. */
typedef struct assembly {
    brim_request *request;
    brim_pool *pool;
    bool reuses_nothing;
    brim_window window;
    uint64_t end; /* of the last piece */
    brim_unmap_list unmaps;
    uint64_t new_pages[BRIM_PLACES];
} assembly;

static brim_status add_reservation(brim_pool *pool, uint64_t size, brim_error *error) {
    brim_device *device = pool->with.device;
    brim_range range = {.size = size};
    BRIM_TRY(device->calls->reserve(device, size, &range.start, error));
    brim_segment *segment = brim_segment_create(BRIM_RESERVATION, range, device->page_size);
    brim_spin_lock(&pool->spin);
    bool recorded = segment && brim_heap_reserve_records(&pool->heap, 1) &&
                    brim_page_table_add(&pool->pages, segment);
    if (recorded) {
        segment->first = brim_heap_add_segment(&pool->heap, segment, range.start, size);
        brim_heap_put(&pool->heap, segment->first, &pool->holes);
    }
    brim_spin_unlock(&pool->spin);
    if (!recorded) {
        free(segment);
        device->calls->unreserve(device, range, NULL);
        return brim_pool_no_records(error);
    }
    return BRIM_OK;
}

/* Some systems refuse a large reservation, so it shrinks until it is had, down to `least`. */
static brim_status add_addresses(brim_pool *pool, uint64_t least, brim_error *error) {
    uint64_t wish =
        brim_min(CARDS_PER_RESERVATION * pool->budget.card_total, LARGEST_SPARE_RESERVATION);
    for (;; wish /= 2) {
        uint64_t size = brim_max(brim_round_up(wish, brim_pool_page_size(pool)), least);
        brim_status status = add_reservation(pool, size, error);
        if (status != BRIM_OUT_OF_MEMORY || size == least) {
            return status;
        }
    }
}

brim_status brim_assemble_take_hole(brim_pool *pool, uint64_t size, brim_block **hole,
                                    brim_error *error) {
    for (;;) {
        brim_spin_lock(&pool->spin);
        brim_block *fit = brim_free_list_fit(&pool->holes, size);
        bool recorded = fit && brim_heap_reserve_records(&pool->heap, 1);
        if (recorded) {
            *hole = brim_heap_withdraw(&pool->heap, fit, fit->offset, fit->offset + size);
        }
        brim_spin_unlock(&pool->spin);
        if (fit) {
            return recorded ? BRIM_OK : brim_pool_no_records(error);
        }
        BRIM_TRY(add_addresses(pool, size, error));
    }
}

/* A block that is split by the plan may miss its share by a page, and so find its last window. */
static uint64_t most_on_card(const brim_request *request) {
    uint64_t wanted = request->size - request->host_share;
    return wanted > 0 ? wanted + brim_pool_page_size(request->pool) - 1 : 0;
}

/* The next five are under `spin`. */

static uint64_t count_idle(const assembly *work, brim_place place) {
    return brim_free_space_count(work->pool, &work->request->lists[place], BRIM_RESERVATION);
}

/* Uses up to two spare records. Holes are withdrawn in whole pages. */
static void withdraw_window(assembly *work) {
    brim_pool *pool = work->pool;
    uint64_t start = work->window.start;
    uint64_t end = start + work->request->size;
    brim_block *block = work->window.first;
    for (work->window.first = NULL; work->end < end; block = block->above) {
        uint64_t unit = block->list == &pool->holes ? brim_pool_page_size(pool) : 1;
        work->end = brim_min(brim_round_up(end, unit), block->offset + block->size);
        block = brim_heap_withdraw(
            &pool->heap, block, brim_max(brim_round_down(start, unit), block->offset), work->end);
        work->window.first = work->window.first ? work->window.first : block;
    }
}

static void put_back(assembly *work) {
    brim_unmap_list_restore(work->pool, &work->unmaps, work->request->lists);
    for (brim_block *piece = work->window.first, *next; piece; piece = next) {
        next = piece->offset + piece->size < work->end ? piece->above : NULL;
        brim_free_space_put(work->pool, piece, work->request->lists);
    }
}

/* Withdraws the idle pages that will be used, and says how many new ones are needed. */
static bool choose_pages(assembly *work, const brim_page_sources *sources) {
    brim_free_list *lists = work->request->lists;
    uint64_t idle = sources->idle_on_card ? count_idle(work, BRIM_CARD) : 0;
    uint64_t on_card =
        brim_min(work->window.unmapped,
                 brim_saturating_sub(sources->new_on_card + idle + sources->more_on_card,
                                     sources->spared_on_card));
    if (work->request->host_share > 0) {
        uint64_t wanted = most_on_card(work->request) - work->window.reused[BRIM_CARD];
        on_card = brim_min(on_card, brim_round_down(wanted, brim_pool_page_size(work->pool)));
    }
    uint64_t on_host = work->window.unmapped - on_card;
    if (on_host > 0 && !sources->host) {
        return false;
    }
    uint64_t remapped = brim_min(brim_saturating_sub(on_card, sources->new_on_card), idle);
    brim_unmap_list_fill(work->pool, &work->unmaps, &lists[BRIM_CARD], BRIM_RESERVATION, remapped);
    if (work->unmaps.bytes < remapped) {
        return false;
    }
    brim_unmap_list_fill(work->pool, &work->unmaps, &lists[BRIM_HOST], BRIM_RESERVATION, on_host);
    work->new_pages[BRIM_CARD] = on_card - remapped;
    work->new_pages[BRIM_HOST] = on_host - (work->unmaps.bytes - remapped);
    return true;
}

/* Leaves `window.first` NULL, and succeeds, if the block needs a new reservation. */
static brim_status claim(assembly *work, const brim_page_sources *sources) {
    brim_request *request = work->request;
    brim_pool *pool = work->pool;
    brim_spin_lock(&pool->spin);
    uint64_t most_reused[] = {[BRIM_CARD] = work->reuses_nothing ? 0 : most_on_card(request),
                              [BRIM_HOST] = sources->most_reused_on_host};
    work->window = brim_window_choose(pool, request->lists, request->size, most_reused);
    uint64_t idle = sources->idle_on_card ? count_idle(work, BRIM_CARD) : 0;
    bool possible = sources->host ||
                    work->window.unmapped <= sources->new_on_card + idle + sources->more_on_card;
    possible = possible && brim_heap_reserve_records(&pool->heap, 2);
    if (possible && work->window.first) {
        withdraw_window(work);
        possible = choose_pages(work, sources);
        if (!possible) {
            put_back(work);
        }
    }
    brim_spin_unlock(&pool->spin);
    return possible ? BRIM_OK : BRIM_OUT_OF_MEMORY;
}

/* What the card refuses after all comes from the host, where that is allowed. */
static brim_status gather_frames(assembly *work, brim_frames *frames, bool may_use_host) {
    brim_request *request = work->request;
    brim_pool *pool = work->pool;
    uint64_t wanted = work->new_pages[BRIM_CARD];
    brim_status status = brim_frames_create(pool, frames, BRIM_CARD, wanted, request->error);
    if (status != BRIM_OUT_OF_MEMORY || !may_use_host) {
        BRIM_TRY(status);
    }
    uint64_t refused = wanted - brim_frames_bytes(pool, frames, BRIM_CARD);
    BRIM_TRY(brim_frames_create(pool, frames, BRIM_HOST, work->new_pages[BRIM_HOST] + refused,
                                request->error));
    return brim_unmap_list_run_after(pool, &work->unmaps, request->stream, frames, request->error);
}

/* Maps a hole to card frames while they last. It is cut where they end. */
static brim_status fill_hole(assembly *work, brim_block *hole, brim_frames *frames) {
    brim_pool *pool = work->pool;
    brim_error *error = work->request->error;
    brim_place place = frames->count[BRIM_CARD] > 0 ? BRIM_CARD : BRIM_HOST;
    brim_range range = {hole->offset, brim_min(hole->size, brim_frames_bytes(pool, frames, place))};
    brim_spin_lock(&pool->spin);
    bool recorded = brim_heap_reserve_records(&pool->heap, 1);
    if (recorded && range.size < hole->size) {
        brim_heap_split(&pool->heap, hole, range.size)->list = NULL;
    }
    brim_spin_unlock(&pool->spin);
    if (!recorded) {
        return brim_pool_no_records(error);
    }
    brim_frames_assign(pool, frames, place, hole->segment, range);
    brim_status status = brim_frames_map_for_use(pool, hole->segment, range, error);
    if (status != BRIM_OK) {
        brim_frames_withdraw(pool, frames, hole->segment, range);
        return status;
    }
    brim_pool_emit(pool, (brim_pool_event){BRIM_POOL_GREW, range, place});
    return BRIM_OK;
}

static brim_status fill_holes(assembly *work, brim_frames *frames) {
    for (brim_block *piece = work->window.first;; piece = piece->above) {
        if (brim_segment_place(piece->segment, piece->offset) == BRIM_UNMAPPED) {
            BRIM_TRY(fill_hole(work, piece, frames));
        }
        if (piece->offset + piece->size == work->end) {
            return BRIM_OK;
        }
    }
}

/* Under `spin`, with two spare records: joins the pieces, and frees what the pages at either end
 * have to spare. */
static brim_block *join_pieces(assembly *work) {
    brim_heap *heap = &work->pool->heap;
    brim_block *block = work->window.first;
    while (block->offset + block->size < work->end) {
        brim_heap_join(heap, block);
    }
    if (block->offset < work->window.start) {
        brim_block *head = block;
        block = brim_heap_split(heap, head, work->window.start - head->offset);
        block->list = NULL;
        brim_free_space_put(work->pool, head, work->request->lists);
    }
    if (block->size > work->request->size) {
        brim_free_space_put(work->pool, brim_heap_split(heap, block, work->request->size),
                            work->request->lists);
    }
    brim_heap_index(heap, block);
    return block;
}

static brim_status build(assembly *work, bool may_use_host) {
    brim_frames frames;
    brim_status status =
        brim_frames_open(work->pool, &frames, work->window.unmapped, work->request->error);
    if (status == BRIM_OK) {
        status = gather_frames(work, &frames, may_use_host);
    }
    if (status == BRIM_OK) {
        status = fill_holes(work, &frames);
    }
    brim_frames_close(work->pool, &frames);
    return status;
}

static brim_status claim_anywhere(assembly *work, const brim_page_sources *sources) {
    BRIM_TRY(claim(work, sources));
    while (!work->window.first) {
        BRIM_TRY(add_addresses(work->pool, work->window.unmapped, work->request->error));
        BRIM_TRY(claim(work, sources));
    }
    return BRIM_OK;
}

brim_status brim_assemble(brim_request *request, brim_page_sources sources) {
    brim_pool *pool = request->pool;
    assembly work = {.request = request, .pool = pool};
    BRIM_TRY(claim_anywhere(&work, &sources));
    brim_status status = build(&work, sources.host);
    brim_spin_lock(&pool->spin);
    if (status == BRIM_OK && brim_heap_reserve_records(&pool->heap, 2)) {
        brim_request_finish(request, join_pieces(&work));
        return BRIM_OK;
    }
    put_back(&work);
    brim_spin_unlock(&pool->spin);
    return status == BRIM_OK ? brim_pool_no_records(request->error) : status;
}

brim_status brim_assemble_free_space(brim_request *request, brim_page_sources sources) {
    assembly work = {.request = request, .pool = request->pool, .reuses_nothing = true};
    BRIM_TRY(claim_anywhere(&work, &sources));
    brim_status status = build(&work, sources.host);
    brim_spin_lock(&work.pool->spin);
    put_back(&work);
    brim_spin_unlock(&work.pool->spin);
    return status;
}
