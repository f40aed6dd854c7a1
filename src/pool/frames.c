#include "pool/frames.h"

#include "pool/room.h"

#include <stdlib.h>
#include <string.h>

brim_status brim_frames_open(const brim_pool *pool, brim_frames *frames, uint64_t bytes,
                             brim_error *error) {
    size_t most = bytes / brim_pool_page_size(pool);
    brim_frame *all = calloc(BRIM_PLACES * most + 1, sizeof *all);
    *frames = (brim_frames){.in = {all, all ? all + most : NULL}};
    return all ? BRIM_OK : brim_pool_no_records(error);
}

void brim_frames_destroy(brim_pool *pool, brim_place place, const brim_frame *frames,
                         size_t count) {
    if (count == 0) {
        return;
    }
    uint64_t bytes = count * brim_pool_page_size(pool);
    brim_pool_calls(pool)->destroy(pool->with.device, frames, count);
    brim_spin_lock(&pool->spin);
    pool->usage.reserved[place] -= bytes;
    brim_spin_unlock(&pool->spin);
    if (place == BRIM_HOST) {
        brim_ledger_refund(pool->with.ledger, bytes);
    }
}

void brim_frames_close(brim_pool *pool, brim_frames *frames) {
    for (brim_place place = 0; place < BRIM_PLACES; place++) {
        brim_frames_destroy(pool, place, frames->in[place], frames->count[place]);
    }
    free(frames->in[0]);
}

brim_status brim_frames_create(brim_pool *pool, brim_frames *frames, brim_place place,
                               uint64_t bytes, brim_error *error) {
    if (bytes == 0) {
        return BRIM_OK;
    }
    if (place == BRIM_HOST && !brim_room_charge_host(pool, bytes)) {
        return BRIM_OUT_OF_MEMORY;
    }
    uint64_t page = brim_pool_page_size(pool);
    size_t made = 0;
    brim_status status = brim_pool_calls(pool)->create(pool->with.device, place,
                                                       frames->in[place] + frames->count[place],
                                                       bytes / page, &made, error);
    frames->count[place] += made;
    brim_spin_lock(&pool->spin);
    brim_usage_add_memory(&pool->usage, place, made * page);
    brim_spin_unlock(&pool->spin);
    if (place == BRIM_HOST) {
        brim_ledger_refund(pool->with.ledger, bytes - made * page);
    } else if (status == BRIM_OUT_OF_MEMORY) {
        brim_room_note_refusal(pool, page);
    }
    brim_give_back_note_growth(&pool->give_back);
    return status;
}

void brim_frames_assign(brim_pool *pool, brim_frames *frames, brim_place place,
                        brim_segment *segment, brim_range range) {
    size_t count = range.size >> segment->page_shift;
    frames->count[place] -= count;
    memcpy(&segment->frames[brim_segment_index(segment, range.start)],
           frames->in[place] + frames->count[place], count * sizeof(brim_frame));
    brim_spin_lock(&pool->spin);
    brim_segment_set_place(segment, range, place);
    brim_spin_unlock(&pool->spin);
}

static void copy_out(brim_frames *frames, const brim_segment *segment, brim_range range) {
    brim_place place = brim_segment_place(segment, range.start);
    size_t count = range.size >> segment->page_shift;
    memcpy(frames->in[place] + frames->count[place],
           &segment->frames[brim_segment_index(segment, range.start)], count * sizeof(brim_frame));
    frames->count[place] += count;
}

void brim_frames_withdraw(brim_pool *pool, brim_frames *frames, brim_segment *segment,
                          brim_range range) {
    copy_out(frames, segment, range);
    brim_spin_lock(&pool->spin);
    brim_segment_set_place(segment, range, BRIM_UNMAPPED);
    brim_spin_unlock(&pool->spin);
}

void brim_frames_exchange(brim_pool *pool, brim_frames *frames, brim_place to,
                          brim_segment *segment, brim_range range) {
    copy_out(frames, segment, range);
    brim_frames_assign(pool, frames, to, segment, range);
}

brim_status brim_frames_map(brim_pool *pool, const brim_segment *segment, brim_range range,
                            brim_error *error) {
    brim_device *device = pool->with.device;
    size_t mapped = 0;
    brim_status status = device->calls->map(
        device, range.start, &segment->frames[brim_segment_index(segment, range.start)],
        range.size / device->page_size, &mapped, error);
    if (status != BRIM_OK && mapped > 0) {
        device->calls->unmap(device, (brim_range){range.start, mapped * device->page_size}, NULL);
    }
    return status;
}

brim_status brim_frames_map_for_use(brim_pool *pool, const brim_segment *segment, brim_range range,
                                    brim_error *error) {
    brim_device *device = pool->with.device;
    BRIM_TRY(brim_frames_map(pool, segment, range, error));
    brim_status status = device->calls->set_access(device, range, true, error);
    if (status != BRIM_OK) {
        device->calls->unmap(device, range, NULL);
    }
    return status;
}
