/* Columns in parts, rows of varying length, and batches that the caller makes. */
#include "feeding.h"

#include <string.h>

#include "feed/own_batches.h"
#include "feed/parts.h"

/* The items "abcdefg" in three arrays, which as rows are "ab", "", "c", "def", "g" and "". */
static const char FIRST[] = {'a', 'b'}, SECOND[] = {'c', 'd', 'e', 'f'}, THIRD[] = {'g'};
static const int64_t FIRSTS[] = {0, 2, 6, 7};
static const int64_t BUCKETS[] = {0, 3};
static const int64_t OFFSETS[] = {0, 2, 2, 3, 6, 7, 7};
static const int64_t ITEMS = 7, STRIDE = 1;

static brim_source *open_items(size_t count, bool is_ragged) {
    static int64_t addresses[3];
    addresses[0] = (intptr_t)FIRST;
    addresses[1] = (intptr_t)SECOND;
    addresses[2] = (intptr_t)THIRD;
    brim_column columns[3];
    brim_parts parts[3];
    for (size_t i = 0; i < count; i++) {
        columns[i] = column_of(NULL, 1, &ITEMS, &STRIDE, BRIM_UINT8);
        parts[i] = (brim_parts){FIRSTS, addresses, BUCKETS, .shift = 3, .rows = 6};
        parts[i].offsets = is_ragged ? OFFSETS : NULL;
        parts[i].is_text = i == 2;
    }
    columns[1].batch_type = BRIM_INT16;
    brim_source *source = NULL;
    assert_ok(brim_arrays_open_parts(columns, parts, count, 0, &source, NULL));
    return source;
}

static void each_row_is_found_in_its_part(void **state) {
    brim_source *source = open_items(2, false);
    brim_feed *feed = feed_of(source, 7, 1);
    brim_batch *batch = gathered(feed, (int64_t[]){6, 0, 5, 1, 2, 4, 3}, 7);
    assert_memory_equal(data_of(batch, 0), "gafbced", 7);
    assert_memory_equal(data_of(batch, 1), u"gafbced", 14);
    brim_batch_release(batch);
    brim_feed_destroy(feed);
    brim_source_destroy(source);
}

static void items_may_be_fields_of_larger_structures(void **state) {
    static const struct {
        char before;
        uint32_t field;
    } __attribute__((packed)) pair[] = {{0, 10}, {0, 11}}, triple[] = {{0, 12}, {0, 13}, {0, 14}};
    const int64_t firsts[] = {0, 2, 5}, buckets[] = {0, 2}, items = 5, stride = sizeof *pair;
    const int64_t addresses[] = {(intptr_t)pair + 1, (intptr_t)triple + 1};
    brim_column columns[2];
    brim_parts parts[2];
    for (size_t i = 0; i < 2; i++) {
        columns[i] = column_of(NULL, 1, &items, &stride, BRIM_UINT32);
        parts[i] = (brim_parts){firsts, addresses, buckets, .shift = 3, .rows = items};
    }
    columns[1].batch_type = BRIM_INT16;
    brim_source *source = NULL;
    assert_ok(brim_arrays_open_parts(columns, parts, 2, 0, &source, NULL));
    brim_feed *feed = feed_of(source, 5, 1);
    brim_batch *batch = gathered(feed, (int64_t[]){4, 1, 2, 0, 3}, 5);
    assert_memory_equal(data_of(batch, 0), ((uint32_t[]){14, 11, 12, 10, 13}), 20);
    assert_memory_equal(data_of(batch, 1), ((int16_t[]){14, 11, 12, 10, 13}), 10);
    brim_batch_release(batch);
    brim_feed_destroy(feed);
    brim_source_destroy(source);
}

static void assert_ragged(const brim_batch *batch) {
    assert_int_equal(brim_batch_column(batch, 0)->shape[1], 3);
    assert_memory_equal(data_of(batch, 0), "\0\0\0defg\0\0ab\0", 12);
    assert_memory_equal(data_of(batch, 1), u"\0\0\0defg\0\0ab\0", 24);
    const brim_string *strings = data_of(batch, 2);
    assert_int_equal(strings[0].size, 0);
    assert_int_equal(strings[1].size, 3);
    assert_memory_equal(strings[1].data, "def", 3);
    assert_memory_equal(strings[3].data, "ab", 2);
}

static void ragged_rows_are_padded_and_a_copy_outlives_its_original(void **state) {
    brim_source *source = open_items(3, true);
    brim_feed *feed = feed_of(source, 4, 1);
    brim_batch *batch = gathered(feed, (int64_t[]){5, 3, 4, 0}, 4);
    assert_ragged(batch);
    brim_view views[3];
    for (size_t i = 0; i < 3; i++) {
        views[i] = *brim_batch_column(batch, i);
    }
    brim_batch *copy = NULL;
    assert_ok(brim_feed_copy(feed, views, 3, &copy, NULL));
    views[1].bytes--;
    assert_int_equal(brim_feed_copy(feed, views, 3, &copy, NULL), BRIM_INVALID);
    brim_batch_release(batch);
    brim_batch_release(gathered(feed, (int64_t[]){0, 0, 0, 0}, 4));
    assert_ragged(copy);
    brim_batch_release(copy);
    brim_feed_destroy(feed);
    brim_source_destroy(source);
}

static void rows_hold_their_own_numbers(void **state) {
    brim_source *source = NULL;
    assert_ok(brim_row_numbers_open(INT64_MAX, &source, NULL));
    brim_feed *feed = feed_of(source, 2, 1);
    const int64_t rows[] = {INT64_C(1) << 40, 3};
    brim_batch *batch = gathered(feed, rows, 2);
    assert_memory_equal(data_of(batch, 0), rows, sizeof rows);
    brim_batch_release(batch);
    brim_feed_destroy(feed);
    brim_source_destroy(source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_found_in_its_part),
        cmocka_unit_test(items_may_be_fields_of_larger_structures),
        cmocka_unit_test(ragged_rows_are_padded_and_a_copy_outlives_its_original),
        cmocka_unit_test(rows_hold_their_own_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
