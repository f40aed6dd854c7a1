#include "tfrecord/input.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/size.h"
#include "tfrecord/error_context.h"
#include "tfrecord/frame.h"

typedef struct brim_inflater {
    struct inflate_state state;
    /* ISA-L forgets a gzip header that straddles two reads, unless its caller keeps this. */
    struct isal_gzip_header header;
    bool in_header;
    const char *damage; /* what is wrong with the data that comes next */
    uint8_t compressed[128 * 1024];
} brim_inflater;

brim_status brim_file_open(const char *path, int *descriptor, uint64_t *size, brim_error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat facts = {0};
    const char *cause = opened < 0 || fstat(opened, &facts) != 0 ? strerror(errno)
                        : S_ISREG(facts.st_mode)                 ? NULL
                                                                 : "it is not a regular file";
    if (cause) {
        if (opened >= 0) {
            close(opened);
        }
        return BRIM_FAIL(error, BRIM_UNAVAILABLE, "cannot open %s: %s", brim_show_text(path).text,
                         cause);
    }
    *descriptor = opened;
    *size = (uint64_t)facts.st_size;
    return BRIM_OK;
}

brim_status brim_file_read(int descriptor, uint64_t offset, uint8_t *target, size_t size,
                           size_t *got, brim_error *error) {
    for (*got = 0; *got < size;) {
        ssize_t count = pread(descriptor, target + *got, size - *got, (off_t)(offset + *got));
        if (count == 0) {
            break;
        }
        if (count < 0 && errno != EINTR) {
            return BRIM_FAIL(error, BRIM_UNAVAILABLE, "cannot read the file: %s", strerror(errno));
        }
        *got += count < 0 ? 0 : (size_t)count;
    }
    return BRIM_OK;
}

/* The checksum comes first, since a plain file's first length may spell either signature. */
static brim_compression detect(const uint8_t *head, size_t size) {
    uint64_t length;
    if (size < 3 || (size == BRIM_FRAME_HEAD && brim_frame_length(head, &length))) {
        return BRIM_PLAIN;
    }
    if (head[0] == 0x1F && head[1] == 0x8B && head[2] == 8) {
        return BRIM_GZIP;
    }
    bool zlib = (head[0] & 0x8F) == 8 && (head[0] << 8 | head[1]) % 31 == 0;
    return zlib ? BRIM_ZLIB : BRIM_PLAIN;
}

static void start_member(brim_inflater *inflater, brim_compression compression) {
    isal_inflate_reset(&inflater->state);
    inflater->header = (struct isal_gzip_header){0};
    inflater->in_header = compression == BRIM_GZIP;
    inflater->state.crc_flag = compression == BRIM_GZIP ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB;
}

static brim_status start_input(brim_input *input, const char *path, brim_error *error) {
    uint8_t head[BRIM_FRAME_HEAD];
    size_t got;
    BRIM_TRY(brim_error_at(brim_file_read(input->descriptor, 0, head, sizeof head, &got, error),
                           &(brim_place){.path = path}, error));
    input->compression = detect(head, got);
    if (input->compression == BRIM_PLAIN) {
        return BRIM_OK;
    }
    input->inflater = malloc(sizeof *input->inflater);
    if (!input->inflater) {
        return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory to decompress a file");
    }
    input->inflater->damage = NULL;
    isal_inflate_init(&input->inflater->state);
    start_member(input->inflater, input->compression);
    return BRIM_OK;
}

brim_status brim_input_open(brim_input *input, const char *path, brim_error *error) {
    *input = (brim_input){.end = UINT64_MAX};
    BRIM_TRY(brim_file_open(path, &input->descriptor, &input->size, error));
    brim_status status = start_input(input, path, error);
    if (status != BRIM_OK) {
        close(input->descriptor);
    }
    return status;
}

brim_status brim_input_open_part(brim_input *input, int descriptor, uint64_t base, uint64_t size,
                                 brim_error *error) {
    *input = (brim_input){fcntl(descriptor, F_DUPFD_CLOEXEC, 0), .size = size, .base = base,
                          .end = size};
    return input->descriptor < 0
               ? BRIM_FAIL(error, BRIM_UNAVAILABLE, "cannot read a copy of the records: %s",
                           strerror(errno))
               : BRIM_OK;
}

