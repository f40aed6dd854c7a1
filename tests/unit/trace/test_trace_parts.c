/* The parts of a report, each against a plain model. */
#include "random.h"
#include "testing.h"

#include "trace/report/summary.h"

static uint64_t any_width(uint64_t *seed) {
    uint64_t number = random_below(seed, UINT64_MAX) >> random_below(seed, 64);
    number <<= random_below(seed, 2) ? 8 : 0;
    return random_below(seed, 4) ? number : -number;
}

static void any_record_comes_back_as_it_was(void **state) {
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        uint8_t bytes[BRIM_TRACE_LONGEST_RECORD] = {0};
        brim_trace_entry in = {.tag = BRIM_EVENT_FREE, .delay = any_width(&seed)};
        in.step = any_width(&seed);
        in.size = any_width(&seed);
        brim_trace_entry out;
        const uint8_t *end = brim_trace_encode(bytes, in);
        assert_ptr_equal(brim_trace_decode(bytes, &out), end);
        assert_true(out.delay == in.delay && out.step == in.step && out.size == in.size);
    }
}

static void a_table_agrees_with_an_array(void **state) {
    enum { KEYS = 700 };
    uint64_t seed = 2;
    uint64_t model[KEYS] = {0};
    number_table table = {0};
    for (int i = 0; i < 200000; i++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_int_equal(table_get(&table, key << 21), model[key]);
        model[key] = random_below(&seed, 2) * random_below(&seed, 1000);
        assert_true(table_set(&table, key << 21, model[key]));
    }
    table_clear(&table);
}

static void a_timeline_keeps_every_extreme_in_its_place(void **state) {
    enum { COUNT = 4 * PAGE_MOST_POINTS };
    static page_point moments[COUNT];
    uint64_t seed = 3;
    uint64_t time = 0;
    timeline line = {0};
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t live = random_size(&seed, 30);
        page_level level = {live, live, live};
        moments[i] = (page_point){time += random_size(&seed, 20) - 1, level, level, live, 0};
        assert_true(timeline_add(&line, &moments[i]));
    }
    assert_in_range(line.points.count, PAGE_MOST_POINTS / 2, PAGE_MOST_POINTS);
    const page_point *next = moments;
    for (size_t i = 0; i < line.points.count; i++) {
        const page_point *point = &line.points.items[i];
        uint64_t end = i + 1 < line.points.count ? point[1].time : UINT64_MAX;
        uint64_t high = 0;
        uint64_t low = UINT64_MAX;
        for (; next < moments + COUNT && next->time < end; next++) {
            assert_in_range(next->time, point->time, point->time + line.width);
            high = next->last.live > high ? next->last.live : high;
            low = next->last.live < low ? next->last.live : low;
        }
        assert_true(point->high.live == high && point->low_on_card == low);
        assert_int_equal(point->last.live, next[-1].last.live);
    }
    free(line.points.items);
}

static brim_growth judge(const unsigned *mebibytes, size_t count) {
    brim_period periods[64];
    for (size_t i = 0; i < count; i++) {
        periods[i] = (brim_period){.live = mebibytes[i] * MIB};
    }
    return brim_growth_judge(periods, count);
}

#define JUDGE(...)                                                                                 \
    judge((unsigned[]){__VA_ARGS__}, sizeof(unsigned[]){__VA_ARGS__} / sizeof(unsigned))

static void growth_is_told_from_steps_and_noise(void **state) {
    assert_int_equal(JUDGE(100, 200).verdict, BRIM_GROWTH_UNDETERMINED);
    assert_int_equal(JUDGE(100, 100, 100).verdict, BRIM_GROWTH_STEADY);
    assert_int_equal(JUDGE(300, 200, 100).verdict, BRIM_GROWTH_STEADY);
    assert_int_equal(JUDGE(100, 120, 140, 100, 120, 140, 100, 120, 140).verdict,
                     BRIM_GROWTH_STEADY);
    assert_int_equal(JUDGE(100, 200, 200).verdict, BRIM_GROWTH_UNEVEN);
    assert_int_equal(JUDGE(100, 100, 100, 200, 200, 200).verdict, BRIM_GROWTH_UNEVEN);
    assert_int_equal(JUDGE(100, 108, 116).rate, 8 * MIB);
    assert_int_equal(JUDGE(100, 109, 104, 113, 108, 117, 112, 121, 116, 125, 120, 129).verdict,
                     BRIM_GROWTH_GROWS);
    assert_int_equal(JUDGE(100, 100, 110, 110, 120, 120, 130, 130).verdict, BRIM_GROWTH_GROWS);
}

