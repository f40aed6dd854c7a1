#include "tfrecord/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/size.h"
#include "tfrecord/error_context.h"

enum { BYTES_BETWEEN_LOOKS = 8 << 20, RESERVED_SHARE = 20, BLOCK_BYTES = 256 << 10 };

/* By default, Linux makes a writer wait for the disk once this share of free memory is dirty. */
enum { SPARE_SHARE = 5 };

const char *brim_spool_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}

int64_t brim_spool_spare_bytes(void) {
    struct statfs disk;
    if (statfs(brim_spool_folder(), &disk) != 0) {
        return 0;
    }
    uint64_t free_bytes = disk.f_bavail * (uint64_t)disk.f_frsize;
    return (int64_t)(brim_min(free_bytes, brim_host_memory_read("").available) / SPARE_SHARE);
}

static brim_status refuse(const brim_spool *spool, int cause, brim_error *error) {
    if (spool->allowance) {
        *spool->allowance = -1;
        return BRIM_OK;
    }
    return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY,
                     "%s cannot take an inflated copy of the records (%s): set TMPDIR to a folder "
                     "that can, or give a shuffle window to read them with no copy",
                     brim_show_text(brim_spool_folder()).text, strerror(cause));
}

/* Leaves some of a disk to its other users, and half of RAM to the job if the folder is in RAM. */
static brim_status find_room(const brim_spool *spool, uint64_t bytes, brim_error *error) {
    struct statfs disk;
    if (fstatfs(spool->descriptor, &disk) != 0 || disk.f_blocks == 0) {
        return BRIM_OK;
    }
    uint64_t block = (uint64_t)disk.f_frsize;
    uint64_t reserve = brim_min(disk.f_blocks * block / RESERVED_SHARE, BRIM_GIB);
    bool fits = disk.f_bavail * block >= reserve + bytes;
    if (fits && disk.f_type == TMPFS_MAGIC) {
        brim_host_memory memory = brim_host_memory_read("");
        fits = memory.total == 0 || memory.available >= memory.total / 2 + bytes;
    }
    return fits ? BRIM_OK : refuse(spool, ENOSPC, error);
}

brim_status brim_spool_open(brim_spool *spool, uint64_t expected_bytes, brim_error *error) {
    if (spool->is_open) {
        return BRIM_OK;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/brim-XXXXXX", brim_spool_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) {
        return refuse(spool, errno, error);
    }
    unlink(path);
    spool->is_open = true;
    spool->descriptor = descriptor;
    spool->cleared = BYTES_BETWEEN_LOOKS;
    return expected_bytes > spool->cleared ? find_room(spool, expected_bytes, error) : BRIM_OK;
}

brim_status brim_spool_append(brim_spool *spool, const uint8_t *bytes, size_t size,
                              brim_error *error) {
    if (spool->allowance && atomic_fetch_sub(spool->allowance, (int64_t)size) < (int64_t)size) {
        return BRIM_OK;
    }
    if (spool->size + size > spool->cleared) {
        BRIM_TRY(find_room(spool, size + BYTES_BETWEEN_LOOKS, error));
        spool->cleared = spool->size + size + BYTES_BETWEEN_LOOKS;
        /* Only for speed: each write would otherwise find its room block by block. */
        fallocate(spool->descriptor, FALLOC_FL_KEEP_SIZE, (off_t)spool->size,
                  (off_t)(spool->cleared - spool->size));
    }
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(spool->descriptor, bytes + done, size - done, (off_t)spool->size);
        if (count > 0) {
            done += (size_t)count;
            spool->size += (uint64_t)count;
        } else if (count == 0 || errno != EINTR) {
            return refuse(spool, count == 0 ? ENOSPC : errno, error);
        }
    }
    return BRIM_OK;
}

size_t brim_spool_next_write(const brim_spool *spool) {
    bool is_given_up = spool->allowance && *spool->allowance < 0; /* and grows no more */
    return BLOCK_BYTES - (is_given_up ? 0 : spool->size % BLOCK_BYTES);
}

void brim_spool_close(brim_spool *spool) {
    if (spool->is_open) {
        close(spool->descriptor);
        *spool = (brim_spool){0};
    }
}
