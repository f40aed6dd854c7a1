/* TFRecord files as a source: random-access, unless some are compressed and a window is given. */
#include "tfrecord/records.h"

#include <stdlib.h>

#include "tfrecord/columns.h"
#include "tfrecord/entry.h"
#include "tfrecord/index.h"
#include "tfrecord/index_scan.h"
#include "tfrecord/sample.h"
#include "tfrecord/stream.h"
#include "tfrecord/text_check.h"

/* Finding and scanning a record takes about as long as copying this many bytes. */
enum { RECORD_COST = 512 };

/* A way to read the records. */
typedef struct view {
    brim_source source;
    struct records *records;
} view;

typedef struct records {
    view own, copy; /* see brim_records_copy */
    brim_files files;
    brim_index_scan scan;
    brim_schema schema;
    brim_columns columns;
    size_t window_bytes;
} records;

static records *records_of(const brim_source *source) {
    return ((const view *)source)->records;
}

static brim_status count(brim_source *source, int64_t *rows, brim_error *error) {
    records *self = records_of(source);
    return brim_index_scan_advance(&self->scan, &self->files, rows, error);
}

static brim_status add_run(brim_filling *filling, brim_run *run, brim_error *error) {
    while (run->rows) {
        brim_record record;
        BRIM_TRY(brim_run_next(run, &record, error));
        BRIM_TRY(brim_filling_add(filling, &record, error));
    }
    return BRIM_OK;
}

/* Records that the batch will not point into all pass through the same, cached, memory. */
static brim_status fill_from_index(const brim_source *source, brim_batch *batch, brim_piece *piece,
                                   brim_scratch *scratch, brim_error *error) {
    const records *self = records_of(source);
    brim_index_expect(&self->files, piece->rows, piece->count);
    bool borrows = self->columns.borrows;
    size_t kept = borrows ? brim_index_bytes(&self->files, piece->rows, piece->count) : 0;
    brim_filling filling;
    BRIM_TRY(brim_filling_start(&filling, &self->columns, batch, piece, kept, scratch, error));
    size_t taken = scratch->size;
    bool requested = false;
    brim_unconfirmed reads;
    reads.taken = 0;
    for (size_t done = 0; done < piece->count;) {
        brim_run run;
        scratch->size = taken;
        BRIM_TRY(brim_index_read(&self->files, piece->rows + done, piece->count - done, &requested,
                                 borrows ? &piece->kept : scratch, &run, error));
        done += run.rows;
        BRIM_TRY(brim_unconfirmed_add(&reads, &run, error));
        BRIM_TRY(add_run(&filling, &run, error));
    }
    brim_filling_end(&filling, piece);
    return brim_unconfirmed_check(&reads, error);
}

static brim_status fill_from_entries(const brim_source *source, brim_batch *batch,
                                     brim_piece *piece, brim_scratch *scratch, brim_error *error) {
    brim_filling filling;
    BRIM_TRY(brim_filling_start(&filling, &records_of(source)->columns, batch, piece, 0, scratch,
                                error));
    const char *at = piece->kept.data;
    for (size_t i = 0; i < piece->count; i++) {
        brim_record record = brim_entry_record((const brim_entry *)at);
        BRIM_TRY(brim_filling_add(&filling, &record, error));
        at += brim_entry_bytes(record.size);
    }
    brim_filling_end(&filling, piece);
    return BRIM_OK;
}

static brim_status open_stream(brim_source *source, const brim_reading *reading,
                               brim_row_stream **stream, brim_error *error) {
    const records *self = records_of(source);
    return brim_stream_open(&self->files, reading, self->window_bytes, stream, error);
}

static brim_status finish(const brim_source *source, brim_batch *batch, brim_piece *pieces,
                          size_t piece_count, brim_error *error) {
    return brim_columns_finish(&records_of(source)->columns, batch, pieces, piece_count, error);
}

static brim_status verify(const brim_source *source, brim_digest *digest, brim_error *error) {
    (void)digest;
    return brim_files_verify(&records_of(source)->files, error);
}

static void destroy(brim_source *source) {
    records *self = records_of(source);
    if (source == &self->copy.source) {
        return;
    }
    brim_index_scan_free(&self->scan);
    brim_files_close(&self->files);
    brim_schema_free(&self->schema);
    free(self->columns.fields);
    free(self);
}

static const brim_source_functions indexed = {
    .count = count,
    .fill = fill_from_index,
    .finish = finish,
    .destroy = destroy,
    .verify = verify,
};

static const brim_source_functions sequential = {
    .count = count,
    .open = open_stream,
    .take = brim_stream_take,
    .close = brim_stream_close,
    .fill = fill_from_entries,
    .finish = finish,
    .destroy = destroy,
    .verify = verify,
};

static brim_status prepare(records *self, const brim_records_options *options, brim_error *error) {
    for (size_t i = 0; i < options->feature_count; i++) {
        BRIM_TRY(brim_schema_add(&self->schema, &options->features[i], error));
    }
    BRIM_TRY(brim_files_open(&self->files, options, error));
    self->window_bytes = options->window_bytes;
    self->own.source = (brim_source){
        .functions = self->files.indexed ? &indexed : &sequential,
        .row_cost = self->files.typical_bytes + RECORD_COST,
    };
    return BRIM_OK;
}

brim_status brim_records_open_files(const brim_records_options *options, brim_source **source,
                                    brim_error *error) {
    records *made = calloc(1, sizeof *made);
    if (!made) {
        return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory for a source");
    }
    made->own.records = made;
    brim_status status = prepare(made, options, error);
    if (status != BRIM_OK) {
        destroy(&made->own.source);
        return status;
    }
    *source = &made->own.source;
    return BRIM_OK;
}

static bool has_index(const records *self) {
    return self->scan.over && self->scan.status == BRIM_OK && self->files.indexed;
}

brim_status brim_records_plan_columns(brim_source *source, brim_error *error) {
    records *self = records_of(source);
    BRIM_TRY(self->schema.count
                 ? brim_text_check(&self->files, &self->schema, error)
                 : brim_sample_features(&self->files, has_index(self), &self->schema, error));
    BRIM_TRY(brim_columns_plan(&self->columns, &self->schema, error));
    self->own.source.fields = self->columns.fields;
    self->own.source.field_count = self->columns.field_count;
    self->copy = self->own;
    self->copy.source.functions = &indexed;
    return BRIM_OK;
}

brim_status brim_records_open(const brim_records_options *options, brim_source **source,
                              brim_error *error) {
    brim_source *made;
    BRIM_TRY(brim_records_open_files(options, &made, error));
    brim_status status = brim_records_plan_columns(made, error);
    if (status != BRIM_OK) {
        destroy(made);
        return status;
    }
    *source = made;
    return BRIM_OK;
}

void brim_records_try_copy(brim_source *source) {
    brim_files_try_index(&records_of(source)->files);
}

brim_source *brim_records_copy(brim_source *source) {
    records *self = records_of(source);
    return has_index(self) && brim_source_is_sequential(source) ? &self->copy.source : NULL;
}

const brim_feature *brim_records_feature(const brim_source *source, size_t number) {
    const brim_schema *schema = &records_of(source)->schema;
    return number < schema->count ? &schema->specs[number].feature : NULL;
}

bool brim_records_any_compressed(const brim_source *source) {
    return records_of(source)->files.compressed_bytes != 0;
}

const char *brim_records_skipped(const brim_source *source, size_t number) {
    const brim_index_scan *scan = &records_of(source)->scan;
    return scan->over && number < scan->skipped.size / sizeof(char *)
               ? ((const char *const *)scan->skipped.data)[number]
               : NULL;
}
