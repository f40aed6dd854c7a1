/* Scatters into random windows of an array, beside a loop that goes an element at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "feed/scatter.h"
#include "testing.h"

enum { TRIALS = 2000, MOST_AXES = 4, LONGEST_AXIS = 5, MOST_ELEMENT_BYTES = 70 };

typedef struct window {
    int rank;
    int64_t shape[MOST_AXES], strides[MOST_AXES];
    size_t element_bytes, elements;
    size_t start, array_bytes;
} window;

static window random_window(unsigned *seed) {
    window made = {.rank = 1 + rand_r(seed) % MOST_AXES, .elements = 1};
    made.element_bytes = 1 + (size_t)rand_r(seed) % (rand_r(seed) % 2 ? 8 : MOST_ELEMENT_BYTES);
    made.array_bytes = made.element_bytes + (size_t)rand_r(seed) % 3 * made.element_bytes / 2;
    for (int axis = made.rank - 1; axis >= 0; axis--) {
        size_t before = (size_t)rand_r(seed) % 2;
        size_t length = 1 + (size_t)rand_r(seed) % LONGEST_AXIS;
        made.shape[axis] = (int64_t)length;
        made.strides[axis] = (int64_t)made.array_bytes;
        made.start += before * made.array_bytes;
        made.elements *= length;
        made.array_bytes *= before + length + (size_t)rand_r(seed) % 2;
    }
    return made;
}

static void scatter_slowly(const window *into, char *array, const char *source) {
    for (size_t i = 0; i < into->elements; i++) {
        size_t place = into->start;
        size_t rest = i;
        for (int axis = into->rank - 1; axis >= 0; axis--) {
            place += rest % (size_t)into->shape[axis] * (size_t)into->strides[axis];
            rest /= (size_t)into->shape[axis];
        }
        memcpy(array + place, source + i * into->element_bytes, into->element_bytes);
    }
}

static void every_element_reaches_its_place_and_nothing_else_changes(void **state) {
    unsigned seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        window into = random_window(&seed);
        char *source = malloc(into.elements * into.element_bytes);
        char *actual = calloc(1, into.array_bytes);
        char *expected = calloc(1, into.array_bytes);
        for (size_t i = 0; i < into.elements * into.element_bytes; i++) {
            source[i] = (char)(1 + rand_r(&seed) % 255);
        }
        brim_column target = {.data = actual + into.start,
                              .rank = into.rank,
                              .shape = into.shape,
                              .strides = into.strides,
                              .opaque_bytes = into.element_bytes};
        assert_true(brim_scatter(&target, source));
        scatter_slowly(&into, expected, source);
        assert_memory_equal(actual, expected, into.array_bytes);
        free(source);
        free(actual);
        free(expected);
    }
}

static void a_page_that_cannot_be_had_is_reported(void **state) {
    int64_t page = sysconf(_SC_PAGESIZE);
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_ok(ftruncate(fileno(file), page));
    char *mapping =
        mmap(NULL, 2 * (size_t)page, PROT_WRITE | PROT_READ, MAP_SHARED, fileno(file), 0);
    brim_column target = {
        .data = mapping, .rank = 1, .shape = &(int64_t){2}, .strides = &page, .opaque_bytes = 1};
    assert_false(brim_scatter(&target, "ab"));
    assert_ok(ftruncate(fileno(file), 2 * page));
    assert_true(brim_scatter(&target, "ab"));
    assert_int_equal(mapping[page], 'b');
    munmap(mapping, 2 * (size_t)page);
    fclose(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_element_reaches_its_place_and_nothing_else_changes),
        cmocka_unit_test(a_page_that_cannot_be_had_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
