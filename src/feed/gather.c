/* Dense rows are copied one by one, while those further on are prefetched. Others are taken a tile
 * at a time, and each run of elements is copied for the whole tile before the next. That spreads
 * the cost of a call over short runs, and lets neighbouring rows of a column-major array share the
 * lines that they load. */
#include "feed/gather.h"

#include <stdlib.h>

#include "feed/past_cache.h"

enum {
    TILE_ROWS = 32,
    COLUMN_MAJOR_RUN = 16, /* elements, each on a line of its own that must stay in the cache */
    LONG_ROW = 1024,       /* bytes from which a row is prefetched in steps */
    HUGE_ROW = 8 * 1024,   /* and from which nothing beats memcpy */
    MEMCPY_BYTES = 256 * 1024,
};

/* Adds the next axis outwards, as part of the one before if it only continues that. */
static void add_axis(brim_layout *layout, brim_axis axis) {
    brim_axis *last = layout->outer_count ? &layout->outer[layout->outer_count - 1] : &layout->run;
    if (axis.length == 1) {
        return;
    }
    if (last->length == 1) {
        *last = axis;
    } else if ((size_t)axis.stride == (size_t)last->stride * last->length) {
        last->length *= axis.length;
    } else {
        layout->outer[layout->outer_count++] = axis;
    }
}

bool brim_layout_plan(brim_layout *layout, const brim_column *column, size_t element_bytes,
                      size_t parts) {
    *layout = (brim_layout){
        .run = {parts, (ptrdiff_t)element_bytes},
        .element_bytes = element_bytes,
        .row_bytes = element_bytes * parts,
    };
    for (int axis = column->rank - 1; axis > 0; axis--) {
        if (__builtin_mul_overflow(layout->row_bytes, column->shape[axis], &layout->row_bytes)) {
            return false;
        }
        add_axis(layout, (brim_axis){(size_t)column->shape[axis], column->strides[axis]});
    }
    layout->dense = layout->outer_count == 0 && layout->run.stride == (ptrdiff_t)element_bytes;
    return true;
}

/* Past the size of the second cache, glibc's memcpy can give up the processor's string copy for a
 * slower loop, in case the target is not cached. Here it is. */
static void copy_in_calls(char *target, const char *source, size_t bytes) {
    for (size_t at = 0; at < bytes; at += MEMCPY_BYTES) {
        memcpy(target + at, source + at, brim_min(bytes - at, MEMCPY_BYTES));
    }
}

/* A `unit` of 0 calls memcpy. */
BRIM_INLINE void copy_rows(brim_rows rows, size_t bytes, char *target, size_t unit) {
    for (size_t i = 0; i < rows.count; i++, target += bytes) {
        brim_prefetch_ahead(&rows, i, bytes);
        if (unit) {
            brim_copy_in_units(target, brim_row_start(&rows, i), bytes, unit);
        } else {
            copy_in_calls(target, brim_row_start(&rows, i), bytes);
        }
    }
}

BRIM_INLINE void copy_long_rows(brim_rows rows, size_t bytes, char *target, bool past_cache) {
    brim_lookahead ahead = brim_lookahead_start(&rows, bytes);
    for (size_t i = 0; i < rows.count; i++, target += bytes) {
        const char *row = brim_row_start(&rows, i);
        for (size_t at = 0, step = 0; at < bytes; at += step) {
            size_t left = bytes - at;
            step = left / 2 < BRIM_LOOKAHEAD_STEP
                       ? left
                       : brim_elements_to_line(target + at, 1, left, BRIM_LOOKAHEAD_STEP);
            brim_lookahead_advance(&ahead, step);
            if (past_cache) {
                brim_past_cache_copy(target + at, row + at, step);
            } else {
                brim_copy_in_units(target + at, row + at, step, 64);
            }
        }
    }
}

