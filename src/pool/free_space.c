#include "pool/free_space.h"

#include "pool/regions.h"

static brim_free_list *list_for(brim_pool *pool, const brim_block *block, brim_free_list *lists) {
    brim_place place = brim_segment_place(block->segment, block->offset);
    return place == BRIM_UNMAPPED ? &pool->holes : &lists[place];
}

static size_t count_seams(const brim_segment *segment, brim_range range) {
    size_t seams = 0;
    for (uint64_t run; (run = brim_segment_run(segment, range)) < range.size; seams++) {
        range = (brim_range){range.start + run, range.size - run};
    }
    return seams;
}

bool brim_free_space_put(brim_pool *pool, brim_block *block, brim_free_list *lists) {
    size_t seams = count_seams(block->segment, brim_block_range(block));
    if (!brim_heap_reserve_records(&pool->heap, seams)) {
        return false;
    }
    for (; seams > 0; seams--) {
        uint64_t run = brim_segment_run(block->segment, brim_block_range(block));
        brim_block *rest = brim_heap_split(&pool->heap, block, run);
        rest->list = NULL;
        brim_heap_put(&pool->heap, block, list_for(pool, block, lists));
        block = rest;
    }
    brim_heap_put(&pool->heap, block, list_for(pool, block, lists));
    return true;
}

brim_range brim_free_space_pages(const brim_pool *pool, const brim_block *block) {
    if (block->segment->kind == BRIM_REGION) {
        return (brim_range){block->offset,
                            block->size == block->segment->range.size ? block->size : 0};
    }
    uint64_t start = brim_round_up(block->offset, brim_pool_page_size(pool));
    uint64_t end = brim_round_down(block->offset + block->size, brim_pool_page_size(pool));
    return (brim_range){start, brim_saturating_sub(end, start)};
}

uint64_t brim_free_space_count(const brim_pool *pool, const brim_free_list *list,
                               brim_segment_kind kind) {
    uint64_t bytes = 0;
    for (const brim_block *block = brim_free_list_first(list, brim_pool_page_size(pool)); block;
         block = brim_free_list_next(block)) {
        bytes += block->segment->kind == kind ? brim_free_space_pages(pool, block).size : 0;
    }
    return bytes;
}

bool brim_unmap_list_add(brim_pool *pool, brim_unmap_list *unmaps, brim_block *block,
                         brim_range pages) {
    if (!brim_heap_reserve_records(&pool->heap, 2)) {
        return false;
    }
    block = brim_heap_withdraw(&pool->heap, block, pages.start, brim_range_end(pages));
    block->next = unmaps->blocks;
    unmaps->blocks = block;
    unmaps->bytes += pages.size;
    return true;
}

void brim_unmap_list_fill(brim_pool *pool, brim_unmap_list *unmaps, brim_free_list *list,
                          brim_segment_kind kind, uint64_t bytes) {
    uint64_t goal = unmaps->bytes + bytes;
    for (brim_block *block = brim_free_list_first(list, brim_pool_page_size(pool)), *next;
         block && unmaps->bytes < goal; block = next) {
        next = brim_free_list_next(block);
        brim_range pages = brim_free_space_pages(pool, block);
        if (kind == BRIM_RESERVATION) {
            pages.size = brim_min(pages.size, goal - unmaps->bytes);
        }
        if (block->segment->kind == kind && pages.size > 0 &&
            !brim_unmap_list_add(pool, unmaps, block, pages)) {
            return;
        }
    }
}

void brim_unmap_list_restore(brim_pool *pool, brim_unmap_list *unmaps, brim_free_list *lists) {
    for (brim_block *block = unmaps->blocks, *next; block; block = next) {
        next = block->next;
        brim_heap_put(&pool->heap, block, list_for(pool, block, lists));
    }
    *unmaps = (brim_unmap_list){0};
}

