/* Recorded allocation traces, and made-up training steps, on a card that does nothing. */
#include "always_quiet.h"
#include "random.h"
#include "recorded.h"
#include "testing.h"

#include "device/null.h"
#include "pool/pool.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t card_calls;
static brim_null_device null;
static brim_device_calls null_calls;

static brim_status map(brim_device *device, uint64_t start, const brim_frame *frames, size_t count,
                       size_t *done, brim_error *error) {
    card_calls++;
    return null_calls.map(device, start, frames, count, done, error);
}

static brim_status measure(brim_device *device, uint64_t *free, uint64_t *total,
                           brim_error *error) {
    card_calls++;
    return null_calls.measure(device, free, total, error);
}

/* On a null device that counts the calls with which any work on its pages begins. */
static brim_pool *make_pool(uint64_t limit, uint64_t overflow) {
    static brim_device_calls counted;
    static brim_ledger ledger;
    null = brim_null_device_of(limit);
    ledger = (brim_ledger){.cap = overflow, .ignores_ram = true};
    counted = null_calls = *null.device.calls;
    counted.measure = measure;
    counted.map = map;
    null.device.calls = &counted;
    brim_pool *pool = NULL;
    assert_ok(brim_pool_create(
        &(brim_pool_options){&null.device, &ledger, {limit}, .quiet_point = &ALWAYS_QUIET}, &pool,
        NULL));
    return pool;
}

/* Returns the driver calls that it took. */
static uint64_t replay(brim_pool *pool, const trace_steps *step, const char *name) {
    uint64_t *blocks = calloc(step->slots, sizeof *blocks);
    uint64_t before = card_calls;
    brim_error error;
    for (size_t i = 0; i < step->list.count; i++) {
        trace_step event = step->list.items[i];
        if ((event.size ? brim_pool_allocate(pool, event.size, NULL, &blocks[event.slot], &error)
                        : brim_pool_free(pool, blocks[event.slot], NULL, &error)) != BRIM_OK) {
            fail_msg("%s: %s", name, error.message);
        }
    }
    free(blocks);
    assert_ok(brim_pool_check(pool, NULL));
    return card_calls - before;
}

static void assert_fits_tightly(const trace_steps *step, const char *name) {
    brim_pool *pool = make_pool(trace_tight_limit(step), 0);
    replay(pool, step, name);
    replay(pool, step, name);
    brim_pool_dismantle(pool);
}

static void assert_settles(const trace_steps *step, const char *name, uint64_t limit, int steps) {
    enum { SETTLED_STEPS = 4 };
    brim_pool *pool = make_pool(limit, BRIM_SIZE_MAX);
    for (int i = 0; i < steps + SETTLED_STEPS; i++) {
        uint64_t calls = replay(pool, step, name);
        if (i >= steps && calls > 0) {
            fail_msg("%s at a limit of %s: %d driver calls in step %d", name, BRIM_SIZE_TEXT(limit),
                     (int)calls, i);
        }
    }
    brim_pool_dismantle(pool);
}

static void assert_settles_with_room(const trace_steps *step, const char *name) {
    assert_settles(step, name, 2 * trace_tight_limit(step), 12);
}

static void assert_overflows_only_its_excess(const trace_steps *step, const char *name) {
    const double peak_over_limit[] = {1.02, 1.25, 2};
    for (int i = 0; i < 3 && step->peak > 256 * MIB; i++) {
        uint64_t limit =
            brim_round_down((uint64_t)((double)step->peak / peak_over_limit[i]), 2 * MIB);
        brim_pool *pool = make_pool(limit, BRIM_SIZE_MAX);
        brim_pool_stats stats;
        replay(pool, step, name);
        replay(pool, step, name);
        brim_pool_read_stats(pool, &stats);
        if (stats.peak_overflowed > step->peak - limit + limit * 3 / 100 ||
            stats.peak_reserved > limit) {
            fail_msg("%s at %g times its limit overflows by %s", name, peak_over_limit[i],
                     BRIM_SIZE_TEXT(stats.peak_overflowed));
        }
        brim_pool_dismantle(pool);
    }
}

