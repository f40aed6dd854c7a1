/* Record files through the feed. Every row that is delivered is checked against its id. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "brim/feed.h"
#include "shards.h"
#include "tfrecord/records.h"

enum { FILES = 21, ROWS = 2100, BATCH = 16, TEXT = 40, WINDOW = 16 * 1024 };

/* Each way of reading: in place, in windows, and from spools. */
typedef enum way { PLAIN, WINDOWED, SPOOLED, WAYS } way;
static way current;
static char names[FILES][8];
static const char *paths[FILES];

/* File i has 10 * i rows, so the first is empty. Under compression, some stay plain. */
static void write_files(way kind) {
    current = kind;
    for (int i = 0; i < FILES; i++) {
        snprintf(names[i], sizeof names[i], "f%d", i);
        paths[i] = names[i];
        write_shard(paths[i], kind == PLAIN ? BRIM_PLAIN : (brim_compression)(i % 3),
                    5 * i * (i - 1), 10 * i, TEXT);
    }
}

static brim_source *open_files(bool skip_damaged) {
    const brim_feature features[] = {
        {.name = "id", .type = BRIM_INT64},
        {.name = "text", .type = BRIM_STRING},
        {"tokens", BRIM_INT32, .variable = true, .fill = &(int32_t){-1}, .fill_bytes = 4},
        {"absent", BRIM_STRING, .fill = "none", .fill_bytes = 4},
    };
    brim_records_options options = {
        paths, FILES, features, 4, skip_damaged, .window_bytes = current == SPOOLED ? 0 : WINDOW};
    brim_source *source;
    assert_ok(brim_records_open(&options, &source, NULL));
    return source;
}

typedef struct pass {
    int64_t ids[ROWS];
    size_t rows, batches;
    brim_status status;
    brim_error error;
} pass;

static void check_batch(const brim_batch *batch, pass *seen) {
    const brim_view *tokens = brim_batch_column(batch, 2);
    int64_t longest = 0;
    for (int64_t row = 0; row < tokens->shape[0]; row++) {
        int64_t id = ((int64_t *)brim_batch_column(batch, 0)->data)[row];
        brim_string text = ((brim_string *)brim_batch_column(batch, 1)->data)[row];
        int64_t length = ((int64_t *)brim_batch_column(batch, 3)->data)[row];
        brim_string absent = ((brim_string *)brim_batch_column(batch, 4)->data)[row];
        assert_true(text.size == TEXT && text.data[TEXT - 1] == (char)id);
        assert_true(absent.size == 4 && memcmp(absent.data, "none", 4) == 0);
        assert_int_equal(length, id % MOST_TOKENS);
        for (int64_t i = 0; i < tokens->shape[1]; i++) {
            assert_int_equal(((int32_t *)tokens->data)[row * tokens->shape[1] + i],
                             i < length ? id + i : -1);
        }
        longest = length > longest ? length : longest;
        assert_true(seen->rows < ROWS);
        seen->ids[seen->rows++] = id;
    }
    assert_int_equal(tokens->shape[1], longest);
    seen->batches++;
}

static pass run(brim_source *source, brim_order order, unsigned threads) {
    pass seen = {0};
    brim_feed *feed;
    assert_ok(brim_feed_create(&(brim_feed_options){source, BATCH, threads, NULL}, &feed, NULL));
    brim_epoch *epoch = NULL;
    seen.status = brim_epoch_start(feed, &order, &epoch, &seen.error);
    brim_batch *batch;
    while (seen.status == BRIM_OK &&
           (seen.status = brim_epoch_next(epoch, &batch, &seen.error)) == BRIM_OK && batch) {
        check_batch(batch, &seen);
        brim_batch_release(batch);
    }
    brim_epoch_destroy(epoch);
    brim_feed_destroy(feed);
    return seen;
}

static void tick_off(const pass *seen, bool *ticked) {
    assert_ok(seen->status);
    for (size_t i = 0; i < seen->rows; i++) {
        assert_false(ticked[seen->ids[i]]);
        ticked[seen->ids[i]] = true;
    }
}

