/* Fails each driver call and each host allocation of two busy programs in turn. */

/* This comes before cuda.h, whose macros rename the driver's calls. */
#include "pool/state.h"

#include "shimmed.h"

#include "runtime/janitor.h"

#include <errno.h>
#include <stdio.h>

static struct {
    uint64_t countdown; /* 0 if nothing is to fail */
    bool from_then_on;
    uint64_t failures;
} host;

static bool host_fails(void) {
    if (host.countdown == 0 || --host.countdown > 0) {
        return false;
    }
    host.countdown = host.from_then_on;
    host.failures++;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    __attribute__((visibility("default"))) void *__wrap_##name parameters {                        \
        return host_fails() ? NULL : __real_##name arguments;                                      \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(tsearch, (void *key, void *root, void *compare), (key, root, compare))
WRAP(fopen, (const char *path, const char *mode), (path, mode))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

enum { CRUMBS = 600, MOST_BLOCKS = CRUMBS + 20 };

typedef enum block_kind { STREAM_ORDERED, DIRECT, MAPPED } block_kind;

typedef struct block {
    CUdeviceptr address;
    uint64_t size;
    block_kind kind;
    CUstream stream;
    CUcontext context;
    bool is_written;
} block;

static struct {
    block blocks[MOST_BLOCKS];
    int count;
    CUresult injected;
    CUcontext second_card;
    bool stitched;
} job;

static bool succeeded(CUresult result) {
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) {
        assert_int_equal(result, job.injected);
    }
    return result == CUDA_SUCCESS;
}

/* A block's data is a word at each stride, which keeps the thousands of runs quick. */
enum { STRIDE = 256 * KIB, MOST_WORDS = 512 };

static CUresult write_data(const block *held) {
    CUresult granted =
        held->kind == MAPPED ? grant_access(0, held->address, held->size) : CUDA_SUCCESS;
    return granted ? granted
                   : cuMemsetD2D32Async(held->address, STRIDE, (unsigned)(held - job.blocks) + 1, 1,
                                        (held->size + STRIDE - 1) / STRIDE, held->stream);
}

static void assert_data_is_intact(const block *held) {
    uint32_t words[MOST_WORDS];
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = held->address,
                          .srcPitch = STRIDE,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = words,
                          .dstPitch = sizeof *words,
                          .WidthInBytes = sizeof *words,
                          .Height = (held->size + STRIDE - 1) / STRIDE};
    assert_ok(cuMemcpy2D(&copy));
    for (size_t i = 0; i < copy.Height; i++) {
        assert_int_equal(words[i], held - job.blocks + 1);
    }
}

static block *take(block_kind kind, uint64_t size, CUstream stream) {
    block *taken = &job.blocks[job.count++];
    CUdeviceptr address = 0;
    bool got = succeeded(kind == MAPPED   ? create_and_map(0, size, &address)
                         : kind == DIRECT ? cuMemAlloc(&address, size)
                                          : cuMemAllocAsync(&address, size, stream));
    *taken = (block){got ? address : 0, size, kind, stream, stream ? rig.context : job.second_card};
    taken->is_written = got && size >= MIB && succeeded(write_data(taken));
    return taken;
}

static void give(block *held) {
    if (held->address &&
        succeeded(held->kind == MAPPED   ? cuMemUnmap(held->address, held->size)
                  : held->kind == DIRECT ? cuMemFree(held->address)
                                         : cuMemFreeAsync(held->address, held->stream))) {
        assert_ok(held->kind == MAPPED ? cuMemAddressFree(held->address, held->size) : 0);
        held->address = 0;
    }
}

static void take_during_a_capture(void) {
    CUstream captured = rig.streams[3];
    CUgraph graph = NULL;
    if (!succeeded(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED))) {
        return;
    }
    take(STREAM_ORDERED, 3 * MIB, B);
    if (succeeded(cuStreamEndCapture(captured, &graph))) {
        succeeded(cuGraphDestroy(graph));
    }
}

/* Growth, a cross-stream wait, a remap, split blocks of each kind, moves both ways, a capture, a
 * refusal, a second card and give-back. The crumbs outgrow the heap's first records. */
