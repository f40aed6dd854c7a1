/* A column's rows go through up to three stages: read from their file if that is not mapped,
 * gathered into contiguous memory, and converted. Each stage is skipped where it would change
 * nothing, and the last writes straight into the batch. */
#include "brim/arrays.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/size.h"
#include "feed/array_digest.h"
#include "feed/bus_errors.h"
#include "feed/convert.h"
#include "feed/file_rows.h"
#include "feed/gather.h"
#include "feed/paging.h"
#include "feed/past_cache.h"
#include "feed/ragged.h"
#include "feed/source.h"
#include "feed/watch.h"

enum {
    STAGE_BYTES = 128 * 1024, /* of rows between two stages; they stay in the cache */
    STAGE_ROWS = 256,
    FOUND_ROWS = 1024,          /* whose parts are looked up at a time */
    LONG_ROW = 256,             /* bytes from which a row is worth a conversion of its own */
    READ_COST = 4096,           /* a system call takes as long as copying this many bytes */
    MAPPED_COST = 1,            /* any cost tells the feed that a row may have to wait */
    PAST_CACHE_BYTES = 8 << 20, /* a column of a batch this large leaves the cache before its use */
};

typedef struct array {
    char name[160];
    const char *data; /* NULL for parts, and for a file that is not mapped */
    ptrdiff_t stride;
    brim_file_rows file;
    brim_parts parts;
    brim_paging paging;
    brim_layout layout;
    brim_conversion conversion;
    size_t elements; /* in a row, as the conversion counts them */
} array;

typedef struct arrays {
    brim_source source;
    int64_t rows;
    brim_watch watch;
    bool has_mapped_parts, has_text, has_padding;
    array columns[];
} arrays;

static size_t stage_rows(size_t row_bytes) {
    size_t rows = STAGE_BYTES / row_bytes + 1;
    return rows < STAGE_ROWS ? rows : STAGE_ROWS;
}

static size_t target_row_bytes(const array *column) {
    return column->elements * column->conversion.target_bytes;
}

static bool converts_in_place(const array *column) {
    return column->layout.dense && column->layout.row_bytes >= LONG_ROW;
}

/* What `deliver` needs as its `stage`. */
static size_t stage_bytes(const array *column) {
    size_t row_bytes = column->layout.row_bytes;
    bool staged = column->conversion.step_count && !converts_in_place(column);
    return staged ? stage_rows(row_bytes) * row_bytes : 0;
}

static brim_status check_fit(const array *column, bool fit, brim_error *error) {
    return fit ? BRIM_OK
               : BRIM_FAIL(error, BRIM_INVALID,
                           "%s has a NaN, or a value past the range of the integer type that it is "
                           "converted to",
                           column->name);
}

static bool convert_in_place(const array *column, brim_rows rows, char *target, bool past_cache) {
    const brim_conversion *conversion = &column->conversion;
    size_t usual = BRIM_LOOKAHEAD_STEP / conversion->source_bytes;
    brim_lookahead ahead = brim_lookahead_start(&rows, column->layout.row_bytes);
    bool fit = true;
    for (size_t i = 0; i < rows.count; i++) {
        const char *source = brim_row_start(&rows, i);
        for (size_t left = column->elements, count = 0; left; left -= count) {
            count = left < 2 * usual
                        ? left
                        : brim_elements_to_line(target, conversion->target_bytes, left, usual);
            brim_lookahead_advance(&ahead, count * conversion->source_bytes);
            fit &= brim_conversion_run(conversion, target, source, count, past_cache);
            source += count * conversion->source_bytes;
            target += count * conversion->target_bytes;
        }
    }
    return fit;
}

static brim_status deliver(const array *column, brim_rows rows, char *target, char *stage,
                           bool past_cache, brim_error *error) {
    const brim_conversion *conversion = &column->conversion;
    size_t row_bytes = column->layout.row_bytes;
    bool fit = true;
    if (conversion->step_count == 0 && past_cache && converts_in_place(column)) {
        brim_gather_past_cache(rows, row_bytes, target);
    } else if (conversion->step_count == 0) {
        brim_gather(&column->layout, rows, target);
    } else if (converts_in_place(column)) {
        fit = convert_in_place(column, rows, target, past_cache);
    } else {
        brim_rows some = rows;
        for (size_t done = 0; done < rows.count; done += some.count) {
            size_t most = stage_rows(row_bytes);
            some.numbers = rows.numbers + done;
            some.count = rows.count - done < most ? rows.count - done : most;
            brim_gather(&column->layout, some, stage);
            fit &= brim_conversion_run(conversion, target + done * target_row_bytes(column), stage,
                                       some.count * column->elements, past_cache);
        }
    }
    return check_fit(column, fit, error);
}