void brim_gather_past_cache(brim_rows rows, size_t row_bytes, char *target) {
    copy_long_rows(rows, row_bytes, target, true);
}

BRIM_VECTORIZED static void gather_dense(brim_rows rows, size_t bytes, char *target) {
    if (bytes >= HUGE_ROW) {
        copy_rows(rows, bytes, target, 0);
    } else if (bytes >= LONG_ROW) {
        copy_long_rows(rows, bytes, target, false);
    } else if (bytes >= 64) {
        copy_rows(rows, bytes, target, 64);
    } else if (bytes >= 16) {
        copy_rows(rows, bytes, target, 16);
    } else if (bytes == 8) {
        copy_rows(rows, 8, target, 8);
    } else if (bytes == 4) {
        copy_rows(rows, 4, target, 4);
    } else if (bytes > 4) {
        copy_rows(rows, bytes, target, 4);
    } else {
        copy_rows(rows, bytes, target, 1);
    }
}

/* The same run of evenly spaced elements in each of a few rows. */
typedef struct tile {
    const char *const *starts;
    size_t rows;
    ptrdiff_t offset; /* from the start of a row to the run */
    brim_axis run;
    char *target; /* for the first row's run */
} tile;

BRIM_INLINE void copy_tile_of(tile given, size_t row_bytes, size_t size) {
    for (size_t row = 0; row < given.rows; row++) {
        const char *restrict source = given.starts[row] + given.offset;
        char *restrict target = given.target + row * row_bytes;
        if (given.run.stride == (ptrdiff_t)size && given.run.length * size >= 16) {
            brim_copy_in_units(target, source, given.run.length * size, 16);
            continue;
        }
        for (size_t i = 0; i < given.run.length; i++) {
            memcpy(target + i * size, source + (ptrdiff_t)i * given.run.stride, size);
        }
    }
}

static void copy_tile(const brim_layout *layout, tile given) {
    switch (layout->element_bytes) {
    case 1:
        copy_tile_of(given, layout->row_bytes, 1);
        break;
    case 2:
        copy_tile_of(given, layout->row_bytes, 2);
        break;
    case 4:
        copy_tile_of(given, layout->row_bytes, 4);
        break;
    default:
        copy_tile_of(given, layout->row_bytes, 8);
    }
}

/* Takes at most `step` elements of a run at a time. `index` holds zeros, before and after. */
static void gather_tile(const brim_layout *layout, tile part, size_t step, size_t *index) {
    brim_axis run = layout->run;
    ptrdiff_t offset = 0;
    do {
        for (size_t done = 0; done < run.length; done += part.run.length) {
            part.run.length = run.length - done < step ? run.length - done : step;
            part.offset = offset + (ptrdiff_t)done * run.stride;
            copy_tile(layout, part);
            part.target += part.run.length * layout->element_bytes;
        }
    } while (brim_layout_next_run(layout, index, &offset));
}

void brim_gather(const brim_layout *layout, brim_rows rows, char *target) {
    if (layout->dense) {
        gather_dense(rows, layout->row_bytes, target);
        return;
    }
    brim_axis run = layout->run;
    size_t step = labs(rows.stride) < labs(run.stride) ? COLUMN_MAJOR_RUN : run.length;
    size_t span = run.stride > 0 && step == run.length ? (run.length - 1) * (size_t)run.stride : 0;
    size_t index[BRIM_MAX_RANK] = {0};
    const char *starts[TILE_ROWS];
    tile part = {.starts = starts, .run = run};
    for (size_t first = 0; first < rows.count; first += part.rows) {
        part.rows = rows.count - first < TILE_ROWS ? rows.count - first : TILE_ROWS;
        part.target = target + first * layout->row_bytes;
        for (size_t i = 0; i < part.rows; i++) {
            starts[i] = brim_row_start(&rows, first + i);
            brim_prefetch_row(starts[i], span + 1);
        }
        gather_tile(layout, part, step, index);
    }
}
