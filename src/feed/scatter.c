#include "feed/scatter.h"

#include "feed/bus_errors.h"

enum { TURN_BYTES = 8192, MOST_TURN_ROWS = 32 }; /* of all pieces; they stay in the first cache */

typedef struct scattering {
    const brim_scattered *pieces;
    size_t count;
} scattering;

void brim_scatter_plan(brim_scattered *piece, const brim_column *target, const char *source) {
    size_t bytes = target->opaque_bytes;
    size_t element_bytes = bytes >= 16 ? bytes : bytes & -bytes;
    *piece = (brim_scattered){(char *)target->data, target->strides[0], (size_t)target->shape[0],
                              .source = source};
    brim_layout_plan(&piece->layout, target, element_bytes, bytes / element_bytes);
}

/* Elements have at least `unit` bytes, a constant, and exactly so many if it is under 16. Each
 * run's line is asked for a turn ahead, since no prefetcher follows such jumps. `index` holds
 * zeros, before and after. */
BRIM_INLINE void take_turn_in_units(const brim_scattered *piece, size_t first, size_t turn_rows,
                                    size_t *index, size_t unit) {
    const brim_layout *layout = &piece->layout;
    size_t bytes = unit < 16 ? unit : layout->element_bytes;
    const char *restrict source = piece->source + first * layout->row_bytes;
    brim_axis run = layout->run;
    ptrdiff_t row_stride = piece->row_stride;
    char *start = piece->target + (ptrdiff_t)first * row_stride;
    ptrdiff_t ahead = (ptrdiff_t)turn_rows * row_stride;
    size_t left = brim_min(turn_rows, piece->rows - first);
    if (layout->row_bytes == bytes) { /* one element, which is not worth the loops below */
        for (; left; left--, start += row_stride, source += bytes) {
            __builtin_prefetch(start + ahead, 1);
            brim_copy_in_units(start, source, bytes, unit);
        }
    }
    for (; left; left--, start += row_stride) {
        ptrdiff_t offset = 0;
        do {
            char *restrict target = start + offset;
            __builtin_prefetch(target + ahead, 1);
#pragma GCC unroll 4
            for (size_t i = 0; i < run.length; i++, source += bytes, target += run.stride) {
                brim_copy_in_units(target, source, bytes, unit);
            }
        } while (brim_layout_next_run(layout, index, &offset));
    }
}

static void take_turn(const brim_scattered *piece, size_t first, size_t turn_rows, size_t *index) {
    switch (piece->layout.element_bytes) {
    case 1:
        take_turn_in_units(piece, first, turn_rows, index, 1);
        break;
    case 2:
        take_turn_in_units(piece, first, turn_rows, index, 2);
        break;
    case 4:
        take_turn_in_units(piece, first, turn_rows, index, 4);
        break;
    case 8:
        take_turn_in_units(piece, first, turn_rows, index, 8);
        break;
    default:
        take_turn_in_units(piece, first, turn_rows, index, 16);
    }
}

static void scatter(void *argument) {
    const scattering *it = argument;
    const brim_scattered *end = it->pieces + it->count;
    size_t rows = 0;
    size_t row_bytes = 1;
    for (const brim_scattered *piece = it->pieces; piece != end; piece++) {
        rows = brim_max(rows, piece->rows);
        row_bytes += piece->layout.row_bytes;
    }
    size_t turn_rows = brim_min(TURN_BYTES / row_bytes + 1, MOST_TURN_ROWS);
    size_t index[BRIM_MAX_RANK] = {0};
    for (size_t first = 0; first < rows; first += turn_rows) {
        for (const brim_scattered *piece = it->pieces; piece != end; piece++) {
            if (first < piece->rows) {
                take_turn(piece, first, turn_rows, index);
            }
        }
    }
}

bool brim_scatter(const brim_scattered *pieces, size_t count) {
    brim_bus_errors_catch();
    return brim_run_guarded(scatter, &(scattering){pieces, count});
}