static brim_status fill_from_file(const array *column, const brim_piece *piece, char *target,
                                  brim_scratch *scratch, bool past_cache, brim_error *error) {
    const brim_file_rows *file = &column->file;
    if (!column->conversion.step_count && column->layout.dense && file->pitch == file->span) {
        return brim_file_rows_read(file, column->name, piece->rows, piece->count, target, error);
    }
    size_t most = stage_rows(file->pitch);
    BRIM_TRY(brim_scratch_reserve(scratch, most * file->pitch + stage_bytes(column), error));
    int64_t in_order[STAGE_ROWS];
    for (size_t i = 0; i < most; i++) {
        in_order[i] = (int64_t)i;
    }
    brim_rows read = {scratch->data + file->origin, (ptrdiff_t)file->pitch, in_order, 0};
    for (size_t done = 0; done < piece->count; done += read.count) {
        read.count = piece->count - done < most ? piece->count - done : most;
        BRIM_TRY(brim_file_rows_read(file, column->name, piece->rows + done, read.count,
                                     scratch->data, error));
        BRIM_TRY(deliver(column, read, target + done * target_row_bytes(column),
                         scratch->data + most * file->pitch, past_cache, error));
    }
    return BRIM_OK;
}

static brim_status fill_from_parts(const array *column, const brim_piece *piece, char *target,
                                   char *stage, bool past_cache, brim_error *error) {
    size_t row_bytes = column->layout.row_bytes;
    size_t pitch = (size_t)column->stride;
    int64_t distances[FOUND_ROWS];
    brim_rows found = {brim_parts_find(&column->parts, 0, pitch), 1, distances, 0};
    for (size_t done = 0; done < piece->count; done += found.count) {
        found.count = brim_min(piece->count - done, FOUND_ROWS);
        for (size_t i = 0; i < found.count; i++) {
            distances[i] = (intptr_t)brim_parts_find(&column->parts, piece->rows[done + i], pitch) -
                           (intptr_t)found.data;
        }
        brim_paging_ask(&column->paging, found, (brim_row_extent){row_bytes});
        BRIM_TRY(deliver(column, found, target + done * target_row_bytes(column), stage, past_cache,
                         error));
    }
    return BRIM_OK;
}

static brim_ragged as_ragged(const array *column) {
    return (brim_ragged){&column->parts, &column->conversion, column->elements, &column->paging};
}

static brim_status fill_column(const array *column, brim_piece *piece, char *target,
                               brim_scratch *scratch, bool past_cache, brim_error *error) {
    if (column->parts.is_text) {
        brim_ragged text = as_ragged(column);
        brim_ragged_keep(&text, piece, (brim_string *)target);
        return BRIM_OK;
    }
    if (column->elements == 0) {
        return BRIM_OK;
    }
    if (!column->data && !column->parts.firsts) {
        return fill_from_file(column, piece, target, scratch, past_cache, error);
    }
    BRIM_TRY(brim_scratch_reserve(scratch, stage_bytes(column), error));
    if (column->parts.firsts) {
        return fill_from_parts(column, piece, target, scratch->data, past_cache, error);
    }
    brim_rows rows = {column->data, column->stride, piece->rows, piece->count};
    brim_paging_ask(&column->paging, rows,
                    (brim_row_extent){column->file.span, column->file.origin});
    return deliver(column, rows, target, scratch->data, past_cache, error);
}

static bool is_padded(const array *column) {
    return column->parts.offsets && !column->parts.is_text;
}

/* A job that reads the columns, and its result. */
typedef struct access {
    const arrays *self;
    brim_batch *batch;
    brim_piece *piece;
    brim_scratch *scratch;
    size_t piece_count; /* when the batch is finished */
    brim_digest *digest;
    brim_status status;
    brim_error *error;
} access;

