/* The sources are tried from the least disturbing to the most:
 *
 *   1. free blocks on the card that other streams are known to be done with
 *   2. new pages, outside the headroom
 *   3. all other streams' free blocks, by making this stream follow them
 *   4. idle pages mapped again where the gap is needed, which makes the calling thread wait
 *   5. the headroom, if the job has not overflowed
 *   6. what the card has left for the block's head, and host pages for the rest
 *   7. mapped pinned memory for all of it
 *
 * A block that the plan has a host share for begins at 6. Once a job that overflows is seen to
 * repeat, a stitch takes the place of 4 and 6.
 *
 * BRIM_OUT_OF_MEMORY from a step means "try the next". */
#include "pool/supply.h"

#include "pool/assemble.h"
#include "pool/free_space.h"
#include "pool/placement.h"
#include "pool/regions.h"
#include "pool/room.h"

/* Takes only what is asked for from the idle list, so that two busy streams do not keep robbing
 * each other of everything. */
static brim_status take_ready(brim_request *request, brim_place place) {
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(brim_request_take(request, request->lists, place));
    return brim_request_take(request, request->pool->cache.idle, place);
}

static brim_room room_for(const brim_request *request) {
    return brim_room_on_card(request->pool, request->kind);
}

/* So much of the card may lie unused beside overflow, to save remapping a page or two. */
static uint64_t slack_of(const brim_room *room) {
    return room->budget / 256;
}

/* What the card could give a block, if all its idle pages were remapped. */
static uint64_t card_part(const brim_request *request, const brim_room *room) {
    const brim_pool *pool = request->pool;
    uint64_t usable =
        brim_saturating_sub(room->unused, brim_supply_spared(pool, request->size, room->budget));
    uint64_t wanted = request->size - request->host_share;
    return usable >= wanted ? wanted : pool->with.device->paged[BRIM_HOST] ? usable : 0;
}

static uint64_t most_on_host(const brim_request *request, const brim_room *room) {
    return request->size - card_part(request, room) + slack_of(room);
}

/* Serves a job that has settled into overflow, or whose blocks were fenced, with no driver call. */
static brim_status take_what_is_at_hand(brim_request *request) {
    brim_pool *pool = request->pool;
    brim_room room = room_for(request);
    bool is_for_card = request->host_share == 0;
    if (is_for_card && request->size <= room.unused) {
        BRIM_RETURN_UNLESS_OUT_OF_MEMORY(take_ready(request, BRIM_CARD));
    }
    uint64_t spared = brim_supply_spared(pool, request->size, room.budget);
    if (!request->may_overflow || !pool->budget.overflowed ||
        (is_for_card && request->size + spared <= room.to_grow)) {
        return BRIM_OUT_OF_MEMORY;
    }
    uint64_t on_host = most_on_host(request, &room);
    if (on_host >= request->size) {
        return take_ready(request, BRIM_HOST);
    }
    return pool->with.device->paged[BRIM_HOST] && (!is_for_card || request->size > room.unused)
               ? brim_assemble(request, (brim_page_sources){.most_reused_on_host = on_host})
               : BRIM_OUT_OF_MEMORY;
}

static brim_status grow_on_card(brim_request *request) {
    brim_pool *pool = request->pool;
    brim_room room = room_for(request);
    if (request->size > room.unused) {
        return BRIM_OUT_OF_MEMORY;
    }
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(brim_request_take(request, request->lists, BRIM_CARD));
    uint64_t more = request->may_wait ? room.to_borrow : 0;
    if (!pool->with.device->paged[BRIM_CARD]) {
        return brim_regions_serve(request, BRIM_CARD, room.to_grow + more);
    }
    return brim_assemble(request,
                         (brim_page_sources){
                             .new_on_card = room.to_grow,
                             .idle_on_card = request->may_wait,
                             .more_on_card = more,
                             .spared_on_card = brim_supply_spared(pool, request->size, room.budget),
                         });
}

static brim_status gather_free_blocks(brim_request *request) {
    return request->stream
               ? brim_streams_borrow(&request->pool->cache, request->stream, request->error)
               : BRIM_OK;
}

static brim_status place_on_card(brim_request *request) {
    brim_stream_cache *cache = &request->pool->cache;
    if (request->size > room_for(request).unused) {
        return BRIM_OUT_OF_MEMORY;
    }
    BRIM_TRY(brim_streams_collect(cache, request->stream, request->error));
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(take_ready(request, BRIM_CARD));
    if (request->may_wait) {
        BRIM_TRY(gather_free_blocks(request));
    } else {
        brim_stream_adopt(cache, request->stream, cache->idle);
    }
    return grow_on_card(request);
}

