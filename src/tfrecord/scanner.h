/* The records of one file, in turn. */
#ifndef BRIM_RECORDS_SCANNER_H
#define BRIM_RECORDS_SCANNER_H

#include "feed/scratch.h"
#include "tfrecord/error_context.h"
#include "tfrecord/input.h"

typedef struct brim_scanner {
    brim_input input;
    size_t limit; /* on a payload's bytes */
    brim_scratch buffer;
    size_t consumed;  /* of the buffer */
    size_t read_size; /* how much to ask the input for */
    unsigned hops;    /* over records, without reading them */
    bool is_on_disk;  /* a hop has led out of the page cache */
    brim_place next;
    bool ended;      /* by the file's end, or by a failure that leaves no way to the next record */
    bool past_limit; /* that failure was a length with a sound checksum, and so no damage */
} brim_scanner;

typedef struct brim_record {
    const uint8_t *payload; /* valid until the scanner's next call */
    size_t size;
    brim_place place;
} brim_record;

/* Borrows `path`. */
brim_status brim_scanner_open(brim_scanner *scanner, const char *path, size_t limit,
                              brim_error *error);

/* The same for a compressed file whose inflated bytes are in an open one, from `base` on. */
brim_status brim_scanner_open_copy(brim_scanner *scanner, const char *path, size_t limit,
                                   int descriptor, uint64_t base, uint64_t size, brim_error *error);

/* The size that the next record claims, or 0 if that cannot be read. */
size_t brim_scanner_peek(brim_scanner *scanner);

/* Gives the next record, or sets `ended`. Without `wanted`, only the frame is checked and the
 * payload is NULL. A failure names the place; reading may go on after it unless `ended` is set. */
brim_status brim_scanner_next(brim_scanner *scanner, bool wanted, brim_record *record,
                              brim_error *error);

void brim_scanner_close(brim_scanner *scanner);

/* Fails unless the payload is followed by its checksum. */
brim_status brim_payload_check(const uint8_t *payload, size_t size, brim_error *error);

#endif