/* For all the strings at once, since they must not move. */
static brim_status make_room_for_text(const arrays *self, brim_piece *piece, brim_error *error) {
    size_t bytes = 1;
    for (size_t i = 0; i < self->source.field_count; i++) {
        const brim_parts *parts = &self->columns[i].parts;
        bytes += parts->is_text ? brim_ragged_total(parts, piece) : 0;
    }
    brim_scratch_trim(&piece->kept, bytes);
    return brim_scratch_reserve(&piece->kept, bytes, error);
}

static void fill_columns(void *argument) {
    access *it = argument;
    if (it->self->has_text) {
        it->status = make_room_for_text(it->self, it->piece, it->error);
    }
    for (size_t i = 0; it->status == BRIM_OK && i < it->self->source.field_count; i++) {
        const array *column = &it->self->columns[i];
        if (is_padded(column)) {
            continue;
        }
        bool past_cache = brim_batch_rows(it->batch) * target_row_bytes(column) >= PAST_CACHE_BYTES;
        long begun = brim_paging_begin(&column->paging);
        it->status = fill_column(column, it->piece, brim_batch_row(it->batch, i, it->piece->first),
                                 it->scratch, past_cache, it->error);
        brim_paging_end((brim_paging *)&column->paging, begun);
        if (past_cache) {
            brim_past_cache_flush();
        }
    }
}

static brim_status pad_column(const access *it, size_t index) {
    const array *column = &it->self->columns[index];
    int64_t longest = 0;
    for (size_t i = 0; i < it->piece_count; i++) {
        longest = (int64_t)brim_max(longest, brim_ragged_longest(&column->parts, &it->piece[i]));
    }
    BRIM_TRY(brim_batch_shape(it->batch, index, &longest, it->error));
    brim_ragged ragged = as_ragged(column);
    bool fit = true;
    long begun = brim_paging_begin(&column->paging);
    for (size_t i = 0; i < it->piece_count; i++) {
        const brim_piece *piece = &it->piece[i];
        fit &= brim_ragged_pad(&ragged, piece, longest,
                               brim_batch_row(it->batch, index, piece->first));
    }
    brim_paging_end((brim_paging *)&column->paging, begun);
    return check_fit(column, fit, it->error);
}

static void pad_columns(void *argument) {
    access *it = argument;
    for (size_t i = 0; it->status == BRIM_OK && i < it->self->source.field_count; i++) {
        it->status = is_padded(&it->self->columns[i]) ? pad_column(it, i) : BRIM_OK;
    }
}

static bool is_in_memory(const array *column) {
    return column->data && !column->file.mapping && column->elements;
}

static void digest_columns(void *argument) {
    access *it = argument;
    const array *end = it->self->columns + it->self->source.field_count;
    size_t rows = (size_t)it->self->rows;
    uint64_t bytes = 0;
    for (const array *column = it->self->columns; column != end; column++) {
        bytes += is_in_memory(column) ? rows * column->layout.row_bytes : 0;
    }
    brim_digest_plan(it->digest, bytes, it->self->source.field_count);
    for (const array *column = it->self->columns; column != end; column++) {
        if (is_in_memory(column)) {
            brim_digest_add(it->digest, &column->layout,
                            (brim_rows){column->data, column->stride, .count = rows});
        }
    }
}

static bool has_mappings(const arrays *self) {
    return self->watch.has_mappings || self->has_mapped_parts;
}

/* A change to a file explains any other failure, so it is looked for even then. */
static brim_status read_watched(void (*read)(void *), access *it) {
    const brim_watch *watch = &it->self->watch;
    if (!has_mappings(it->self)) {
        read(it);
    } else if (!brim_run_guarded(read, it)) {
        BRIM_TRY(brim_watch_verify(watch, it->error));
        it->status = BRIM_FAIL(it->error, BRIM_INVALID, "a mapped file cannot be read");
    }
    BRIM_TRY(brim_watch_poll(watch, it->error));
    return it->status;
}

static brim_status fill(const brim_source *source, brim_batch *batch, brim_piece *piece,
                        brim_scratch *scratch, brim_error *error) {
    return read_watched(fill_columns,
                        &(access){(const arrays *)source, batch, piece, scratch, .error = error});
}

