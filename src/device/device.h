/* All that a pool needs from the hardware. CUDA, host memory and the null device each fill in the
 * one table. Any function may be called from any thread, whatever context is current there. A
 * shortage is BRIM_OUT_OF_MEMORY. */
#ifndef BRIM_DEVICE_DEVICE_H
#define BRIM_DEVICE_DEVICE_H

#include "base/size.h"
#include "brim/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct brim_device brim_device;

typedef struct brim_range {
    uint64_t start;
    uint64_t size;
} brim_range;

#define BRIM_EVERYWHERE ((brim_range){0, UINT64_MAX})

static inline uint64_t brim_range_end(brim_range range) {
    return range.start + range.size;
}

/* Where the memory behind an address is. */
typedef enum brim_place {
    BRIM_CARD,
    BRIM_HOST,
    BRIM_PLACES,
    BRIM_UNMAPPED = BRIM_PLACES
} brim_place;

/* The handle of one page of physical memory. */
typedef uint64_t brim_frame;

/* Tells one stream from all others, which a handle alone does not: see brim_stream_is_alias. */
typedef struct brim_stream_key {
    void *object;    /* the stream, or for an alias its context */
    uint64_t thread; /* nonzero for a per-thread stream */
} brim_stream_key;

/* Handles 0 to 2 mean a default stream of whichever context and thread are current. */
static inline bool brim_stream_is_alias(const void *handle) {
    return (uintptr_t)handle <= 2;
}

/* A stream, and one event that marks a point in it. */
typedef struct brim_fence {
    void *stream;
    void *context;
    void *event;
    int ordinal;
} brim_fence;

/* For a time limit in milliseconds. */
#define BRIM_FOREVER UINT32_MAX

typedef struct brim_device_calls {
    /* The bytes that are free now, and the card's size. */
    brim_status (*measure)(brim_device *device, uint64_t *free, uint64_t *total, brim_error *error);

    /* Pages. Ranges are whole pages, and none of these waits for queued work. The two that count
     * what they have `done` leave that much behind when they fail. */
    brim_status (*reserve)(brim_device *device, uint64_t size, uint64_t *start, brim_error *error);
    brim_status (*unreserve)(brim_device *device, brim_range range, brim_error *error);
    brim_status (*create)(brim_device *device, brim_place place, brim_frame *frames, size_t count,
                          size_t *done, brim_error *error);
    void (*destroy)(brim_device *device, const brim_frame *frames, size_t count);
    brim_status (*map)(brim_device *device, uint64_t start, const brim_frame *frames, size_t count,
                       size_t *done, brim_error *error);
    /* For the device and its `peers`. A new mapping has no access. */
    brim_status (*set_access)(brim_device *device, brim_range range, bool writable,
                              brim_error *error);
    brim_status (*unmap)(brim_device *device, brim_range range, brim_error *error);

    /* Regions: memory that is ready for use, at an address of the driver's choice, and dies with
     * its context. Freeing one may wait for all queued work. NULL where there are always pages. */
    brim_status (*allocate_region)(void *context, brim_place place, uint64_t size, uint64_t *start,
                                   brim_error *error);
    brim_status (*free_region)(void *context, brim_place place, uint64_t start, brim_error *error);

    /* Returns once the bytes have arrived. NULL where pages never move. */
    brim_status (*copy)(brim_device *device, uint64_t to, brim_range from, brim_error *error);

    brim_status (*resolve_alias)(void *handle, brim_stream_key *key, brim_error *error);
    brim_status (*open_fence)(void *handle, brim_fence *fence, brim_error *error);
    void (*close_fence)(const brim_fence *fence);
    /* Moves the mark to the present end of the stream. */
    brim_status (*record)(const brim_fence *fence, brim_error *error);
    /* Blocks the caller until the stream has passed the mark, or for at most `milliseconds`. */
    brim_status (*wait)(const brim_fence *fence, uint32_t milliseconds, bool *passed,
                        brim_error *error);
    /* Holds back later work on `follower`'s stream until `leader`'s has passed its mark. */
    brim_status (*follow)(const brim_fence *follower, const brim_fence *leader, brim_error *error);
    /* As `wait`, for all the work that is queued in a context. It would ruin a capture. */
    brim_status (*drain)(void *context, uint32_t milliseconds, bool *drained, brim_error *error);
} brim_device_calls;

struct brim_device {
    const brim_device_calls *calls;
    int ordinal;             /* CUDA's, or BRIM_NO_ORDINAL */
    uint64_t page_size;      /* a power of two */
    bool paged[BRIM_PLACES]; /* a place that has no pages has regions */
    bool integrated;         /* its memory is the host's, so nothing can overflow */
    uint64_t headroom;       /* the most that its libraries need for the kernels that they load */
    uint64_t size;           /* of a device with no card behind it */
    uint64_t host_nodes;     /* a bit for each NUMA node that may hold host pages; 0 for any */
    int nearest_node;
    /* The pool sets these two. */
    void *_Atomic context; /* a live context on the device, or NULL */
    uint64_t peers;        /* a bit for each other device that may access its pages */
};

enum { BRIM_NO_ORDINAL = -1, BRIM_MAX_DEVICES = 64 };

/* Larger pages waste more than 2% of the card on real traces, and smaller ones cost more calls. */
#define BRIM_LEAST_PAGE_SIZE (2 * BRIM_MIB)

#endif