static void set_place_locking(brim_pool *pool, brim_block *block, brim_place place) {
    brim_spin_lock(&pool->spin);
    brim_segment_set_place(block->segment, brim_block_range(block), place);
    brim_spin_unlock(&pool->spin);
}

/* The pages count as unmapped meanwhile, so that nobody grants access to them. */
static brim_status unmap_pages(brim_pool *pool, brim_block *block, brim_frames *kept,
                               brim_error *error) {
    brim_device *device = pool->with.device;
    brim_segment *segment = block->segment;
    brim_range range = brim_block_range(block);
    brim_place place = brim_segment_place(segment, range.start);
    uint64_t peers = device->peers;
    BRIM_TRY(brim_stitches_undo_over(pool, range, error));
    set_place_locking(pool, block, BRIM_UNMAPPED);
    pthread_mutex_unlock(&pool->grow_lock);
    brim_status status = device->calls->unmap(device, range, error);
    pthread_mutex_lock(&pool->grow_lock);
    if (status != BRIM_OK || kept) {
        set_place_locking(pool, block, place);
    }
    if (status != BRIM_OK && peers != device->peers) {
        device->calls->set_access(device, range, true, NULL);
    }
    BRIM_TRY(status);
    if (kept) {
        brim_frames_withdraw(pool, kept, segment, range);
    } else {
        brim_frames_destroy(pool, place, &segment->frames[brim_segment_index(segment, range.start)],
                            range.size / device->page_size);
    }
    brim_pool_emit(pool, (brim_pool_event){BRIM_POOL_GAVE_BACK, range, place});
    brim_spin_lock(&pool->spin);
    brim_heap_put(&pool->heap, block, &pool->holes);
    brim_spin_unlock(&pool->spin);
    return BRIM_OK;
}

brim_status brim_unmap_list_run(brim_pool *pool, brim_unmap_list *unmaps, brim_frames *kept,
                                uint64_t *returned, brim_error *error) {
    while (unmaps->blocks) {
        brim_block *block = unmaps->blocks;
        brim_block *next = block->next;
        uint64_t size = block->size;
        brim_status status = block->segment->kind == BRIM_REGION
                                 ? brim_regions_free(pool, block, error)
                                 : unmap_pages(pool, block, kept, error);
        if (status != BRIM_OK) {
            brim_spin_lock(&pool->spin);
            brim_unmap_list_restore(pool, unmaps, pool->cache.idle);
            brim_spin_unlock(&pool->spin);
            return status;
        }
        *unmaps = (brim_unmap_list){next, unmaps->bytes - size};
        *returned += size;
    }
    return BRIM_OK;
}

/* Unmapping does not wait for kernels, so this does. */
static brim_status wait_for(brim_pool *pool, const brim_stream *stream, brim_error *error) {
    BRIM_TRY(brim_pool_calls(pool)->record(&stream->fence, error));
    bool passed = false;
    pthread_mutex_unlock(&pool->grow_lock);
    brim_status status =
        brim_pool_calls(pool)->wait(&stream->fence, pool->wait_limit, &passed, error);
    pthread_mutex_lock(&pool->grow_lock);
    return status == BRIM_OK && !passed ? BRIM_OUT_OF_MEMORY : status;
}

brim_status brim_unmap_list_run_after(brim_pool *pool, brim_unmap_list *unmaps, brim_stream *stream,
                                      brim_frames *kept, brim_error *error) {
    if (!unmaps->blocks) {
        return BRIM_OK;
    }
    brim_status status = stream ? wait_for(pool, stream, error) : BRIM_OK;
    brim_spin_lock(&pool->spin);
    if (status == BRIM_OK) {
        pool->usage.remaps++;
        pool->usage.remapped += unmaps->bytes;
    } else {
        brim_unmap_list_restore(pool, unmaps, stream->local);
    }
    brim_spin_unlock(&pool->spin);
    BRIM_TRY(status);
    uint64_t returned = 0;
    return brim_unmap_list_run(pool, unmaps, kept, &returned, error);
}