static brim_status read_file(brim_input *input, uint8_t *target, size_t size, size_t *got,
                             brim_error *error) {
    size = brim_min(size, brim_saturating_sub(input->end, input->position));
    BRIM_TRY(
        brim_file_read(input->descriptor, input->base + input->position, target, size, got, error));
    input->position += *got;
    return BRIM_OK;
}

/* Between members. Zeros may pad a gzip file, as they do on tapes and block devices. */
static const char *find_member(brim_inflater *inflater, brim_compression compression) {
    struct inflate_state *state = &inflater->state;
    if (compression == BRIM_ZLIB) {
        return "other data follows the end of the compressed data";
    }
    while (state->avail_in && *state->next_in == 0) {
        state->avail_in--;
        state->next_in++;
    }
    if (state->avail_in) {
        start_member(inflater, compression);
    }
    return NULL;
}

/* Consumes some input or produces some output. Returns what is wrong, or NULL. */
static const char *advance(brim_inflater *inflater, brim_compression compression) {
    struct inflate_state *state = &inflater->state;
    if (state->block_state == ISAL_BLOCK_FINISH) {
        return find_member(inflater, compression);
    }
    if (inflater->in_header) {
        int result = isal_read_gzip_header(state, &inflater->header);
        inflater->in_header = result != ISAL_DECOMP_OK;
        return result < 0 ? "a gzip header is corrupt" : NULL;
    }
    int result = isal_inflate(state);
    return result == ISAL_DECOMP_OK            ? NULL
           : result == ISAL_INCORRECT_CHECKSUM ? "the compressed data is corrupt: wrong checksum"
                                               : "the compressed data is corrupt";
}

/* Stops at the first output, at damage, or at the end. */
static brim_status inflate_some(brim_input *input, brim_error *error) {
    brim_inflater *inflater = input->inflater;
    struct inflate_state *state = &inflater->state;
    const uint8_t *start = state->next_out;
    while (state->next_out == start && !inflater->damage) {
        size_t got = state->avail_in;
        if (got == 0) {
            BRIM_TRY(
                read_file(input, inflater->compressed, sizeof inflater->compressed, &got, error));
            state->next_in = inflater->compressed;
            state->avail_in = (uint32_t)got;
        }
        /* The last few bytes of the file may wait in ISA-L's bit buffer. */
        if (got == 0 && state->block_state == ISAL_BLOCK_FINISH && state->read_in_length < 8) {
            break;
        }
        inflater->damage = advance(inflater, input->compression);
        if (got == 0 && state->next_out == start && !inflater->damage) {
            if (state->block_state != ISAL_BLOCK_FINISH) {
                inflater->damage = "the file is truncated: its compressed data stops early";
            }
            break;
        }
    }
    return BRIM_OK;
}

brim_status brim_input_read(brim_input *input, uint8_t *target, size_t size, size_t *got,
                            brim_error *error) {
    brim_inflater *inflater = input->inflater;
    if (!inflater) {
        return read_file(input, target, size, got, error);
    }
    if (input->spool) {
        size = brim_min(size, brim_spool_next_write(input->spool));
    }
    struct inflate_state *state = &inflater->state;
    state->next_out = target;
    state->avail_out = (uint32_t)brim_min(size, INT32_MAX);
    for (const uint8_t *reached = NULL; state->avail_out && state->next_out != reached;) {
        reached = state->next_out;
        BRIM_TRY(inflate_some(input, error));
    }
    *got = (size_t)(state->next_out - target);
    if (*got == 0 && inflater->damage) {
        return BRIM_FAIL(error, BRIM_INVALID, "%s", inflater->damage);
    }
    return input->spool ? brim_spool_append(input->spool, target, *got, error) : BRIM_OK;
}

void brim_input_close(brim_input *input) {
    close(input->descriptor);
    free(input->inflater);
}
