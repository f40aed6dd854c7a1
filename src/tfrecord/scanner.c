#include "tfrecord/scanner.h"

#include <inttypes.h>

#include "base/error.h"
#include "feed/page_cache.h"
#include "tfrecord/frame.h"

/* A read that stays in the processor's cache, and a record that is cheaper to hop than to read. */
enum { READ_BYTES = 256 * 1024, HOP_BYTES = 4096 };

/* A disk reads on through this much in the time of one seek, and leaves it cached for the epoch. */
enum { DISK_HOP_BYTES = 256 * 1024, HOPS_BETWEEN_PROBES = 16 };

brim_status brim_scanner_open(brim_scanner *scanner, const char *path, size_t limit,
                              brim_error *error) {
    *scanner = (brim_scanner){.limit = limit, .read_size = BRIM_FRAME_HEAD, .next.path = path};
    BRIM_TRY(brim_input_open(&scanner->input, path, error));
    scanner->next.inflated = scanner->input.compression != BRIM_PLAIN;
    return BRIM_OK;
}

brim_status brim_scanner_open_copy(brim_scanner *scanner, const char *path, size_t limit,
                                   int descriptor, uint64_t base, uint64_t size,
                                   brim_error *error) {
    *scanner = (brim_scanner){
        .limit = limit, .read_size = BRIM_FRAME_HEAD, .next = {path, .inflated = true}};
    return brim_input_open_part(&scanner->input, descriptor, base, size, error);
}

void brim_scanner_close(brim_scanner *scanner) {
    brim_input_close(&scanner->input);
    brim_scratch_free(&scanner->buffer);
}

brim_status brim_payload_check(const uint8_t *payload, size_t size, brim_error *error) {
    if (!brim_frame_intact(payload, size)) {
        return BRIM_FAIL(error, BRIM_INVALID, "the record is corrupt: wrong checksum of its data");
    }
    return BRIM_OK;
}

static const uint8_t *cursor(const brim_scanner *scanner) {
    return (const uint8_t *)scanner->buffer.data + scanner->consumed;
}

static size_t unread(const brim_scanner *scanner) {
    return scanner->buffer.size - scanner->consumed;
}

/* Reads until `size` bytes are unread or the file ends. The buffer grows as bytes arrive, and not
 * on the word of a length. */
static brim_status fill(brim_scanner *scanner, size_t size, brim_error *error) {
    brim_scratch *buffer = &scanner->buffer;
    if (scanner->consumed) {
        buffer->size = unread(scanner);
        memmove(buffer->data, buffer->data + scanner->consumed, buffer->size);
        scanner->consumed = 0;
    }
    if (size > BRIM_FRAME_HEAD) {
        brim_scratch_trim(buffer, size + READ_BYTES);
    }
    for (size_t got = 1; got && buffer->size < size; buffer->size += got) {
        BRIM_TRY(brim_scratch_reserve(buffer, scanner->read_size, error));
        BRIM_TRY(brim_input_read(&scanner->input, (uint8_t *)buffer->data + buffer->size,
                                 scanner->read_size, &got, error));
    }
    return BRIM_OK;
}

static brim_status truncated(uint64_t present, uint64_t needed, const char *what,
                             brim_error *error) {
    return BRIM_FAIL(error, BRIM_INVALID,
                     "the file is truncated: it ends after %" PRIu64 " of the %" PRIu64
                     " bytes of the %s",
                     present, needed, what);
}

static brim_status read_length(brim_scanner *scanner, uint64_t *length, brim_error *error) {
    if (unread(scanner) < BRIM_FRAME_HEAD) {
        return truncated(unread(scanner), BRIM_FRAME_HEAD, "record's header", error);
    }
    if (!brim_frame_length(cursor(scanner), length)) {
        return BRIM_FAIL(error, BRIM_INVALID, "%s: wrong checksum of its length",
                         scanner->next.record
                             ? "the record is corrupt"
                             : "this is not a TFRecord file (plain, GZIP or ZLIB), "
                               "or its first record is corrupt");
    }
    if (*length > scanner->limit) {
        scanner->past_limit = true;
        return BRIM_FAIL(error, BRIM_INVALID,
                         "its length of %" PRIu64 " bytes is past max_record_bytes, which is %zu",
                         *length, scanner->limit);
    }
    return BRIM_OK;
}

/* Whether to pass over the next frame, which has this size, instead of reading it. */
static bool should_hop(brim_scanner *scanner, size_t size) {
    if (scanner->next.inflated || size < (scanner->is_on_disk ? DISK_HOP_BYTES : HOP_BYTES)) {
        return false;
    }
    /* Far enough on that the system has not read it along with this frame's head. */
    uint64_t later = scanner->next.offset + size + DISK_HOP_BYTES;
    if (scanner->hops++ % HOPS_BETWEEN_PROBES == 0 && later < scanner->input.size) {
        scanner->is_on_disk =
            !brim_file_read_cached(scanner->input.descriptor, later, &(uint8_t){0}, 1);
    }
    return true;
}

/* Moves past a frame that the buffer does not hold in full, or brings it in. */
static brim_status reach_end(brim_scanner *scanner, bool hop, size_t size, brim_error *error) {
    brim_input *input = &scanner->input;
    if (input->compression == BRIM_PLAIN) {
        uint64_t start = scanner->next.offset;
        if (start + size > input->size) {
            return truncated(input->size > start ? input->size - start : 0, size, "record", error);
        }
        if (hop) {
            input->position = start + size;
            scanner->consumed = scanner->buffer.size;
            return BRIM_OK;
        }
    }
    BRIM_TRY(fill(scanner, size, error));
    if (unread(scanner) < size) {
        return truncated(unread(scanner), size, "record", error);
    }
    scanner->consumed += size;
    return BRIM_OK;
}

static brim_status read_frame(brim_scanner *scanner, bool wanted, brim_record *record,
                              brim_error *error) {
    if (unread(scanner) < BRIM_FRAME_HEAD) {
        BRIM_TRY(fill(scanner, BRIM_FRAME_HEAD, error));
        if (unread(scanner) == 0) {
            scanner->ended = true;
            return BRIM_OK;
        }
    }
    uint64_t length;
    BRIM_TRY(read_length(scanner, &length, error));
    size_t size = length + BRIM_FRAME;
    bool hop = !wanted && should_hop(scanner, size);
    scanner->read_size = hop ? BRIM_FRAME_HEAD : READ_BYTES;
    if (unread(scanner) >= size) {
        scanner->consumed += size;
    } else {
        BRIM_TRY(reach_end(scanner, hop, size, error));
    }
    record->size = length;
    if (wanted) {
        record->payload = cursor(scanner) - BRIM_FRAME_TAIL - length;
    }
    scanner->next.record++;
    scanner->next.offset += size;
    return BRIM_OK;
}

size_t brim_scanner_peek(brim_scanner *scanner) {
    uint64_t length;
    bool is_read = fill(scanner, BRIM_FRAME_HEAD, NULL) == BRIM_OK &&
                   read_length(scanner, &length, NULL) == BRIM_OK;
    return is_read ? length : 0;
}

brim_status brim_scanner_next(brim_scanner *scanner, bool wanted, brim_record *record,
                              brim_error *error) {
    *record = (brim_record){.place = scanner->next};
    brim_status status = read_frame(scanner, wanted, record, error);
    if (status != BRIM_OK) {
        scanner->ended = true;
    } else if (record->payload) {
        status = brim_payload_check(record->payload, record->size, error);
    }
    return brim_error_at(status, &record->place, error);
}
