/* A request for a block of the heap, on its way through the slow path. */
#ifndef BRIM_POOL_REQUEST_H
#define BRIM_POOL_REQUEST_H

#include "pool/state.h"

typedef struct brim_request {
    brim_pool *pool;
    brim_kind kind;
    uint64_t size;         /* aligned */
    brim_stream *stream;   /* NULL for a direct block */
    brim_free_list *lists; /* that stream's local lists, or else the idle ones */
    bool may_wait;         /* `reclaim_lock` is held */
    bool may_overflow;
    uint64_t host_share; /* the bytes that belong on the host even if the card has room */
    bool is_stitched;
    brim_error *error;
    uint64_t address; /* the result */
} brim_request;

/* The rest need `grow_lock`. BRIM_OUT_OF_MEMORY from them means "try something else". */

/* Serves a request from the free blocks on one of `lists`. */
brim_status brim_request_take(brim_request *request, brim_free_list *lists, brim_place place);

/* Under `spin`, which it lets go of: counts and reports the new live block of a request. */
void brim_request_finish(brim_request *request, brim_block *block);

#endif