static void a_leak_is_found_after_a_step_or_a_calm(void **state) {
    brim_growth found = JUDGE(100, 900, 904, 908, 912);
    assert_true(found.verdict == BRIM_GROWTH_GROWS && found.rate == 4 * MIB && found.first == 1);
    assert_int_equal(JUDGE(9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 10, 11, 12, 13, 14).verdict,
                     BRIM_GROWTH_GROWS);
}

/* Judges after every step, as a running job does. Batches add up to 64 MiB at random. */
static bool is_ever_said_to_grow(uint64_t seed, uint64_t leak) {
    brim_step_series steps = {0};
    for (uint64_t step = 0; step < 2000; step++) {
        uint64_t live = 1000 * MIB + step * leak + random_below(&seed, 64) * MIB;
        if (brim_steps_add(&steps, step + 1, live, 100 + step) &&
            brim_steps_judge(&steps).verdict == BRIM_GROWTH_GROWS) {
            return true;
        }
    }
    return false;
}

static void steps_that_vary_seldom_pass_for_a_leak_and_never_hide_one(void **state) {
    int false_alarms = 0;
    for (uint64_t seed = 1; seed <= 500; seed++) {
        false_alarms += is_ever_said_to_grow(seed, 512);
        assert_true(is_ever_said_to_grow(seed, MIB));
    }
    assert_in_range(false_alarms, 0, 5);
}

/* A byte is made at each event, and every hundredth is a claim. Those of odd events later prove to
 * be weights. */
static void a_role_holds_from_birth_however_the_points_are_merged(void **state) {
    enum { COUNT = 5 * ROLE_MOST_POINTS, LIFE = 300, CALL = 100 };
    role_timeline line = {0};
    role_claim claim = {BRIM_ROLE_ACTIVATIONS, true, {[BRIM_ROLE_GRADIENTS] = 7}};
    for (uint64_t event = 1; event <= COUNT + LIFE; event++) {
        if (event % CALL == 0) {
            roles_claim(&line, event, &claim);
        } else if (event <= COUNT) {
            roles_count_in(&line, (role_tensor){event, 1, LAYER_UNNAMED});
            assert_true(roles_add(&line, event, event));
        }
        if (event > LIFE && event % 2) {
            roles_change(&line, (role_tensor){event - LIFE, 1, LAYER_UNNAMED}, BRIM_ROLE_WEIGHTS);
        }
    }
    roles_settle(&line, 1000);
    for (size_t i = 0; i < line.points.count; i++) {
        uint64_t event = line.points.items[i].event;
        role_level level = roles_at(&line.points.items[i]);
        assert_int_equal(level.bytes[BRIM_ROLE_WEIGHTS], (event + 1) / 2);
        assert_int_equal(level.bytes[BRIM_ROLE_ACTIVATIONS], event % CALL / 2);
        assert_int_equal(level.bytes[BRIM_ROLE_NONE], event / CALL * (CALL / 2 - 1));
        assert_int_equal(level.bytes[BRIM_ROLE_GRADIENTS], 0);
    }
    free(line.points.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_record_comes_back_as_it_was),
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(a_timeline_keeps_every_extreme_in_its_place),
        cmocka_unit_test(growth_is_told_from_steps_and_noise),
        cmocka_unit_test(a_leak_is_found_after_a_step_or_a_calm),
        cmocka_unit_test(steps_that_vary_seldom_pass_for_a_leak_and_never_hide_one),
        cmocka_unit_test(a_role_holds_from_birth_however_the_points_are_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
