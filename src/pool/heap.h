/* A two-level segregated-fit heap over 64-bit offsets, with its metadata out of band.
 *
 * The heap tiles segments of offsets with blocks. A block is live, withdrawn (held by the heap's
 * owner for a while), set aside (held for longer, and marked so), or free on one *free list*. Free
 * lists keep apart free space that is not interchangeable: a request looks at one list only, and
 * neighbours merge, at once, only when they share a list and a segment. Splitting is exact. Taking
 * and freeing cost constant time and never allocate, and the block chosen is at most one size class
 * (1/64) from the best fit.
 *
 * Offsets and sizes are multiples of BRIM_HEAP_ALIGNMENT. The caller does the locking. The
 * operations behind every allocation are inline in heap_inline.h. */
#ifndef BRIM_POOL_HEAP_H
#define BRIM_POOL_HEAP_H

#include "base/size.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    BRIM_HEAP_ALIGNMENT_BITS = 8,
    BRIM_HEAP_ALIGNMENT = 1 << BRIM_HEAP_ALIGNMENT_BITS,
    BRIM_ROW_BITS = 6, /* a row has 64 bins, and covers one doubling of the size */
    BRIM_ROWS = BRIM_SIZE_BITS - BRIM_HEAP_ALIGNMENT_BITS - BRIM_ROW_BITS + 2,
    BRIM_BINS = BRIM_ROWS << BRIM_ROW_BITS,
};

typedef struct brim_block brim_block;
typedef struct brim_free_list brim_free_list;
typedef struct brim_segment brim_segment; /* the owner's record of a segment; opaque to the heap */

/* What the heap's owner knows of a live block. */
typedef struct brim_block_notes {
    uint64_t host_units : 39; /* its bytes in host memory, over BRIM_HEAP_ALIGNMENT */
    uint64_t is_direct : 1;
    uint64_t is_planned : 1;
    uint64_t is_stitched : 1;
    uint64_t ticket : 22; /* the planner's, or else the count of blocks before it, up to all ones */
} brim_block_notes;

struct brim_block {
    uint64_t offset;
    uint64_t size;
    brim_block *below; /* neighbours by offset, or the heap's `edge` at the ends of a segment */
    brim_block *above;
    brim_free_list *list; /* NULL unless the block is free */
    brim_segment *segment;
    brim_block *next; /* in its bin, or its bucket if live; the holder's to use if withdrawn */
    union {
        brim_block **link;      /* what points to a free block in its bin */
        brim_block_notes notes; /* of a live block, and unset at first */
    };
};

/* Empty when zeroed. */
struct brim_free_list {
    uint64_t used_rows;
    uint64_t used_bins[BRIM_ROWS];
    brim_block sentinel; /* takes the writes that are meant for a bin's missing next block */
    brim_block *bins[BRIM_BINS];
};

typedef struct brim_heap {
    brim_block **buckets; /* the live blocks, hashed by offset */
    unsigned bucket_shift;
    brim_block *spares; /* records that describe nothing */
    size_t spare_count;
    size_t record_count;
    struct brim_slab *slabs;
    brim_block edge;      /* on no list, so nothing merges with it */
    brim_free_list aside; /* stays empty, and is the `list` of the blocks that are set aside */
} brim_heap;

/* Starts a zeroed heap, which then must not move, or makes sure of `count` spare records.
 * Returns false, with the heap unharmed, if the host is out of memory. */
bool brim_heap_reserve_records(brim_heap *heap, size_t count);
void brim_heap_destroy(brim_heap *heap);

/* Adds a segment, as one withdrawn block, whose record stays the segment's first. Uses one spare.
 */
brim_block *brim_heap_add_segment(brim_heap *heap, brim_segment *segment, uint64_t offset,
                                  uint64_t size);

/* Removes a segment by the withdrawn block that covers all of it. */
void brim_heap_remove_segment(brim_heap *heap, brim_block *whole);

/* Withdraws [start, end) from a free block, leaving the rest. Uses up to two spare records. */
brim_block *brim_heap_withdraw(brim_heap *heap, brim_block *block, uint64_t start, uint64_t end);

/* Withdraws a whole segment into its first block, and returns the bytes of the live blocks that
 * are lost with it. None of its blocks may be withdrawn already. */
uint64_t brim_heap_withdraw_segment(brim_heap *heap, brim_block *first);

/* Moves every block of `from` to `to`. */
void brim_heap_move_all(brim_heap *heap, brim_free_list *from, brim_free_list *to);

/* Walks a list from small size classes to large: the first block that may hold `size`, and the
 * one after `block`. NULL at the end. */
brim_block *brim_free_list_first(const brim_free_list *list, uint64_t size);
brim_block *brim_free_list_next(const brim_block *block);

uint64_t brim_free_list_largest(const brim_free_list *list);

static inline bool brim_free_list_is_empty(const brim_free_list *list) {
    return list->used_rows == 0;
}

/* Calls `visit` for every block that describes something, in no order. Costs time in proportion
 * to the records. `visit` must not change the heap. */
void brim_heap_walk(const brim_heap *heap, void (*visit)(const brim_block *block, void *state),
                    void *state);

/* NULL if every invariant holds, or else the name of one that does not. */
const char *brim_heap_check(const brim_heap *heap);

#endif
