/* A feed's life, and the batches and buffers that go round between it and their holders. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/size.h"
#include "feed/host_buffers.h"
#include "feed/state.h"

enum {
    PIECE_BYTES = 512 * 1024,         /* enough work to hide the cost of claiming it */
    JOINED_PIECES = 4,                /* hide it better, where each thread still gets a piece */
    AHEAD_BYTES_PER_THREAD = 1 << 20, /* enough that no thread runs out, and still in the cache */
    MOST_AHEAD_BYTES = 32 << 20,      /* to give each worker a batch of its own */
    BRIEF_BYTES = 32 * 1024,          /* as quick to copy as a thread is to wake */
    CACHE_LINE = 64,
    FEWEST_AHEAD = 2,
    MOST_AHEAD = 64,
    EXTRA_SPARES = 2, /* beyond the depth; more return to the system */
};

static atomic_uint forks;

static void count_fork(void) {
    forks++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

brim_status brim_feed_check_process(const brim_feed *feed, brim_error *error) {
    if (feed->forks != forks) {
        return BRIM_FAIL(error, BRIM_UNAVAILABLE,
                         "the feed's threads were started before a fork: start again in the child");
    }
    return BRIM_OK;
}

static size_t clamp(size_t value, size_t least, size_t most) {
    return value < least ? least : value > most ? most : value;
}

/* False if a batch, or its row numbers, cannot be addressed. */
static bool size_columns(brim_feed *feed) {
    for (size_t i = 0; i < feed->column_count; i++) {
        const brim_field *field = &feed->source->fields[i];
        size_t bytes = 0;
        bool varies = brim_field_varies(field);
        if (!(varies || brim_field_row_bytes(field, field->shape, &bytes)) ||
            __builtin_mul_overflow(bytes, feed->batch_rows, &bytes) ||
            __builtin_add_overflow(feed->batch_bytes, bytes, &feed->batch_bytes) ||
            feed->batch_bytes > PTRDIFF_MAX) {
            return false;
        }
        feed->columns[i] = (brim_feed_column){.bytes = bytes || varies ? bytes : 1};
    }
    return feed->batch_rows < PTRDIFF_MAX / sizeof(brim_piece) / 2;
}

/* Decides how batches are cut into pieces, and how many are under way. */
static void pace(brim_feed *feed) {
    size_t row_cost =
        sizeof(int64_t) + feed->batch_bytes / feed->batch_rows + feed->source->row_cost;
    size_t threads = feed->workers.count + 1;
    size_t depth = AHEAD_BYTES_PER_THREAD * threads / row_cost / feed->batch_rows;
    size_t affordable = MOST_AHEAD_BYTES / row_cost / feed->batch_rows;
    size_t pieces = 1;
    if (brim_source_is_sequential(feed->source)) {
        depth = clamp(2 * threads, depth, affordable);
    } else {
        pieces += (feed->batch_rows - 1) / (PIECE_BYTES / row_cost + 1);
        pieces = brim_min(pieces, brim_round_up((pieces - 1) / JOINED_PIECES + 1, threads));
        /* A row is never cut, so a few huge ones need more batches to give each thread a piece. */
        depth = pieces < threads ? clamp((threads - 1) / pieces + 2, depth, affordable) : depth;
    }
    feed->piece_rows = (feed->batch_rows - 1) / pieces + 1;
    /* A source with costs of its own may wait for a disk. */
    feed->brief_rows = feed->source->row_cost ? 0 : BRIEF_BYTES / (row_cost + CACHE_LINE);
    feed->depth = clamp(depth, FEWEST_AHEAD, MOST_AHEAD);
    feed->burst = clamp(PIECE_BYTES / row_cost / feed->batch_rows, 1, (feed->depth + 3) / 4);
    if (feed->workers.wants_help) {
        feed->workers.jobs_per_claim =
            clamp(BRIEF_BYTES / (row_cost + CACHE_LINE) / feed->batch_rows, 1,
                  feed->depth / threads / 4 + 1);
    }
}

brim_status brim_feed_create(const brim_feed_options *options, brim_feed **feed,
                             brim_error *error) {
    if (!options->source) {
        return BRIM_FAIL(error, BRIM_INVALID, "a feed needs a source");
    }
    if (options->batch_rows == 0) {
        return BRIM_FAIL(error, BRIM_INVALID, "a batch needs room for at least one row");
    }
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    pthread_once(&watching, watch_forks);
    size_t column_count = options->source->field_count;
    brim_feed *made = malloc(sizeof *made + column_count * sizeof *made->columns);
    if (!made) {
        return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory for a feed");
    }
    *made = (brim_feed){
        .forks = forks,
        .source = options->source,
        .memory = options->memory ? *options->memory : brim_host_buffers,
        .batch_rows = options->batch_rows,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .column_count = column_count,
    };
    bool wants_help = !brim_source_is_sequential(options->source);
    brim_status status =
        size_columns(made)
            ? brim_workers_start(&made->workers, options->threads, wants_help, error)
            : BRIM_FAIL(error, BRIM_INVALID, "a batch of %zu rows is too large to address",
                        made->batch_rows);
    if (status != BRIM_OK) {
        free(made);
        return status;
    }
    pace(made);
    *feed = made;
    return BRIM_OK;
}

brim_status brim_buffer_resize(brim_buffer *buffer, size_t capacity, brim_error *error) {
    const brim_batch_memory *memory = &buffer->feed->memory;
    if (buffer->capacity) {
        memory->give(memory->context, buffer->data, buffer->capacity);
        buffer->capacity = 0;
    }
    if (capacity) {
        BRIM_TRY(memory->take(memory->context, capacity, &buffer->data, error));
        buffer->capacity = capacity;
    }
    return BRIM_OK;
}

/* The functions from here to `unlock_and_collect` are called with the feed's lock held. */

static brim_batch *pop_spare(brim_feed *feed) {
    brim_batch *spare = feed->spares;
    if (spare) {
        feed->spares = spare->next;
        feed->spare_count--;
    }
    return spare;
}

static void push_spare(brim_feed *feed, brim_batch *batch) {
    batch->next = feed->spares;
    feed->spares = batch;
    feed->spare_count++;
}

static brim_buffer *pop_buffer(brim_feed_column *column) {
    brim_buffer *spare = column->spares;
    if (spare) {
        column->spares = spare->next;
        column->spare_count--;
    }
    return spare;
}

static brim_status create_buffer(brim_feed *feed, size_t column, brim_buffer **buffer,
                                 brim_error *error) {
    brim_buffer *made = malloc(sizeof *made);
    if (!made) {
        return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory for a batch");
    }
    *made = (brim_buffer){.feed = feed, .column = column};
    brim_status status = brim_buffer_resize(made, feed->columns[column].bytes, error);
    if (status != BRIM_OK) {
        free(made);
        return status;
    }
    feed->buffers++;
    *buffer = made;
    return BRIM_OK;
}

static void free_buffer(brim_buffer *buffer) {
    if (buffer) {
        brim_buffer_resize(buffer, 0, NULL);
        buffer->feed->buffers--;
        free(buffer);
    }
}

/* Gives a buffer to each column that has none. */
static brim_status equip(brim_feed *feed, brim_batch *batch, brim_error *error) {
    for (size_t i = 0; i < feed->column_count; i++) {
        brim_batch_column_state *column = &batch->columns[i];
        if (!column->buffer) {
            column->buffer = pop_buffer(&feed->columns[i]);
        }
        if (!column->buffer) {
            BRIM_TRY(create_buffer(feed, i, &column->buffer, error));
        }
        column->view.data = column->buffer->data;
    }
    return BRIM_OK;
}

static size_t most_spares(const brim_feed *feed) {
    return feed->destroyed ? 0 : feed->depth + EXTRA_SPARES;
}

static void trim_buffers(brim_feed *feed, size_t column) {
    while (feed->columns[column].spare_count > most_spares(feed)) {
        free_buffer(pop_buffer(&feed->columns[column]));
    }
}

/* Unlocks the feed. A destroyed one keeps no spares, and goes with its last batch or buffer. */
static void unlock_and_collect(brim_feed *feed) {
    while (feed->spare_count > most_spares(feed)) {
        brim_batch *spare = pop_spare(feed);
        for (size_t i = 0; i < feed->column_count; i++) {
            free_buffer(spare->columns[i].buffer);
        }
        brim_batch_free(spare);
    }
    bool unused = feed->destroyed && feed->batches_held == 0 && feed->buffers == 0;
    pthread_mutex_unlock(&feed->lock);
    if (unused) {
        if (feed->memory.close) {
            feed->memory.close(feed->memory.context);
        }
        free(feed);
    }
}

void brim_feed_destroy(brim_feed *feed) {
    if (!feed || brim_feed_check_process(feed, NULL) != BRIM_OK) {
        return;
    }
    brim_workers_stop(&feed->workers);
    pthread_mutex_lock(&feed->lock);
    feed->destroyed = true;
    for (size_t i = 0; i < feed->column_count; i++) {
        trim_buffers(feed, i);
    }
    unlock_and_collect(feed);
}

brim_status brim_feed_take_batch(brim_feed *feed, size_t count, brim_batch **batch,
                                 brim_error *error) {
    pthread_mutex_lock(&feed->lock);
    brim_batch *taken = pop_spare(feed);
    brim_status status = taken ? BRIM_OK : brim_batch_create(feed, &taken, error);
    if (status == BRIM_OK) {
        status = equip(feed, taken, error);
    }
    if (status == BRIM_OK) {
        feed->batches_held++;
    } else if (taken) {
        push_spare(feed, taken);
    }
    pthread_mutex_unlock(&feed->lock);
    if (status == BRIM_OK) {
        brim_batch_reset(taken, count);
        *batch = taken;
    }
    return status;
}

void brim_batch_release(brim_batch *batch) {
    if (!batch || brim_feed_check_process(batch->feed, NULL) != BRIM_OK) {
        return;
    }
    brim_batch_wait(batch, NULL);
    brim_feed *feed = batch->feed;
    pthread_mutex_lock(&feed->lock);
    push_spare(feed, batch);
    feed->batches_held--;
    unlock_and_collect(feed);
}

void brim_buffer_release(brim_buffer *buffer) {
    if (!buffer || brim_feed_check_process(buffer->feed, NULL) != BRIM_OK) {
        return;
    }
    brim_feed *feed = buffer->feed;
    brim_feed_column *column = &feed->columns[buffer->column];
    pthread_mutex_lock(&feed->lock);
    buffer->next = column->spares;
    column->spares = buffer;
    column->spare_count++;
    trim_buffers(feed, buffer->column);
    unlock_and_collect(feed);
}

static brim_status check_rows(const brim_feed *feed, const int64_t *rows, size_t count,
                              brim_error *error) {
    if (brim_source_is_sequential(feed->source)) {
        return BRIM_FAIL(error, BRIM_INVALID, "a sequential source cannot give rows by number");
    }
    if (count > feed->batch_rows) {
        return BRIM_FAIL(error, BRIM_INVALID, "%zu rows do not fit a batch of %zu", count,
                         feed->batch_rows);
    }
    int64_t length;
    BRIM_TRY(brim_source_count_all(feed->source, &length, error));
    for (size_t i = 0; i < count; i++) {
        if (rows[i] < 0 || rows[i] >= length) {
            return BRIM_FAIL(error, BRIM_INVALID, "there is no row %" PRId64 " among %" PRId64,
                             rows[i], length);
        }
    }
    return BRIM_OK;
}

brim_status brim_feed_submit(brim_feed *feed, const int64_t *rows, size_t count, brim_batch **batch,
                             brim_error *error) {
    BRIM_TRY(brim_feed_check_process(feed, error));
    BRIM_TRY(check_rows(feed, rows, count, error));
    BRIM_TRY(brim_feed_take_batch(feed, count, batch, error));
    if (count) {
        memcpy((*batch)->rows, rows, count * sizeof *rows);
    }
    brim_workers_submit(&feed->workers, &(*batch)->job, &(*batch)->job, count <= feed->brief_rows);
    return BRIM_OK;
}
