/* Writes contiguous elements to their places in a strided array: the reverse of a gather. */
#ifndef BRIM_FEED_SCATTER_H
#define BRIM_FEED_SCATTER_H

#include "feed/gather.h"

/* A window of the array, and its elements. */
typedef struct brim_scattered {
    char *target;
    ptrdiff_t row_stride;
    size_t rows;
    brim_layout layout;
    const char *source;
} brim_scattered;

/* Of `target`, only the rank, shape, strides, `opaque_bytes` and `data` are read. It has elements.
 */
BRIM_API void brim_scatter_plan(brim_scattered *piece, const brim_column *target,
                                const char *source);

/* The pieces take turns, a few rows each, so that a line which neighbours share is loaded once.
 * They may be mapped from a file. False if a page of that file could not be had. */
BRIM_API bool brim_scatter(const brim_scattered *pieces, size_t count);

#endif
