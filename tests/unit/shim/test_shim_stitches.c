/* Steps past the card whose large block finds only scattered gaps. */

/* This comes before cuda.h, whose macros rename the driver's calls. */
#include "pool/state.h"

#include "random.h"
#include "shimmed.h"

#include "runtime/janitor.h"

#include <pthread.h>
#include <unistd.h>

enum { STRIPES = 12, SETTLING_STEPS = 4 };
#define STRIPE (8 * MIB)
#define LARGE (STRIPES / 2 * STRIPE - 3 * MIB)
#define LIMIT "80M"

typedef struct step {
    CUstream stream;
    CUdeviceptr stripes[STRIPES];
    CUdeviceptr large;
} step;

/* Work is still queued on the gaps when the large block is made of them. */
static step begin_step(CUstream stream) {
    step self = {stream};
    for (int i = 0; i < STRIPES; i++) {
        self.stripes[i] = allocate_busy(STRIPE, stream);
        rig_mark(self.stripes[i], STRIPE, (uint8_t)i, stream);
    }
    for (int i = 0; i < STRIPES; i += 2) {
        assert_ok(cuMemFreeAsync(self.stripes[i], stream));
    }
    self.large = allocate_busy(LARGE, stream);
    return self;
}

static void end_step(step self, CUstream last_to_use) {
    assert_ok(launch_on(last_to_use, self.large, LARGE));
    assert_ok(cuMemFreeAsync(self.large, last_to_use));
    for (int i = 1; i < STRIPES; i += 2) {
        rig_assert_marked(self.stripes[i], STRIPE, (uint8_t)i, self.stream);
        assert_ok(cuMemFreeAsync(self.stripes[i], self.stream));
    }
}

static void settle(card_settings card) {
    start(card, LIMIT, NULL);
    for (int count = 0; count < SETTLING_STEPS; count++) {
        end_step(begin_step(A), A);
    }
    assert_int_not_equal(rig.pool->stitches.bytes, 0);
}

static uint64_t mapping_calls(void) {
    return card_calls("cuMemMap") + card_calls("cuMemUnmap") + card_calls("cuMemSetAccess");
}

static void a_warm_step_maps_nothing_and_holds_only_its_excess(void **state) {
    settle((card_settings){0});
    uint64_t before = mapping_calls();
    for (int count = 0; count < 3; count++) {
        step self = begin_step(A);
        fill(self.large, LARGE, count);
        assert_ok(brim_pool_check(rig.pool, NULL));
        assert_filled(self.large, LARGE, count);
        end_step(self, A);
    }
    assert_int_equal(mapping_calls(), before);
    assert_in_range(card_measure(0).host_pages, 16 * MIB, 20 * MIB);
}

static void a_stitch_passes_between_streams_in_order(void **state) {
    for (uint64_t seed = 1; seed <= 8; seed++) {
        settle((card_settings){.seed = seed});
        for (int count = 0; count < 6; count++) {
            step self = begin_step(rig.streams[count % 2]);
            assert_ok(cuStreamSynchronize(self.stream));
            end_step(self, rig.streams[count % 3]);
        }
        rig_stop(NULL);
    }
}

static void a_stitched_block_moves_like_any_other(void **state) {
    settle((card_settings){0});
    step self = begin_step(A);
    fill(self.large, LARGE, 7);
    brim_pool_set_limit(rig.pool, 10 * MIB);
    assert_in_range(card_measure(0).used, 0, 10 * MIB);
    assert_int_equal(rig.pool->stitches.bytes, 0);
    assert_filled(self.large, LARGE, 7);
    end_step(self, A);
}

static void idle_stitches_keep_no_memory_from_the_driver(void **state) {
    settle((card_settings){0});
    brim_pools_release();
    assert_int_equal(card_measure(0).used + card_measure(0).host_pages, 0);
}

static void a_peer_reaches_both_addresses_of_a_page(void **state) {
    for (int is_in_use = 0; is_in_use < 2; is_in_use++) {
        settle((card_settings){.devices = 2});
        step self = is_in_use ? begin_step(A) : (step){0};
        assert_ok(brim_pool_share(rig.pool, 1, NULL));
        if (is_in_use) {
            end_step(self, A);
        }
        self = begin_step(A);
        assert_ok(cuCtxSynchronize());
        use_device(1);
        for (int i = 0; i < STRIPES; i += 2) {
            assert_ok(launch_on(NULL, self.stripes[i], STRIPE));
        }
        assert_ok(launch_on(NULL, self.large, LARGE));
        assert_ok(cuCtxSynchronize());
        use_device(0);
        end_step(self, A);
        rig_stop(NULL);
    }
}

static void none_is_made_where_pages_may_not_move(void **state) {
    start((card_settings){.devices = 2}, LIMIT, NULL);
    use_device(1);
    use_device(0);
    for (int count = 0; count < 2 * SETTLING_STEPS; count++) {
        end_step(begin_step(A), A);
    }
    assert_int_equal(rig.pool->stitches.bytes, 0);
}

static atomic_bool is_done;

/* Small blocks on the steps' own stream, among give-backs and moves. */
static void *disturb(void *unused) {
    use_device(0);
    for (uint64_t seed = 1; !is_done;) {
        uint64_t chore = random_below(&seed, 400);
        assert_ok(cuMemFreeAsync(allocate_busy(KIB + chore * KIB, A), A));
        if (chore == 0) {
            brim_pools_release();
        } else if (chore < 3) {
            brim_pool_set_limit(rig.pool, chore == 1 ? 70 * MIB : GIB);
        } else if (chore < 9) {
            brim_pool_tick(rig.pool);
            assert_ok(brim_pool_check(rig.pool, NULL));
        }
        usleep(100);
    }
    return NULL;
}

static void another_thread_changes_no_byte(void **state) {
    settle((card_settings){0});
    pthread_t other;
    assert_ok(pthread_create(&other, NULL, disturb, NULL));
    for (int count = 0; count < 300; count++) {
        step self = begin_step(A);
        rig_mark(self.large, LARGE, (uint8_t)count, A);
        rig_assert_marked(self.large, LARGE, (uint8_t)count, A);
        end_step(self, A);
    }
    is_done = true;
    pthread_join(other, NULL);
}

int main(void) {
    brim_janitor_suspend(true);
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_warm_step_maps_nothing_and_holds_only_its_excess),
        cmocka_unit_test(a_stitch_passes_between_streams_in_order),
        RIG_TEST(a_stitched_block_moves_like_any_other),
        RIG_TEST(idle_stitches_keep_no_memory_from_the_driver),
        cmocka_unit_test(a_peer_reaches_both_addresses_of_a_page),
        RIG_TEST(none_is_made_where_pages_may_not_move),
        RIG_TEST(another_thread_changes_no_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