static void run_job(void) {
    block *first = take(STREAM_ORDERED, 4 * MIB, A);
    take(STREAM_ORDERED, MIB, A);
    block *third = take(STREAM_ORDERED, 4 * MIB, A);
    give(first);
    give(third);
    give(take(STREAM_ORDERED, 4 * MIB, B));
    give(take(STREAM_ORDERED, 4 * MIB, A));
    give(take(STREAM_ORDERED, 8 * MIB, B));
    for (int i = 0; i < CRUMBS; i++) {
        take(STREAM_ORDERED, 256, B);
    }
    block *direct = take(DIRECT, 2 * MIB, A);
    block *split = take(STREAM_ORDERED, 9 * MIB, A);
    take(MAPPED, 4 * MIB, A);
    give(take(DIRECT, 4 * MIB, A));
    give(direct);
    brim_pool_set_limit(rig.pool, 4 * MIB);
    take_during_a_capture();
    give(split);
    brim_pool_set_limit(rig.pool, GIB);
    take(STREAM_ORDERED, 100 * MIB, A);
    if (succeeded(cuDevicePrimaryCtxRetain(&job.second_card, 1)) &&
        succeeded(cuCtxSetCurrent(job.second_card))) {
        take(STREAM_ORDERED, 14 * MIB, NULL);
    }
    succeeded(cuMemPoolTrimTo(default_pool, 0));
}

/* Weights and an optimizer's state, and then steps until the pool has rearranged them. */
static void run_steps(void) {
    take(STREAM_ORDERED, 4 * MIB, A);
    take(STREAM_ORDERED, 4 * MIB, A);
    for (int step = 0; step < 6; step++) {
        block *kept = take(STREAM_ORDERED, 3 * MIB, A);
        give(take(STREAM_ORDERED, 2 * MIB, B));
        give(take(STREAM_ORDERED, 3 * MIB, A));
        give(kept);
    }
}

/* Steps whose largest block is made of gaps, and then a move among the stitches. */
static void run_striped_steps(void) {
    for (int step = 0; step < 5; step++) {
        block *stripes = &job.blocks[job.count];
        for (int i = 0; i < 4; i++) {
            take(STREAM_ORDERED, 4 * MIB, A);
        }
        give(&stripes[0]);
        give(&stripes[2]);
        block *large = take(STREAM_ORDERED, 7 * MIB, A);
        job.stitched |= rig.pool->stitches.bytes > 0;
        if (step == 4) {
            brim_pool_set_limit(rig.pool, 8 * MIB);
        }
        give(large);
        give(&stripes[1]);
        give(&stripes[3]);
    }
}

static void (*const PROGRAMS[])(void) = {run_job, run_steps, run_striped_steps};
#define PROGRAM_COUNT (sizeof PROGRAMS / sizeof *PROGRAMS)

static void begin(CUresult injected) {
    start((card_settings){.devices = 2}, "12M", "30M");
    job.count = 0;
    job.injected = injected;
    job.second_card = NULL;
    take(STREAM_ORDERED, MIB, rig.streams[2]);
}

/* Each live block is visited in its own context, when all work has ended. */
static void for_each_live(void (*visit)(block *)) {
    for (CUcontext context = job.second_card;; context = rig.context) {
        assert_ok(cuCtxSetCurrent(context));
        assert_true(!context || cuCtxSynchronize() == CUDA_SUCCESS);
        for (block *held = job.blocks; held < job.blocks + job.count; held++) {
            if (held->address && held->context == context) {
                visit(held);
            }
        }
        if (context == rig.context) {
            return;
        }
    }
}

static void check_data(block *held) {
    if (held->is_written) {
        assert_data_is_intact(held);
    }
}

static void write_anew(block *held) {
    assert_ok(write_data(held));
    held->is_written = true;
}

/* What the job wrote is there, its blocks are apart, and once it has freed them the pools hold
 * nothing. */
static void inspect(void) {
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    assert_ok(cuCtxSetCurrent(rig.context));
    assert_ok(cuStreamIsCapturing(rig.streams[3], &capturing));
    if (capturing) {
        end_capture(rig.streams[3]);
    }
    for_each_live(check_data);
    for_each_live(write_anew);
    for_each_live(check_data);
    for_each_live(give);
    brim_pools_release();
    BRIM_FOR_EACH_POOL(pool, brim_pools_devices()) {
        brim_usage usage = brim_pool_read_usage(pool);
        assert_ok(brim_pool_check(pool, NULL));
        assert_int_equal(usage.reserved[BRIM_CARD] + usage.reserved[BRIM_HOST], 0);
    }
}