static brim_status finish(const brim_source *source, brim_batch *batch, brim_piece *pieces,
                          size_t piece_count, brim_error *error) {
    access padding = {(const arrays *)source, batch, pieces, NULL, piece_count, .error = error};
    return padding.self->has_padding ? read_watched(pad_columns, &padding) : BRIM_OK;
}

static brim_status verify(const brim_source *source, brim_digest *digest, brim_error *error) {
    access sampling = {(const arrays *)source, .digest = digest, .error = error};
    if (has_mappings(sampling.self)) {
        brim_bus_errors_catch();
    }
    BRIM_TRY(brim_watch_verify(&sampling.self->watch, error));
    return read_watched(digest_columns, &sampling);
}

static brim_status count_rows(brim_source *source, int64_t *rows, brim_error *error) {
    (void)error;
    *rows = ((const arrays *)source)->rows;
    return BRIM_OK;
}

static void destroy(brim_source *source) {
    arrays *self = (arrays *)source;
    for (size_t i = 0; i < source->field_count; i++) {
        brim_file_rows_unmap(&self->columns[i].file);
    }
    brim_watch_free(&self->watch);
    free(source);
}

static const brim_source_functions functions = {
    .count = count_rows, .fill = fill, .finish = finish, .destroy = destroy, .verify = verify};

static brim_status check_shape(const brim_column *column, const array *made, brim_error *error) {
    const char *name = made->name;
    if (column->rank < 1 || column->rank > BRIM_MAX_RANK - is_padded(made)) {
        return BRIM_FAIL(error, BRIM_INVALID, "%s has %d axes, and needs 1 to %d", name,
                         column->rank, BRIM_MAX_RANK);
    }
    if (!(column->data || column->file || made->parts.firsts) || !column->shape ||
        !column->strides) {
        return BRIM_FAIL(error, BRIM_INVALID, "%s lacks its data, shape or strides", name);
    }
    for (int axis = 0; axis < column->rank; axis++) {
        if (column->shape[axis] < 0) {
            return BRIM_FAIL(error, BRIM_INVALID, "%s has a negative length on axis %d", name,
                             axis);
        }
    }
    return BRIM_OK;
}

static brim_status plan(array *made, brim_field *field, const brim_column *column,
                        brim_error *error) {
    BRIM_TRY(check_shape(column, made, error));
    brim_conversion *conversion = &made->conversion;
    const char *fault = brim_conversion_plan(conversion, column);
    if (fault) {
        return BRIM_FAIL(error, BRIM_INVALID, "%s %s", made->name, fault);
    }
    if (!brim_layout_plan(&made->layout, column, conversion->source_bytes, conversion->parts)) {
        return BRIM_FAIL(error, BRIM_INVALID, "a row of %s is too large to address", made->name);
    }
    made->elements = made->layout.row_bytes / conversion->source_bytes;
    made->data = column->file ? NULL : column->data;
    made->stride = column->strides[0];
    if (column->file && made->elements && column->shape[0] &&
        !brim_file_rows_plan(&made->file, column, conversion->source_bytes * conversion->parts)) {
        return BRIM_FAIL(error, BRIM_INVALID, "%s reaches outside its file", made->name);
    }
    field->type = column->batch_type;
    field->element_bytes = conversion->target_bytes * conversion->parts;
    int added = is_padded(made); /* the items' own axis */
    field->rank = column->rank + added;
    for (int axis = 1; axis < field->rank; axis++) {
        field->shape[axis] = axis == added ? BRIM_VARIES : column->shape[axis - added];
    }
    if (made->parts.is_text) {
        *field = (brim_field){BRIM_STRING, sizeof(brim_string), .rank = 1};
    }
    return BRIM_OK;
}

