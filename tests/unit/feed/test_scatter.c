/* Scatters into random windows of an array, beside a loop that goes an element at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "feed/scatter.h"
#include "testing.h"

enum { TRIALS = 700, MOST_WINDOWS = 4 };
enum { MOST_AXES = 4, MOST_ROWS = 100, LONGEST_AXIS = 5, MOST_ELEMENT_BYTES = 70 };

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
        size_t length = 1 + (size_t)rand_r(seed) % (axis ? LONGEST_AXIS : MOST_ROWS);
        made.shape[axis] = (int64_t)length;
        made.strides[axis] = (int64_t)made.array_bytes;
        made.start += before * made.array_bytes;
        made.elements *= length;
        made.array_bytes *= before + length + (size_t)rand_r(seed) % 2;
    }
    return made;
}

static char *random_elements(const window *into, unsigned *seed) {
    char *made = malloc(into->elements * into->element_bytes);
    for (size_t i = 0; i < into->elements * into->element_bytes; i++) {
        made[i] = (char)(1 + rand_r(seed) % 255);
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
        size_t count = (size_t)rand_r(&seed) % (MOST_WINDOWS + 1);
        window windows[MOST_WINDOWS];
        brim_scattered pieces[MOST_WINDOWS];
        char *arrays[MOST_WINDOWS];
        for (size_t i = 0; i < count; i++) {
            const window *into = &windows[i];
            windows[i] = random_window(&seed);
            arrays[i] = calloc(1, into->array_bytes);
            brim_column target = {.data = arrays[i] + into->start,
                                  .rank = into->rank,
                                  .shape = into->shape,
                                  .strides = into->strides,
                                  .opaque_bytes = into->element_bytes};
            brim_scatter_plan(&pieces[i], &target, random_elements(into, &seed));
        }
        assert_true(brim_scatter(pieces, count));
        for (size_t i = 0; i < count; i++) {
            char *expected = calloc(1, windows[i].array_bytes);
            scatter_slowly(&windows[i], expected, pieces[i].source);
            assert_int_equal(memcmp(arrays[i], expected, windows[i].array_bytes), 0);
            free((char *)pieces[i].source);
            free(arrays[i]);
            free(expected);
        }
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
    brim_scattered piece;
    brim_scatter_plan(&piece, &target, "ab");
    assert_false(brim_scatter(&piece, 1));
    assert_ok(ftruncate(fileno(file), 2 * page));
    assert_true(brim_scatter(&piece, 1));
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
