/* Puts a block together from free blocks, new pages, and idle pages from elsewhere (a remap). */
#ifndef BRIM_POOL_ASSEMBLE_H
#define BRIM_POOL_ASSEMBLE_H

#include "pool/request.h"

/* Where the pages that a window lacks may come from, in this order. Sizes are whole pages. */
typedef struct brim_page_sources {
    uint64_t new_on_card;
    bool idle_on_card; /* this and `host` make the caller wait for its stream */
    uint64_t more_on_card;
    uint64_t spared_on_card;      /* of those three together */
    bool host;                    /* idle pages there, and then new ones */
    uint64_t most_reused_on_host; /* of the window's free blocks */
} brim_page_sources;

/* Needs `grow_lock`. A failure leaves no more behind than free memory. */
brim_status brim_assemble(brim_request *request, brim_page_sources sources);

/* The same for a free stretch on the request's lists, at new addresses: the card's pages, and then
 * `host_share` on the host. */
brim_status brim_assemble_free_space(brim_request *request, brim_page_sources sources);

/* Withdraws addresses for `size`, in whole pages, that have no memory behind them. */
brim_status brim_assemble_take_hole(brim_pool *pool, uint64_t size, brim_block **hole,
                                    brim_error *error);

#endif
