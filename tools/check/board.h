/* What `brim check` and its trial processes share: the list of rows, and a piece of memory in which
 * a trial writes its results, so that they outlive its crash. */
#ifndef BRIM_CHECK_BOARD_H
#define BRIM_CHECK_BOARD_H

#include "runtime/rung.h"

#include <stddef.h>

/* Rows of one group share a process, until one of them does not pass. */
typedef enum check_group {
    CHECK_HOST_PAGES,
    CHECK_MOVES,
    CHECK_UNCUT, /* asks what the driver does where brim does not help; no answer is a fault */
    CHECK_PINNED,
    CHECK_POOL, /* on the rung that the card has earned */
} check_group;

enum {
    CHECK_OPTIONAL = 1, /* counts only if it ran and failed */
    CHECK_FOR_XLA = 4,  /* a job that has XLA gets host pages only if it passed */
    CHECK_FRESH = 2,    /* needs a process that has not started CUDA */
};

/* X(group, flags, function, name), in the order in which they run. */
#define CHECK_ROWS(X)                                                                              \
    X(HOST_PAGES, 0, try_nodes, "host-pages/nodes")                                                \
    X(HOST_PAGES, 0, try_split, "host-pages/split")                                                \
    X(HOST_PAGES, 0, try_kernels, "host-pages/kernels")                                            \
    X(HOST_PAGES, 0, try_atomics, "host-pages/atomics")                                            \
    X(HOST_PAGES, 0, try_copies, "host-pages/copies")                                              \
    X(HOST_PAGES, 0, try_pitched_copies, "host-pages/pitched-copies")                              \
    X(HOST_PAGES, 0, try_memsets, "host-pages/memsets")                                            \
    X(HOST_PAGES, 0, try_pointers, "host-pages/pointers")                                          \
    X(HOST_PAGES, 0, try_graph, "host-pages/graph")                                                \
    X(HOST_PAGES, CHECK_OPTIONAL, try_cublas, "host-pages/cublas")                                 \
    X(HOST_PAGES, CHECK_OPTIONAL, try_cudnn, "host-pages/cudnn")                                   \
    X(MOVES, 0, try_moves, "moves/out-and-back")                                                   \
    X(MOVES, 0, try_moves_under_graph, "moves/graph")                                              \
    X(MOVES, 0, try_aliases, "moves/aliases")                                                      \
    X(UNCUT, 0, try_uncut_copy, "uncut/copy")                                                      \
    X(UNCUT, 0, try_uncut_memset, "uncut/memset")                                                  \
    X(UNCUT, CHECK_FOR_XLA, try_copy_node, "uncut/graph-node")                                     \
    X(PINNED, 0, try_kernels, "pinned/kernels")                                                    \
    X(PINNED, 0, try_atomics, "pinned/atomics")                                                    \
    X(PINNED, 0, try_copies, "pinned/copies")                                                      \
    X(PINNED, 0, try_pitched_copies, "pinned/pitched-copies")                                      \
    X(PINNED, 0, try_memsets, "pinned/memsets")                                                    \
    X(PINNED, 0, try_pointers, "pinned/pointers")                                                  \
    X(PINNED, 0, try_graph, "pinned/graph")                                                        \
    X(POOL, CHECK_FRESH, try_visible_devices, "shim/visible-devices")                              \
    X(POOL, CHECK_FRESH, try_late_start, "shim/late-start")                                        \
    X(POOL, 0, try_entry_points, "shim/entry-points")                                              \
    X(POOL, 0, try_reuse, "pool/reuse")                                                            \
    X(POOL, 0, try_remap, "pool/remap")                                                            \
    X(POOL, 0, try_streams, "pool/streams")                                                        \
    X(POOL, 0, try_capture_modes, "pool/capture-modes")                                            \
    X(POOL, 0, try_fork, "pool/fork")                                                              \
    X(POOL, 0, try_reset, "pool/reset")                                                            \
    X(POOL, 0, try_bad_frees, "overflow/bad-frees")                                                \
    X(POOL, 0, try_refusal, "overflow/refusal")                                                    \
    X(POOL, 0, try_capture, "overflow/capture")                                                    \
    X(POOL, 0, try_threads, "overflow/threads")                                                    \
    X(POOL, 0, try_mem_alloc, "overflow/mem-alloc")                                                \
    X(POOL, 0, try_mem_free, "overflow/mem-free")                                                  \
    X(POOL, CHECK_FRESH, try_shutdown, "pool/shutdown")

typedef struct check_row {
    check_group group;
    unsigned flags;
    const char *name;
} check_row;

#define CHECK_DESCRIBE(group, flags, function, name) {CHECK_##group, (flags), (name)},
static const check_row CHECK_ROW_LIST[] = {CHECK_ROWS(CHECK_DESCRIBE)};
#define CHECK_ROW_COUNT (sizeof CHECK_ROW_LIST / sizeof *CHECK_ROW_LIST)

/* A row that takes longer is taken to hang. */
enum { CHECK_ROW_SECONDS = 20 };

typedef enum check_verdict {
    CHECK_UNDECIDED,
    CHECK_PASSED,
    CHECK_FAILED,
    CHECK_SKIPPED, /* it does not apply here */
    CHECK_NOT_RUN, /* something was in the way, which may not be the next time */
} check_verdict;

typedef struct check_result {
    check_verdict verdict;
    char note[200];
} check_result;

typedef struct check_board {
    /* From `brim check`: run the rows from `row` up to `end`, on this card and rung. */
    int device;
    brim_rung rung;
    size_t end;
    /* From the trial. The first row finds the rung's nodes, and after a crash goes on with the
     * rest. */
    uint64_t nodes_tried;
    bool some_node_was_full;
    size_t row;
    bool is_testing; /* or else it is setting up, and a fault says nothing about the row */
    char last_call[48];
    check_result results[CHECK_ROW_COUNT];
} check_board;

#endif
