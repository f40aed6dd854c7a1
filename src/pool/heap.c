#include "pool/heap_inline.h"

#include <stdlib.h>

enum { FIRST_SLAB_RECORDS = 512, BUCKETS_PER_RECORD = 2, CACHE_LINE = 64 };

/* Records come in slabs, each as large as all before it, and never move. */
struct brim_slab {
    struct brim_slab *next;
    size_t count;
    _Alignas(CACHE_LINE) brim_block records[];
};

static size_t bucket_count(const brim_heap *heap) {
    return heap->record_count * BUCKETS_PER_RECORD;
}

static bool double_records(brim_heap *heap) {
    size_t added = heap->record_count ? heap->record_count : FIRST_SLAB_RECORDS;
    struct brim_slab *slab = aligned_alloc(CACHE_LINE, sizeof *slab + added * sizeof(brim_block));
    brim_block **buckets =
        calloc((heap->record_count + added) * BUCKETS_PER_RECORD, sizeof(brim_block *));
    if (!slab || !buckets) {
        free(slab);
        free(buckets);
        return false;
    }
    slab->next = heap->slabs;
    slab->count = added;
    heap->slabs = slab;
    for (size_t i = added; i-- > 0;) {
        brim_heap_drop_record(heap, &slab->records[i]);
    }

    brim_block **old_buckets = heap->buckets;
    size_t old_count = bucket_count(heap);
    heap->record_count += added;
    heap->buckets = buckets;
    heap->bucket_shift = 64 - (unsigned)__builtin_ctzll(bucket_count(heap));
    for (size_t i = 0; i < old_count; i++) {
        while (old_buckets[i]) {
            brim_heap_index(heap, brim_heap_retire(&old_buckets[i]));
        }
    }
    free(old_buckets);
    return true;
}

bool brim_heap_reserve_records(brim_heap *heap, size_t count) {
    while (heap->spare_count < count) {
        if (!double_records(heap)) {
            return false;
        }
    }
    return true;
}

void brim_heap_destroy(brim_heap *heap) {
    while (heap->slabs) {
        struct brim_slab *slab = heap->slabs;
        heap->slabs = slab->next;
        free(slab);
    }
    free(heap->buckets);
}

brim_block *brim_heap_add_segment(brim_heap *heap, brim_segment *segment, uint64_t offset,
                                  uint64_t size) {
    brim_block *block = brim_heap_new_record(heap);
    *block = (brim_block){.offset = offset,
                          .size = size,
                          .below = &heap->edge,
                          .above = &heap->edge,
                          .segment = segment};
    return block;
}

void brim_heap_remove_segment(brim_heap *heap, brim_block *whole) {
    assert(!whole->list && whole->below == &heap->edge && whole->above == &heap->edge);
    brim_heap_drop_record(heap, whole);
}

brim_block *brim_heap_withdraw(brim_heap *heap, brim_block *block, uint64_t start, uint64_t end) {
    assert(block->offset <= start && start < end && end <= block->offset + block->size);
    brim_free_list *list = block->list;
    brim_free_list_remove(list, block);
    if (start > block->offset) {
        brim_block *head = block;
        block = brim_heap_split(heap, head, start - head->offset);
        brim_free_list_insert(list, head);
    }
    if (end < block->offset + block->size) {
        brim_free_list_insert(list, brim_heap_split(heap, block, end - start));
    }
    block->list = NULL;
    return block;
}

uint64_t brim_heap_withdraw_segment(brim_heap *heap, brim_block *first) {
    uint64_t live = 0;
    for (brim_block *block = first; block != &heap->edge; block = first->above) {
        if (block->list) {
            brim_free_list_remove(block->list, block);
            block->list = NULL;
        } else {
            live += brim_heap_retire(brim_heap_find(heap, block->offset))->size;
        }
        if (block != first) {
            brim_heap_join(heap, first);
        }
    }
    return live;
}

void brim_heap_move_all(brim_heap *heap, brim_free_list *from, brim_free_list *to) {
    for (brim_block *block; (block = brim_free_list_first(from, 0));) {
        brim_free_list_remove(from, block);
        brim_heap_put(heap, block, to);
    }
}

brim_block *brim_free_list_first(const brim_free_list *list, uint64_t size) {
    unsigned bin = brim_bin_of(size);
    return list->bins[bin] ? list->bins[bin] : brim_free_list_past(list, bin);
}

brim_block *brim_free_list_next(const brim_block *block) {
    return block->next ? block->next : brim_free_list_past(block->list, brim_bin_of(block->size));
}

uint64_t brim_free_list_largest(const brim_free_list *list) {
    if (brim_free_list_is_empty(list)) {
        return 0;
    }
    int row = 63 - __builtin_clzll(list->used_rows);
    int bin = (row << BRIM_ROW_BITS) + 63 - __builtin_clzll(list->used_bins[row]);
    uint64_t largest = 0;
    for (const brim_block *block = list->bins[bin]; block; block = block->next) {
        largest = brim_max(largest, block->size);
    }
    return largest;
}

void brim_heap_walk(const brim_heap *heap, void (*visit)(const brim_block *block, void *state),
                    void *state) {
    for (const struct brim_slab *slab = heap->slabs; slab; slab = slab->next) {
        for (size_t i = 0; i < slab->count; i++) {
            if (slab->records[i].segment) {
                visit(&slab->records[i], state);
            }
        }
    }
}

typedef struct inspection {
    const brim_heap *heap;
    size_t blocks;
    const char *fault;
} inspection;

static const char *fault_of_free_block(const brim_block *block) {
    unsigned bin = brim_bin_of(block->size);
    const brim_free_list *list = block->list;
    if (block->above->list == list) {
        return "free neighbours on one list are merged";
    }
    if (*block->link != block || (block->next && brim_bin_of(block->next->size) != bin) ||
        !list->bins[bin] || brim_bin_of(list->bins[bin]->size) != bin) {
        return "a free block is in the bin of its size";
    }
    if (!(list->used_bins[bin >> BRIM_ROW_BITS] >> (bin & 63) & 1) ||
        !(list->used_rows >> (bin >> BRIM_ROW_BITS) & 1)) {
        return "the bitmaps show every bin that holds a block";
    }
    return NULL;
}

static void inspect(const brim_block *block, void *state) {
    inspection *seen = state;
    const brim_block *above = block->above;
    seen->blocks++;
    if (block->size == 0 || (block->offset | block->size) % BRIM_HEAP_ALIGNMENT != 0) {
        seen->fault = "blocks are aligned and not empty";
    } else if (above != &seen->heap->edge &&
               (above->below != block || above->segment != block->segment ||
                above->offset != block->offset + block->size)) {
        seen->fault = "blocks tile their segment";
    } else if (block->list && block->list != &seen->heap->aside && !seen->fault) {
        seen->fault = fault_of_free_block(block);
    }
}

const char *brim_heap_check(const brim_heap *heap) {
    inspection seen = {.heap = heap};
    brim_heap_walk(heap, inspect, &seen);
    if (!seen.fault && seen.blocks + heap->spare_count != heap->record_count) {
        return "every record is a block or a spare";
    }
    return seen.fault;
}