static void rows_come_as_stored(void **state) {
    for (int kind = 0; kind < WAYS; kind++) {
        write_files(kind);
        brim_source *source = open_files(false);
        for (unsigned threads = 1; threads < 6; threads += 2) {
            pass seen = run(source, (brim_order){0}, threads);
            assert_int_equal(seen.rows, ROWS);
            for (int i = 0; i < ROWS; i++) {
                assert_int_equal(seen.ids[i], i);
            }
        }
        brim_source_destroy(source);
    }
}

static void a_shuffle_depends_on_seed_and_epoch_alone(void **state) {
    for (int kind = 0; kind < WAYS; kind++) {
        write_files(kind);
        brim_source *source = open_files(false);
        brim_order order = {.shuffle = true, .seed = 5};
        pass first = run(source, order, 1);
        tick_off(&first, (bool[ROWS]){false});
        assert_int_equal(first.rows, ROWS);
        pass again = run(source, order, 5);
        assert_memory_equal(first.ids, again.ids, sizeof first.ids);
        order.first_batch = 77;
        again = run(source, order, 2);
        assert_int_equal(again.rows, ROWS - 77 * BATCH);
        assert_memory_equal(first.ids + 77 * BATCH, again.ids, again.rows * sizeof(int64_t));
        again = run(source, (brim_order){.shuffle = true, .seed = 5, .epoch = 1}, 2);
        assert_memory_not_equal(first.ids, again.ids, BATCH * sizeof(int64_t));
        brim_source_destroy(source);
    }
}

static void parts_and_ranks_share_out_every_row_once(void **state) {
    for (int variant = 0; variant < 4 * WAYS; variant++) {
        write_files(variant % WAYS);
        brim_source *source = open_files(false);
        bool scattered = variant / WAYS & 1;
        const brim_part parts[] = {{0, 333, scattered, 9}, {333, ROWS - 333, scattered, 9}};
        bool ticked[ROWS] = {false};
        for (int part = 0; part < 2; part++) {
            size_t batches = 0;
            for (uint32_t rank = 0; rank < 4; rank++) {
                brim_order order = {.shuffle = variant / WAYS & 2,
                                    .epoch = part,
                                    .has_part = true,
                                    .part = parts[part],
                                    .rank = rank,
                                    .world = 4};
                pass seen = run(source, order, 2);
                tick_off(&seen, ticked);
                assert_true(rank == 0 || seen.batches == batches);
                batches = seen.batches;
            }
        }
        assert_null(memchr(ticked, false, ROWS));
        brim_source_destroy(source);
    }
}

static void damage_stops_the_epoch_at_its_batch_or_is_skipped(void **state) {
    for (int kind = 0; kind < WAYS; kind++) {
        write_files(kind);
        flip_byte("f6", size_of("f6") - 8); /* in the last record of a plain file: row 209 */
        brim_source *source = open_files(false);
        pass seen = run(source, (brim_order){0}, 3);
        assert_int_equal(seen.status, BRIM_INVALID);
        assert_contains(seen.error.message, "f6: record 59 at offset ");
        assert_int_equal(seen.batches, 209 / BATCH);
        brim_source_destroy(source);

        flip_byte("f6", 20);
        source = open_files(true);
        seen =
            run(source, (brim_order){.shuffle = true, .has_part = true, .part.rows = ROWS - 2}, 3);
        bool ticked[ROWS] = {[150] = true, [209] = true};
        tick_off(&seen, ticked);
        assert_null(memchr(ticked, false, ROWS));
        assert_contains(brim_records_skipped(source, 0), "f6: record 0 at offset 0");
        assert_contains(brim_records_skipped(source, 1), "f6: record 59");
        assert_null(brim_records_skipped(source, 2));
        brim_source_destroy(source);
    }
}

static void *count_rows(void *source) {
    int64_t rows = BRIM_UNKNOWN_ROWS;
    while (rows == BRIM_UNKNOWN_ROWS && brim_source_count(source, &rows, NULL) == BRIM_OK) {
    }
    return (void *)(intptr_t)rows;
}

static void threads_may_count_together(void **state) {
    write_files(SPOOLED);
    brim_source *source = open_files(false);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, count_rows, source));
    assert_int_equal(count_rows(source), ROWS);
    void *rows;
    pthread_join(thread, &rows);
    assert_int_equal(rows, ROWS);
    brim_source_destroy(source);
}