/* Gives back the idle pages that the pool holds past its budget. */
static brim_status pay_overdraft(brim_request *request) {
    brim_pool *pool = request->pool;
    uint64_t overdraft = room_for(request).overdraft;
    brim_unmap_list unmaps = {0};
    brim_spin_lock(&pool->spin);
    brim_unmap_list_fill(pool, &unmaps, &request->lists[BRIM_CARD], BRIM_RESERVATION, overdraft);
    brim_spin_unlock(&pool->spin);
    return brim_unmap_list_run_after(pool, &unmaps, request->stream, NULL, request->error);
}

static brim_status split(brim_request *request) {
    brim_room room = room_for(request);
    return brim_assemble(request, (brim_page_sources){
                                      .new_on_card = room.to_grow,
                                      .idle_on_card = true,
                                      .spared_on_card = brim_supply_spared(
                                          request->pool, request->size, room.budget),
                                      .host = true,
                                      .most_reused_on_host = most_on_host(request, &room),
                                  });
}

/* Any place on the card is better than a refusal. */
static brim_status use_all_of_the_card(brim_request *request) {
    const brim_device *device = request->pool->with.device;
    uint64_t room = room_for(request).at_most;
    return device->paged[BRIM_CARD] ? brim_assemble(request,
                                                    (brim_page_sources){
                                                        .idle_on_card = true,
                                                        .more_on_card = room,
                                                        .host = device->paged[BRIM_HOST],
                                                        .most_reused_on_host = request->size,
                                                    })
                                    : brim_regions_serve(request, BRIM_CARD, room);
}

static brim_status go_down_the_ladder(brim_request *request) {
    brim_pool *pool = request->pool;
    const brim_device *device = pool->with.device;
    BRIM_TRY(gather_free_blocks(request));
    brim_status paid = pay_overdraft(request);
    BRIM_TRY(paid == BRIM_OUT_OF_MEMORY ? BRIM_OK : paid);
    if (device->paged[BRIM_HOST]) {
        BRIM_RETURN_UNLESS_OUT_OF_MEMORY(split(request));
    }
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(brim_request_take(request, request->lists, BRIM_HOST));
    if (request->stream && device->calls->allocate_region) {
        BRIM_RETURN_UNLESS_OUT_OF_MEMORY(
            brim_regions_serve(request, BRIM_HOST, brim_room_on_host(pool)));
    }
    return use_all_of_the_card(request);
}

/* So that a request that is far too large disturbs nothing. */
static bool might_be_served(const brim_request *request) {
    brim_pool *pool = request->pool;
    brim_usage usage = brim_pool_read_usage(pool);
    uint64_t free = usage.reserved[BRIM_CARD] + usage.reserved[BRIM_HOST] - brim_usage_live(&usage);
    return request->size <= free + room_for(request).at_most + brim_room_on_host(pool);
}

static brim_status overflow(brim_request *request) {
    brim_pool *pool = request->pool;
    if (!request->may_overflow || !brim_pool_can_overflow(pool) || !might_be_served(request)) {
        return BRIM_OUT_OF_MEMORY;
    }
    brim_overflow_attempt attempt =
        brim_recovery_begin_overflow(pool, request->kind, request->size);
    brim_status status = go_down_the_ladder(request);
    brim_recovery_finish_overflow(pool, &attempt, status == BRIM_OK);
    return status;
}

/* Aliases are tried on the card along with moves, and are as unwelcome to NCCL or IPC. */
static bool may_stitch(const brim_request *request) {
    const brim_pool *pool = request->pool;
    return request->may_overflow && request->stream && pool->budget.overflowed &&
           pool->compaction.count > 0 && request->size > brim_pool_page_size(pool) &&
           brim_moves_are_possible(pool);
}

/* The bytes of a stitch that belong on the card. */
static uint64_t stitched_on_card(const brim_request *request, const brim_room *room) {
    brim_pool *pool = request->pool;
    brim_spin_lock(&pool->spin);
    uint64_t idle = brim_free_space_count(pool, &request->lists[BRIM_CARD], BRIM_RESERVATION);
    brim_spin_unlock(&pool->spin);
    uint64_t spared = brim_supply_spared(pool, request->size, room->budget);
    return brim_min(brim_round_up(request->size - request->host_share, brim_pool_page_size(pool)),
                    brim_saturating_sub(idle + room->to_grow, spared + room->overdraft));
}

/* Makes no driver call. */
static brim_status take_block_or_stitch(brim_request *request) {
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(take_what_is_at_hand(request));
    if (!may_stitch(request)) {
        return BRIM_OUT_OF_MEMORY;
    }
    brim_room room = room_for(request);
    return brim_stitch_reuse(request, stitched_on_card(request, &room), slack_of(&room));
}

static brim_status stitch(brim_request *request) {
    BRIM_TRY(gather_free_blocks(request));
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(take_block_or_stitch(request));
    brim_room room = room_for(request);
    return room.overdraft == 0 && might_be_served(request)
               ? brim_stitch_make(request, stitched_on_card(request, &room))
               : BRIM_OUT_OF_MEMORY;
}

