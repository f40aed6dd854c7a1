/* Serves a block from scattered free pages by mapping them a second time, side by side.
 *
 * A remap changes the heap, so a step with large gaps needs other remaps each time. A stitch leaves
 * the pages mapped where they were, and goes on existing after its block. The next step then finds
 * the same heap, and takes the same stitch with no driver call.
 *
 * Only one of a page's two addresses is in use at a time, and they take turns in stream order, as
 * CUDA requires of aliases. The page table shows the one in use. The other is a *shadow*: a block
 * that is set aside, and counts as unmapped. Each function needs `grow_lock`.
 */
#ifndef BRIM_POOL_STITCHES_H
#define BRIM_POOL_STITCHES_H

#include "brim/pool.h"
#include "device/device.h"
#include "pool/heap.h"

typedef struct brim_request brim_request;
typedef struct brim_stitch brim_stitch;

/* Empty when zeroed. */
typedef struct brim_stitches {
    brim_stitch *all;  /* the oldest first, so that a new one changes no choice made before it */
    uint64_t bytes;    /* of their addresses */
    brim_block *stale; /* shadows of stitches that are gone, which may be unmapped at any time */
} brim_stitches;

/* Serves a request with an idle stitch that has about `on_card` there, if its pages are free on the
 * request's lists. */
brim_status brim_stitch_reuse(brim_request *request, uint64_t on_card, uint64_t slack);

/* Serves it with a new one that has `on_card` there. It adds the free pages that are lacking. */
brim_status brim_stitch_make(brim_request *request, uint64_t on_card);

/* For a block whose notes say that it is stitched. The first tells the observer. The second, under
 * `spin` and with the block withdrawn, frees its pages onto `lists`. */
void brim_stitch_announce_free(brim_pool *pool, uint64_t address);
void brim_stitch_free(brim_pool *pool, brim_block *block, brim_free_list *lists);

/* Undoes the stitches over pages that are about to be unmapped, and that no queued work touches.
 * Their live blocks stay, as ordinary ones. */
brim_status brim_stitches_undo_over(brim_pool *pool, brim_range pages, brim_error *error);

/* Gives the device's peers access to every shadow. */
brim_status brim_stitches_grant_access(brim_pool *pool, brim_error *error);

#endif
