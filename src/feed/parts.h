/* Columns whose rows lie in several arrays, as shards and Arrow's chunks do, or vary in length. */
#ifndef BRIM_FEED_PARTS_H
#define BRIM_FEED_PARTS_H

#include "brim/arrays.h"

/* Says where the items of a brim_column are, in place of its `data`. An item is one index of its
 * first axis. It is contiguous, and those of a part follow at that axis's stride. All of this is
 * borrowed, and trusted. */
typedef struct brim_parts {
    const int64_t *firsts;    /* each part's first item, and then the total; NULL for no parts */
    const int64_t *addresses; /* of those items */
    const int64_t *buckets;   /* the part of item `i << shift`, up to an `i` past the last item */
    int shift;

    const int64_t *mappings; /* the address and the size of each mapped file that holds parts */
    size_t mapping_count;

    /* NULL if each item is a row. Otherwise row i is the items from offsets[i] to offsets[i + 1],
     * all in one part, and comes padded with zeros, or as a string if `is_text`. */
    const int64_t *offsets;
    int64_t rows;
    bool is_text;
} brim_parts;

static inline const char *brim_parts_find(const brim_parts *parts, int64_t item, size_t stride) {
    int64_t low = parts->buckets[item >> parts->shift];
    int64_t high = parts->buckets[(item >> parts->shift) + 1];
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(parts->firsts[middle] <= item ? &low : &high) = middle;
    }
    int64_t part = parts->firsts[high] <= item ? high : low;
    return (const char *)(uintptr_t)parts->addresses[part] +
           (size_t)(item - parts->firsts[part]) * stride;
}

/* As brim_arrays_open, with the parts of each column, or NULL. Their files have `mapped_bytes`. */
BRIM_API brim_status brim_arrays_open_parts(const brim_column *columns, const brim_parts *parts,
                                            size_t count, uint64_t mapped_bytes,
                                            brim_source **source, brim_error *error);

#endif