/* PyTorch's traces are of whole jobs, from the loading of the weights, and so are no steps. */
static void assert_settles_past_the_card(const trace_steps *step, const char *name) {
    if (step->peak > 256 * MIB && !strstr(name, "/torch_lm_")) {
        assert_settles(step, name, brim_round_down(step->peak * 10 / 11, 2 * MIB), 5);
        assert_settles(step, name, brim_round_down(step->peak * 4 / 5, 2 * MIB), 4);
    }
}

static void for_each_recorded(void (*check)(const trace_steps *, const char *)) {
    glob_t found;
    if (glob(BRIM_SHARED_DATA "/traces/*.txt", 0, NULL, &found) != 0) {
        skip();
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        trace_steps recorded = {0};
        assert_true(recorded_load(found.gl_pathv[i], &recorded));
        check(&recorded, found.gl_pathv[i]);
        free(recorded.list.items);
    }
    globfree(&found);
}

/* A forward pass that keeps some of its blocks, and a backward pass that frees them in reverse. */
static trace_steps make_up_step(uint64_t seed) {
    enum { LAYERS = 300, SIZES = 12 };
    trace_steps step = {.list.items = calloc(6 * LAYERS, sizeof(trace_step)), .slots = LAYERS + 1};
    uint64_t sizes[SIZES];
    for (int i = 0; i < SIZES; i++) {
        sizes[i] = i % 2 ? random_size(&seed, 20) : MIB + random_below(&seed, 60 * MIB);
    }
    uint64_t kept[LAYERS];
    uint64_t live = 0;
    for (uint32_t i = 0; i < 2 * LAYERS; i++) {
        uint32_t layer = i < LAYERS ? i : 2 * LAYERS - 1 - i;
        uint64_t scratch = sizes[random_below(&seed, SIZES)];
        kept[layer] = i < LAYERS ? sizes[random_below(&seed, SIZES)] : kept[layer];
        step.list.items[step.list.count++] = (trace_step){.size = scratch, .slot = LAYERS};
        step.list.items[step.list.count++] =
            (trace_step){.size = i < LAYERS ? kept[layer] : 0, .slot = layer};
        step.list.items[step.list.count++] = (trace_step){.size = 0, .slot = LAYERS};
        live += i < LAYERS ? kept[layer] : 0;
        step.peak = brim_max(step.peak, live + scratch);
        live -= i < LAYERS ? 0 : kept[layer];
    }
    return step;
}

static void for_each_made_up(void (*check)(const trace_steps *, const char *)) {
    for (uint64_t seed = 0; seed < 30; seed++) {
        trace_steps step = make_up_step(seed);
        check(&step, "a made-up step");
        free(step.list.items);
    }
}

static void recorded_traces_fit_in_2_percent_over_their_peak(void **state) {
    for_each_recorded(assert_fits_tightly);
}

static void made_up_steps_fit_in_2_percent_over_their_peak(void **state) {
    for_each_made_up(assert_fits_tightly);
}

static void repeated_recorded_traces_stop_calling_the_driver(void **state) {
    for_each_recorded(assert_settles_with_room);
}

static void repeated_made_up_steps_stop_calling_the_driver(void **state) {
    for_each_made_up(assert_settles_with_room);
}

static void warm_steps_past_the_card_map_nothing(void **state) {
    for_each_made_up(assert_settles_past_the_card);
    for_each_recorded(assert_settles_past_the_card);
}

static void recorded_traces_overflow_only_their_excess(void **state) {
    for_each_recorded(assert_overflows_only_its_excess);
}

static void made_up_steps_overflow_only_their_excess(void **state) {
    for_each_made_up(assert_overflows_only_its_excess);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recorded_traces_fit_in_2_percent_over_their_peak),
        cmocka_unit_test(made_up_steps_fit_in_2_percent_over_their_peak),
        cmocka_unit_test(repeated_recorded_traces_stop_calling_the_driver),
        cmocka_unit_test(repeated_made_up_steps_stop_calling_the_driver),
        cmocka_unit_test(recorded_traces_overflow_only_their_excess),
        cmocka_unit_test(warm_steps_past_the_card_map_nothing),
        cmocka_unit_test(made_up_steps_overflow_only_their_excess),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
