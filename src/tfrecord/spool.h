/* A temporary file, with no name, that holds compressed files' bytes once they are inflated. Their
 * records can then be read in any order, as those of plain files are. */
#ifndef BRIM_RECORDS_SPOOL_H
#define BRIM_RECORDS_SPOOL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "brim/status.h"

/* Starts zeroed. One thread at a time may write it, and any may read `allowance`. */
typedef struct brim_spool {
    bool is_open;
    int descriptor;
    uint64_t size;
    uint64_t cleared; /* the size up to which its folder was last seen to have room */
    /* NULL if the spool is needed. Otherwise the bytes that it and its fellows may yet take. They
     * then never fail: they make this negative, and from then on are not to be read. */
    _Atomic(int64_t) *allowance;
} brim_spool;

/* TMPDIR, or /tmp. */
const char *brim_spool_folder(void);

/* An allowance that leaves most of the folder free, and that can be written without a wait. */
int64_t brim_spool_spare_bytes(void);

/* These fail with BRIM_OUT_OF_MEMORY if the folder cannot take the bytes, or would be nearly full.
 * Opening one that is open does nothing. */

brim_status brim_spool_open(brim_spool *spool, uint64_t expected_bytes, brim_error *error);

brim_status brim_spool_append(brim_spool *spool, const uint8_t *bytes, size_t size,
                              brim_error *error);

/* How many bytes are best appended next: the page cache takes aligned blocks in large pages. */
size_t brim_spool_next_write(const brim_spool *spool);

void brim_spool_close(brim_spool *spool);

#endif