static void the_job_takes_every_path(void **state) {
    begin(CUDA_SUCCESS);
    run_job();
    brim_usage usage = brim_pool_read_usage(rig.pool);
    assert_true(usage.remaps > 0 && usage.moved[BRIM_CARD] > 0 && usage.moved[BRIM_HOST] > 0);
    assert_true(card_calls("cuStreamWaitEvent") > 0);
    assert_true(card_calls("cuMemAlloc") > 0);
    assert_true(brim_pool_read_usage(brim_pools_existing(1)).peak_on_host > 0);
    assert_contains(rig.log, "refused");
    inspect();
}

static void the_steps_lead_to_a_move_and_a_compaction(void **state) {
    begin(CUDA_SUCCESS);
    run_steps();
    assert_true(rig.pool->usage.moved[BRIM_HOST] > 0 && rig.pool->compaction.count > 0);
    inspect();
}

static void the_striped_steps_lead_to_a_stitch(void **state) {
    begin(CUDA_SUCCESS);
    run_striped_steps();
    assert_true(job.stitched);
    inspect();
}

static void any_host_allocation_may_fail(void **state) {
    for (size_t trial = 0; trial < 2 * PROGRAM_COUNT; trial++) {
        bool from_then_on = trial % 2;
        uint64_t nth = 0;
        do {
            begin(CUDA_SUCCESS);
            host.countdown = ++nth, host.from_then_on = from_then_on, host.failures = 0;
            PROGRAMS[trial / 2]();
            host.countdown = 0;
            inspect();
            rig_stop(NULL);
        } while (host.failures > 0);
        assert_true(nth > 10);
    }
}

/* These calls undo others, and fail only with an error that ends CUDA for the process. */
static bool an_undoing_call_failed(void) {
    static const char *const UNDOING[] = {"cuCtxPopCurrent", "cuEventDestroy", "cuMemRelease",
                                          "cuStreamDestroy", "cuThreadExchangeStreamCaptureMode"};
    for (size_t i = 0; i < sizeof UNDOING / sizeof *UNDOING; i++) {
        if (card_failed_first(UNDOING[i])) {
            return true;
        }
    }
    return false;
}

static void fail_each_call_of(void (*program)(void), CUresult result, bool from_then_on) {
    uint64_t nth = 0;
    for (bool reached = true; reached;) {
        begin(result);
        card_fail(NULL, ++nth, result, from_then_on);
        program();
        reached = card_failures() > 0;
        bool could_clean_up = !from_then_on && !an_undoing_call_failed();
        card_fail(NULL, 0, 0, false);
        inspect();
        if (could_clean_up || !reached) {
            rig_stop(NULL);
        } else {
            card_collect_violations(true);
            brim_pools_dismantle();
        }
    }
    assert_true(nth > 100);
}

static void fail_each_driver_call(CUresult result, bool from_then_on) {
    for (size_t i = 0; i < PROGRAM_COUNT; i++) {
        fail_each_call_of(PROGRAMS[i], result, from_then_on);
    }
}

static void any_driver_call_may_run_short_once(void **state) {
    fail_each_driver_call(CUDA_ERROR_OUT_OF_MEMORY, false);
}

static void any_driver_call_may_fail_once(void **state) {
    fail_each_driver_call(CUDA_ERROR_UNKNOWN, false);
}

static void a_sticky_error_reaches_the_program_unchanged(void **state) {
    fail_each_driver_call(CUDA_ERROR_LAUNCH_FAILED, true);
}

int main(void) {
    brim_janitor_suspend(true);
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_job_takes_every_path),
        RIG_TEST(the_steps_lead_to_a_move_and_a_compaction),
        RIG_TEST(the_striped_steps_lead_to_a_stitch),
        cmocka_unit_test(any_host_allocation_may_fail),
        cmocka_unit_test(any_driver_call_may_run_short_once),
        cmocka_unit_test(any_driver_call_may_fail_once),
        cmocka_unit_test(a_sticky_error_reaches_the_program_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