static void prepare_parts(arrays *made, array *column, int64_t items, bool has_room) {
    const brim_parts *parts = &column->parts;
    size_t row_bytes = column->layout.row_bytes;
    if (parts->offsets) {
        row_bytes = row_bytes * (size_t)items / brim_max(parts->rows, 1);
        made->source.row_cost += row_bytes;
        made->has_text |= parts->is_text;
        made->has_padding |= !parts->is_text;
    }
    if (parts->mapping_count) {
        brim_bus_errors_catch();
        made->has_mapped_parts = true;
        made->source.row_cost += MAPPED_COST;
        brim_paging_plan(&column->paging, row_bytes, has_room);
    }
    for (size_t i = 0; i < parts->mapping_count; i++) {
        const int64_t *mapping = parts->mappings + 2 * i;
        brim_paging_prepare(&column->paging, (void *)(uintptr_t)mapping[0], (size_t)mapping[1]);
    }
}

/* Files that the page cache cannot hold are not mapped. Their rows wait for a disk anyway, and the
 * tables of a mapping, which the system cannot drop, would grow with them. */
static brim_status open_files(arrays *made, const brim_column *columns, uint64_t mapped_bytes,
                              brim_error *error) {
    uint64_t bytes = mapped_bytes;
    for (size_t i = 0; i < made->source.field_count; i++) {
        const brim_file_rows *file = &made->columns[i].file;
        bytes += brim_min((uint64_t)(file->end - file->start), BRIM_SIZE_MAX);
    }
    bool has_room = bytes && brim_paging_has_room(bytes);
    for (size_t i = 0; i < made->source.field_count; i++) {
        array *column = &made->columns[i];
        if (!columns[i].file) {
            prepare_parts(made, column, columns[i].shape[0], has_room);
            continue;
        }
        if (has_room && column->file.span) {
            column->data = brim_file_rows_map(&column->file);
        }
        if (column->data) {
            brim_paging_plan(&column->paging, column->file.span, has_room);
            brim_paging_prepare(&column->paging, column->file.mapping, column->file.mapped_bytes);
        }
        made->source.row_cost += column->data ? MAPPED_COST : READ_COST;
        BRIM_TRY(brim_watch_add_open(&made->watch, column->name, columns[i].file->descriptor,
                                     column->data != NULL, error));
    }
    return BRIM_OK;
}

static brim_status plan_all(arrays *made, brim_field *fields, const brim_column *columns,
                            const brim_parts *parts, brim_error *error) {
    for (size_t i = 0; i < made->source.field_count; i++) {
        array *column = &made->columns[i];
        column->parts = parts ? parts[i] : (brim_parts){0};
        if (columns[i].name) {
            snprintf(column->name, sizeof column->name, "%s", columns[i].name);
        } else {
            snprintf(column->name, sizeof column->name, "column %zu", i);
        }
        BRIM_TRY(plan(column, &fields[i], &columns[i], error));
        int64_t rows = column->parts.offsets ? column->parts.rows : columns[i].shape[0];
        if (i && rows != made->rows) {
            return BRIM_FAIL(error, BRIM_INVALID, "%s has %" PRId64 " rows, but %s has %" PRId64,
                             column->name, rows, made->columns[0].name, made->rows);
        }
        made->rows = rows;
    }
    return BRIM_OK;
}

brim_status brim_arrays_open(const brim_column *columns, size_t count, brim_source **source,
                             brim_error *error) {
    return brim_arrays_open_parts(columns, NULL, count, 0, source, error);
}

brim_status brim_arrays_open_parts(const brim_column *columns, const brim_parts *parts,
                                   size_t count, uint64_t mapped_bytes, brim_source **source,
                                   brim_error *error) {
    if (!columns || count == 0) {
        return BRIM_FAIL(error, BRIM_INVALID, "a feed needs at least one column");
    }
    arrays *made = calloc(1, sizeof *made + count * (sizeof(array) + sizeof(brim_field)));
    if (!made) {
        return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory for %zu columns", count);
    }
    brim_field *fields = (brim_field *)(made->columns + count);
    made->source = (brim_source){.functions = &functions, .fields = fields, .field_count = count};
    brim_status status = plan_all(made, fields, columns, parts, error);
    if (status == BRIM_OK) {
        status = open_files(made, columns, mapped_bytes, error);
    }
    if (status != BRIM_OK) {
        destroy(&made->source);
        return status;
    }
    *source = &made->source;
    return BRIM_OK;
}

brim_status brim_arrays_watch(brim_source *source, const brim_watched_file *file,
                              brim_error *error) {
    return brim_watch_add(&((arrays *)source)->watch, file, error);
}
