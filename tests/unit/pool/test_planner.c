/* Placement by lifetime, on made-up training steps and a card that is only addresses. */
#include "always_quiet.h"
#include "random.h"
#include "testing.h"

#include "device/null.h"
#include "pool/pool.h"

enum { LAYERS = 120, SIZES = 5, SETTLING_STEPS = 4 };

static brim_null_device null;
static brim_ledger ledger;
static brim_pool *pool;
static uint64_t placed; /* in host memory, over all blocks */
static uint64_t most_host_pages;
static brim_device_calls null_calls;

static brim_status map(brim_device *device, uint64_t address, const brim_frame *frames,
                       size_t count, size_t *done, brim_error *error) {
    most_host_pages = brim_max(most_host_pages, ledger.charged);
    return null_calls.map(device, address, frames, count, done, error);
}

static void start(uint64_t limit) {
    static brim_device_calls counted;
    null = brim_null_device_of(limit);
    counted = null_calls = *null.device.calls;
    counted.map = map;
    null.device.calls = &counted;
    most_host_pages = 0;
    ledger = (brim_ledger){.cap = BRIM_SIZE_MAX, .ignores_ram = true};
    brim_pool_options options = {&null.device, &ledger, {limit}, .quiet_point = &ALWAYS_QUIET};
    assert_ok(brim_pool_create(&options, &pool, NULL));
}

static int stop(void **state) {
    assert_ok(brim_pool_check(pool, NULL));
    brim_pool_dismantle(pool);
    return 0;
}

static uint64_t on_host(uint64_t address, uint64_t size) {
    return brim_pool_bytes_on_host(pool, (brim_range){address, size});
}

static uint64_t take(uint64_t size) {
    uint64_t address = 0;
    assert_ok(brim_pool_allocate(pool, size, NULL, &address, NULL));
    placed += on_host(address, size);
    return address;
}

static void give(uint64_t address) {
    assert_ok(brim_pool_free(pool, address, NULL, NULL));
}

typedef struct step_shape {
    uint64_t scale;     /* bytes for a unit of size */
    bool is_validation; /* keeps nothing */
    uint64_t *disorder; /* a seed, for a graph whose independent operators run in any order */
} step_shape;

static uint64_t size_in(int layer, step_shape shape) {
    static const uint64_t UNITS[SIZES] = {8, 3, 8, 20, 5};
    return UNITS[layer % SIZES] * shape.scale;
}

/* Working tensors have the sizes of kept ones, and outnumber them. Returns the bytes placed. */
static uint64_t run_step(step_shape shape) {
    uint64_t kept[LAYERS];
    placed = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        bool swaps = shape.disorder && random_below(shape.disorder, 4) == 0;
        uint64_t early = swaps ? take(size_in(layer + 1, shape)) : 0;
        uint64_t input = take(size_in(layer, shape));
        uint64_t other = swaps ? early : take(size_in(layer + 1, shape));
        kept[layer] = take(size_in(layer, shape));
        give(input);
        give(other);
        if (shape.is_validation) {
            give(kept[layer]);
        }
    }
    for (int layer = LAYERS; layer-- > 0 && !shape.is_validation;) {
        give(take(size_in(layer, shape)));
        give(take(size_in(layer + 2, shape)));
        give(kept[layer]);
    }
    return placed;
}

/* With a scale of 4 MiB, which makes a step 1.25 times the limit. */
#define LIMIT (3460 * MIB)

static uint64_t excess(void) {
    brim_usage usage = brim_pool_read_usage(pool);
    return brim_usage_peak(&usage) - LIMIT;
}

static void the_plan_settles_within_four_steps(void **state) {
    start(LIMIT);
    step_shape shape = {4 * MIB};
    uint64_t unplanned = run_step(shape);
    assert_true(unplanned > 2 * excess());
    for (int step = 1; step < 40; step++) {
        assert_in_range(run_step(shape), excess(),
                        step < SETTLING_STEPS - 1 ? UINT64_MAX : excess() * 11 / 10);
    }
}

static void a_change_of_order_costs_little(void **state) {
    start(LIMIT);
    uint64_t seed = 1;
    uint64_t total = 0;
    for (int step = 0; step < SETTLING_STEPS + 30; step++) {
        uint64_t bytes = run_step((step_shape){4 * MIB, .disorder = &seed});
        total += step < SETTLING_STEPS ? 0 : bytes;
    }
    assert_in_range(total / 30, excess(), excess() * 3 / 2);
}

static void shapes_that_vary_cost_no_more_than_the_largest(void **state) {
    start(LIMIT);
    uint64_t seed = 2;
    uint64_t total = 0;
    for (int step = 0; step < SETTLING_STEPS + 40; step++) {
        uint64_t bytes = run_step((step_shape){4 * MIB - 256 * random_below(&seed, 4096)});
        total += step < SETTLING_STEPS ? 0 : bytes;
    }
    assert_in_range(total / 40, 1, excess() * 5 / 4);
}