static brim_status place_anywhere(brim_request *request) {
    if (request->may_wait && may_stitch(request)) {
        BRIM_RETURN_UNLESS_OUT_OF_MEMORY(stitch(request));
    }
    if (request->host_share > 0) {
        BRIM_RETURN_UNLESS_OUT_OF_MEMORY(overflow(request));
        request->host_share = 0;
    }
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(place_on_card(request));
    return request->may_wait ? overflow(request) : BRIM_OUT_OF_MEMORY;
}

brim_status brim_supply(brim_request *request) {
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(take_what_is_at_hand(request));
    return place_anywhere(request);
}

/* A block that cannot be split, or hardly, goes wherever most of it belongs. */
static uint64_t planned_host_share(const brim_request *request) {
    brim_pool *pool = request->pool;
    uint64_t size = request->size;
    uint64_t share = request->may_overflow ? brim_placement_host_share(pool, size) : 0;
    bool splits = pool->with.device->paged[BRIM_HOST] &&
                  brim_min(share, size - share) >= brim_pool_page_size(pool);
    return splits ? share : share > size / 2 ? size : 0;
}

static brim_status serve_stream(brim_request *request, void *handle) {
    brim_pool *pool = request->pool;
    brim_device *device = pool->with.device;
    BRIM_TRY(brim_streams_open(&pool->cache, handle, &request->stream, request->error));
    const brim_fence *fence = &request->stream->fence;
    if (fence->ordinal != device->ordinal) {
        return BRIM_FAIL(request->error, BRIM_UNAVAILABLE, "the stream is on GPU %d, not on GPU %d",
                         fence->ordinal, device->ordinal);
    }
    request->lists = request->stream->local;
    brim_stream_adopt(&pool->cache, request->stream, request->stream->pending);
    if (request->may_overflow && brim_placement_begins_step(pool, request->size)) {
        if (!request->may_wait) {
            return BRIM_OUT_OF_MEMORY;
        }
        brim_placement_begin_step(request);
    }
    request->host_share = planned_host_share(request);
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(take_block_or_stitch(request));
    if (request->host_share > 0 && !request->may_wait) {
        return BRIM_OUT_OF_MEMORY;
    }

    if (!device->context) {
        device->context = fence->context;
    }
    BRIM_TRY(brim_room_measure(pool, request->error));
    BRIM_TRY(place_anywhere(request));
    brim_recovery_note_growth(pool, request->kind);
    return BRIM_OK;
}

/* A lock that is only tried may be taken out of order. */
static void replan(brim_pool *pool, bool has_reclaim_lock) {
    if (has_reclaim_lock) {
        brim_placement_replan(pool);
    } else if (pthread_mutex_trylock(&pool->reclaim_lock) == 0) {
        brim_placement_replan(pool);
        pthread_mutex_unlock(&pool->reclaim_lock);
    }
}

static brim_status serve_stream_locking(brim_request *request, void *handle) {
    brim_pool *pool = request->pool;
    if (request->may_wait) {
        pthread_mutex_lock(&pool->reclaim_lock);
    }
    pthread_mutex_lock(&pool->grow_lock);
    brim_status status = serve_stream(request, handle);
    if (status == BRIM_OK && brim_planner_is_due(&pool->planner)) {
        replan(pool, request->may_wait);
    }
    pthread_mutex_unlock(&pool->grow_lock);
    if (request->may_wait) {
        pthread_mutex_unlock(&pool->reclaim_lock);
    }
    return status;
}

static brim_status try_each_way(brim_request *request, void *handle, brim_probe_test *is_probe) {
    brim_pool *pool = request->pool;
    /* Asking is slow, and a job that has not overflowed need not until it is short. */
    bool asks_first = is_probe && pool->planned_from != UINT64_MAX;
    request->may_overflow = !asks_first || !is_probe(request->size);
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(serve_stream_locking(request, handle));
    if (is_probe && !asks_first) {
        request->may_overflow = !is_probe(request->size);
    }
    request->may_wait = true;
    BRIM_RETURN_UNLESS_OUT_OF_MEMORY(serve_stream_locking(request, handle));
    if (request->may_overflow && brim_pool_ask_others_for_host_memory(pool)) {
        BRIM_RETURN_UNLESS_OUT_OF_MEMORY(serve_stream_locking(request, handle));
    }
    pthread_mutex_lock(&pool->grow_lock);
    brim_room_refuse(pool, request->kind, request->size, handle,
                     request->may_overflow ? BRIM_STOPPED_BY_SYSTEM : BRIM_STOPPED_BY_PROBE,
                     request->error);
    pthread_mutex_unlock(&pool->grow_lock);
    return BRIM_OUT_OF_MEMORY;
}

brim_status brim_supply_stream(brim_pool *pool, uint64_t size, void *handle,
                               brim_probe_test *is_probe, uint64_t *address, brim_error *error) {
    brim_request request = {
        .pool = pool, .kind = BRIM_STREAM_ORDERED, .size = size, .error = error};
    brim_status status = try_each_way(&request, handle, is_probe);
    *address = request.address;
    return status;
}