static void counting_names_the_first_damaged_file(void **state) {
    write_files(SPOOLED);
    for (int i = 7; i < FILES; i++) {
        assert_ok(truncate(paths[i], size_of(paths[i]) - 1));
    }
    brim_source *source = open_files(false);
    pass seen = run(source, (brim_order){.world = 2}, 2);
    assert_int_equal(seen.batches, 0);
    assert_contains(seen.error.message, "f7: record 70");
    brim_source_destroy(source);
}

static void a_batch_outlives_an_abandoned_epoch_and_its_source(void **state) {
    for (int kind = 0; kind < WAYS; kind++) {
        write_files(kind);
        brim_source *source = open_files(false);
        brim_feed *feed;
        brim_epoch *epoch;
        brim_batch *batch;
        assert_ok(brim_feed_create(&(brim_feed_options){source, BATCH, 3, NULL}, &feed, NULL));
        assert_ok(brim_epoch_start(feed, &(brim_order){.shuffle = true}, &epoch, NULL));
        assert_ok(brim_epoch_next(epoch, &batch, NULL));
        brim_epoch_destroy(epoch);
        brim_feed_destroy(feed);
        brim_source_destroy(source);
        check_batch(batch, &(pass){0});
        brim_batch_release(batch);
    }
}

static int64_t counted(brim_source *source) {
    int64_t rows = BRIM_UNKNOWN_ROWS;
    while (rows == BRIM_UNKNOWN_ROWS) {
        assert_ok(brim_source_count(source, &rows, NULL));
    }
    return rows;
}

static void remove_compressed_files(void) {
    for (int i = 0; i < FILES; i++) {
        assert_true(i % 3 == BRIM_PLAIN || unlink(paths[i]) == 0);
    }
}

/* A limit on files' sizes stands for a folder that fills up, at a point that the seed chooses. */
static void an_optional_copy_is_whole_or_is_dropped(void **state) {
    write_files(WINDOWED);
    struct rlimit usual;
    assert_ok(getrlimit(RLIMIT_FSIZE, &usual));
    signal(SIGXFSZ, SIG_IGN);
    unsigned seed = 1;
    for (int rounds_left = 8; rounds_left--;) {
        brim_source *source = open_files(false);
        brim_records_try_copy(source);
        assert_null(brim_records_copy(source));
        rlim_t room = rounds_left ? (rlim_t)rand_r(&seed) % 15000 : usual.rlim_cur;
        assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}));
        int64_t rows = counted(source);
        assert_ok(setrlimit(RLIMIT_FSIZE, &usual));
        assert_int_equal(rows, ROWS);
        brim_source *copy = brim_records_copy(source);
        assert_int_equal(copy == NULL, rounds_left > 0);
        if (copy) {
            remove_compressed_files();
        }
        pass seen = run(copy ? copy : source, (brim_order){0}, 3);
        assert_int_equal(seen.rows, ROWS);
        for (int i = 0; i < ROWS; i++) {
            assert_int_equal(seen.ids[i], i);
        }
        brim_source_destroy(copy);
        brim_source_destroy(source);
    }
}

static void features_are_inferred_from_the_copy(void **state) {
    write_files(SPOOLED);
    brim_source *source;
    assert_ok(brim_records_open_files(&(brim_records_options){paths, FILES}, &source, NULL));
    assert_int_equal(counted(source), ROWS);
    remove_compressed_files();
    assert_ok(brim_records_plan_columns(source, NULL));
    assert_string_equal(brim_records_feature(source, 1)->name, "text");
    assert_true(!brim_records_feature(source, 1)->variable &&
                brim_records_feature(source, 2)->variable);
    assert_null(brim_records_feature(source, 3));
    brim_source_destroy(source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        directory_test(rows_come_as_stored),
        directory_test(a_shuffle_depends_on_seed_and_epoch_alone),
        directory_test(parts_and_ranks_share_out_every_row_once),
        directory_test(damage_stops_the_epoch_at_its_batch_or_is_skipped),
        directory_test(threads_may_count_together),
        directory_test(counting_names_the_first_damaged_file),
        directory_test(a_batch_outlives_an_abandoned_epoch_and_its_source),
        directory_test(an_optional_copy_is_whole_or_is_dropped),
        directory_test(features_are_inferred_from_the_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
