/* The bytes of one file from start to end, decompressed if need be.
 *
 * Files are read and never mapped, so one that shrinks gives an error instead of a signal. Here and
 * in the scanner, BRIM_INVALID means that the content is damaged, and BRIM_UNAVAILABLE that the
 * system could not supply it. */
#ifndef BRIM_RECORDS_INPUT_H
#define BRIM_RECORDS_INPUT_H

#include "brim/records.h"
#include "tfrecord/spool.h"

typedef struct brim_input {
    int descriptor;
    brim_compression compression;
    uint64_t size;      /* of the file, when it was opened */
    uint64_t position;  /* of the next read from the file; the user of a plain one may move it */
    uint64_t base, end; /* of a part: where position 0 is, and the position that reads stop at */
    struct brim_inflater *inflater;
    brim_spool *spool; /* its user may set this, to have the inflated bytes appended to it */
} brim_input;

/* Opens a regular file for reading. */
brim_status brim_file_open(const char *path, int *descriptor, uint64_t *size, brim_error *error);

/* Gets fewer than `size` bytes only where the file ends. */
brim_status brim_file_read(int descriptor, uint64_t offset, uint8_t *target, size_t size,
                           size_t *got, brim_error *error);

/* Tells the compression from the content. */
brim_status brim_input_open(brim_input *input, const char *path, brim_error *error);

/* Reads a part of an open file as a plain file. */
brim_status brim_input_open_part(brim_input *input, int descriptor, uint64_t base, uint64_t size,
                                 brim_error *error);

/* Gets from 1 to `size` bytes, or 0 at the end. Damage is reported once the bytes before it have
 * been read. */
brim_status brim_input_read(brim_input *input, uint8_t *target, size_t size, size_t *got,
                            brim_error *error);

void brim_input_close(brim_input *input);

#endif