static void validation_stays_on_the_card_and_the_plan_outlasts_it(void **state) {
    start(LIMIT);
    for (int epoch = 0; epoch < 4; epoch++) {
        for (int step = 0; step < 6; step++) {
            uint64_t bytes = run_step((step_shape){4 * MIB});
            assert_true(epoch == 0 || bytes <= excess() * 13 / 10);
        }
        for (int step = 0; step < 5; step++) {
            assert_in_range(run_step((step_shape){4 * MIB, .is_validation = true}), 0,
                            epoch ? excess() / 8 : UINT64_MAX);
        }
    }
}

/* The weights are made from a temporary, so a slot has a lower address than they do. */
static void an_optimizers_state_leaves_and_the_weights_stay(void **state) {
    const uint64_t size = 2 * GIB;
    start(4 * GIB + 64 * MIB);
    uint64_t temporary = take(size);
    uint64_t weights = take(size);
    give(temporary);
    uint64_t slots[] = {take(size), take(size)};
    for (int step = 0; step < 12; step++) {
        placed = 0;
        uint64_t activation = take(4 * MIB);
        give(take(size));
        give(activation);
    }
    assert_int_equal(placed + on_host(weights, size), 0);
    assert_true(on_host(slots[0], size) + on_host(slots[1], size) > 2 * size - 64 * MIB);
}

static void weights_that_began_on_the_host_trade_places_with_state(void **state) {
    const uint64_t size = GIB;
    start(2 * GIB + 400 * MIB);
    uint64_t temporaries[] = {take(size), take(size)};
    uint64_t weights = take(size);
    give(temporaries[0]);
    give(temporaries[1]);
    take(size);
    take(size);
    assert_true(on_host(weights, size) > size / 2);
    for (int step = 0; step < 16; step++) {
        placed = 0;
        give(take(size));
    }
    assert_int_equal(placed + on_host(weights, size), 0);
}

static void state_takes_the_place_of_other_host_pages(void **state) {
    start(LIMIT);
    for (int i = 0; i < 3 * 10; i++) {
        take((20 + i % 10) * MIB);
    }
    for (int step = 0; step < 8; step++) {
        run_step((step_shape){3 * MIB});
    }
    assert_true(brim_pool_read_usage(pool).moved[BRIM_HOST] > excess() / 2);
    assert_in_range(most_host_pages, excess(), excess() + LIMIT * 3 / 100);
}

static void weights_with_no_state_stay(void **state) {
    start(LIMIT);
    uint64_t weights[] = {take(100 * MIB), take(200 * MIB), take(300 * MIB)};
    for (int step = 0; step < 10; step++) {
        run_step((step_shape){4 * MIB});
    }
    assert_int_equal(on_host(weights[0], 600 * MIB) + brim_pool_read_usage(pool).moved[BRIM_HOST],
                     0);
}

static void weights_make_way_for_the_working_tensors_of_inference(void **state) {
    start(LIMIT);
    for (uint64_t size = 300 * MIB; size < 1000 * MIB; size += 150 * MIB) {
        take(size);
    }
    step_shape shape = {24 * MIB, .is_validation = true};
    assert_true(run_step(shape) > 0);
    assert_int_equal(run_step(shape), 0);
    assert_in_range(brim_pool_read_usage(pool).live[BRIM_HOST], excess(),
                    excess() + LIMIT * 3 / 100);
}

static void a_job_that_fits_again_is_planned_no_more(void **state) {
    start(LIMIT);
    for (int step = 0; step < SETTLING_STEPS; step++) {
        run_step((step_shape){4 * MIB});
    }
    for (int tick = 0; tick < 40; tick++) {
        brim_pool_tick(pool);
    }
    assert_int_equal(run_step((step_shape){3 * MIB}), 0);
}

#define PLANNER_TEST(test) cmocka_unit_test_teardown(test, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        PLANNER_TEST(the_plan_settles_within_four_steps),
        PLANNER_TEST(a_change_of_order_costs_little),
        PLANNER_TEST(shapes_that_vary_cost_no_more_than_the_largest),
        PLANNER_TEST(validation_stays_on_the_card_and_the_plan_outlasts_it),
        PLANNER_TEST(an_optimizers_state_leaves_and_the_weights_stay),
        PLANNER_TEST(weights_that_began_on_the_host_trade_places_with_state),
        PLANNER_TEST(state_takes_the_place_of_other_host_pages),
        PLANNER_TEST(weights_with_no_state_stay),
        PLANNER_TEST(weights_make_way_for_the_working_tensors_of_inference),
        PLANNER_TEST(a_job_that_fits_again_is_planned_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
