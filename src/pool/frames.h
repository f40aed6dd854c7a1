/* Physical pages that the pool holds outside any mapping, for the length of one call. They count
 * as reserved, and those on the host are charged to the ledger. Each function needs `grow_lock`. */
#ifndef BRIM_POOL_FRAMES_H
#define BRIM_POOL_FRAMES_H

#include "pool/state.h"

typedef struct brim_frames {
    brim_frame *in[BRIM_PLACES];
    size_t count[BRIM_PLACES];
} brim_frames;

/* Makes room for `bytes` of frames in each place. Close them in any case. */
brim_status brim_frames_open(const brim_pool *pool, brim_frames *frames, uint64_t bytes,
                             brim_error *error);

/* Returns to the driver those that are left. */
void brim_frames_close(brim_pool *pool, brim_frames *frames);

static inline uint64_t brim_frames_bytes(const brim_pool *pool, const brim_frames *frames,
                                         brim_place place) {
    return frames->count[place] * brim_pool_page_size(pool);
}

/* Adds `bytes` of new frames, whatever the budget says. A failure may leave some of them. */
brim_status brim_frames_create(brim_pool *pool, brim_frames *frames, brim_place place,
                               uint64_t bytes, brim_error *error);

/* Gives the unmapped pages of `range` frames of one place, in the page table alone. */
void brim_frames_assign(brim_pool *pool, brim_frames *frames, brim_place place,
                        brim_segment *segment, brim_range range);

/* Undoes that for pages of one place. */
void brim_frames_withdraw(brim_pool *pool, brim_frames *frames, brim_segment *segment,
                          brim_range range);

/* Both at once, for pages of one place that go to the other. */
void brim_frames_exchange(brim_pool *pool, brim_frames *frames, brim_place to,
                          brim_segment *segment, brim_range range);

/* Maps the frames that `range` has been given, or nothing, and leaves them with no access. */
brim_status brim_frames_map(brim_pool *pool, const brim_segment *segment, brim_range range,
                            brim_error *error);

/* The same, and lets the device and its peers read and write them. */
brim_status brim_frames_map_for_use(brim_pool *pool, const brim_segment *segment, brim_range range,
                                    brim_error *error);

/* Returns frames that are mapped nowhere to the driver. */
void brim_frames_destroy(brim_pool *pool, brim_place place, const brim_frame *frames, size_t count);

#endif
