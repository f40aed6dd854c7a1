#include "tfrecord/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/size.h"

/* All sources together keep at most this many files open, and at most this part of what the
 * process may have. Other files are opened for each read. Under a shuffle every file is as likely
 * to come next, so no order of eviction would do better. */
enum { MOST_KEPT = 512, KEPT_SHARE = 4 };
static atomic_uint kept_descriptors;

enum { MOST_COPIED_BYTES = 64 * 1024 * 1024 };
static atomic_size_t copied_bytes;

enum { SAMPLED_FILES = 16 };

static brim_status look_at(brim_files *files, size_t number, brim_error *error) {
    brim_file *file = &files->each[number];
    brim_scanner scanner;
    BRIM_TRY(brim_scanner_open(&scanner, file->path, files->limit, error));
    const char *fault = brim_file_version_read(&file->version, scanner.input.descriptor);
    file->size = file->version.size;
    file->is_compressed = scanner.input.compression != BRIM_PLAIN;
    files->compressed_bytes += file->is_compressed ? file->size : 0;
    if (number < SAMPLED_FILES) {
        files->typical_bytes = brim_max(files->typical_bytes, brim_scanner_peek(&scanner));
    }
    brim_scanner_close(&scanner);
    return fault ? BRIM_FAIL(error, BRIM_UNAVAILABLE, "cannot read %s: %s",
                             brim_show_text(file->path).text, fault)
                 : BRIM_OK;
}

brim_status brim_files_open(brim_files *files, const brim_records_options *options,
                            brim_error *error) {
    *files = (brim_files){
        .limit = options->max_record_bytes ? options->max_record_bytes : BRIM_DEFAULT_RECORD_BYTES,
        .skip_damaged = options->skip_damaged,
    };
    if (files->limit > BRIM_MAX_RECORD_BYTES) {
        return BRIM_FAIL(error, BRIM_INVALID, "max_record_bytes must be below 2 GiB");
    }
    if (options->path_count == 0) {
        return BRIM_FAIL(error, BRIM_INVALID, "there are no files to read");
    }
    files->each = calloc(options->path_count, sizeof *files->each);
    for (size_t i = 0; i < options->path_count; i++) {
        char *path = files->each ? strdup(options->paths[i]) : NULL;
        if (!path) {
            return BRIM_FAIL(error, BRIM_OUT_OF_MEMORY, "no host memory for a list of files");
        }
        files->each[files->count++] = (brim_file){.path = path, .descriptor = -1};
        BRIM_TRY(look_at(files, i, error));
    }
    files->indexed = !files->compressed_bytes || !options->window_bytes;
    return BRIM_OK;
}

void brim_files_try_index(brim_files *files) {
    int64_t spare = files->indexed ? 0 : brim_spool_spare_bytes();
    if (files->compressed_bytes < (uint64_t)spare) {
        files->indexed = true;
        files->allowance = spare;
        for (size_t i = 0; i < BRIM_MOST_SCANNERS; i++) {
            files->spools[i].allowance = &files->allowance;
        }
    }
}

void brim_files_drop_index(brim_files *files) {
    files->indexed = false;
    for (brim_file *file = files->each; file != files->each + files->count; file++) {
        file->descriptor = -1;
        brim_scratch_free(&file->offsets);
    }
    for (size_t i = 0; i < BRIM_MOST_SCANNERS; i++) {
        brim_spool_close(&files->spools[i]);
    }
}

void brim_files_close(brim_files *files) {
    for (size_t i = 0; i < files->count; i++) {
        brim_file *file = &files->each[i];
        if (file->descriptor >= 0 && !file->is_compressed) {
            close(file->descriptor);
            kept_descriptors--;
        }
        if (file->copy) {
            free(file->copy);
            copied_bytes -= file->size;
        }
        brim_damage *damage = (brim_damage *)file->damage.data;
        for (size_t j = 0; j < file->damage.size / sizeof *damage; j++) {
            free(damage[j].message);
        }
        brim_scratch_free(&file->damage);
        brim_scratch_free(&file->offsets);
        free(file->path);
    }
    free(files->each);
    for (size_t i = 0; i < BRIM_MOST_SCANNERS; i++) {
        brim_spool_close(&files->spools[i]);
    }
}

brim_status brim_files_verify(const brim_files *files, brim_error *error) {
    for (brim_file *file = files->each; file != files->each + files->count; file++) {
        const char *change =
            brim_file_version_at_path(brim_file_version_verify, &file->version, file->path);
        if (change) {
            return BRIM_FAIL(error, BRIM_INVALID, BRIM_CHANGED_FORMAT,
                             brim_show_text(file->path).text, change);
        }
    }
    return BRIM_OK;
}

brim_status brim_files_confirm(brim_file *file, int descriptor, brim_error *error) {
    const char *change = brim_file_version_poll(&file->version, descriptor);
    return change ? BRIM_FAIL(error, BRIM_INVALID, BRIM_CHANGED_FORMAT, "the file", change)
                  : BRIM_OK;
}

brim_status brim_files_scan(const brim_files *files, brim_file *file, brim_scanner *scanner,
                            brim_error *error) {
    BRIM_TRY(brim_scanner_open(scanner, file->path, files->limit, error));
    brim_status status = brim_error_at(brim_files_confirm(file, scanner->input.descriptor, error),
                                       &scanner->next, error);
    if (status != BRIM_OK) {
        brim_scanner_close(scanner);
    }
    return status;
}

brim_status brim_files_next(const brim_files *files, brim_scanner *scanner, brim_record *record,
                            bool *skipped, brim_error *error) {
    brim_status status = brim_scanner_next(scanner, true, record, error);
    *skipped = status == BRIM_INVALID && files->skip_damaged && !scanner->past_limit;
    if (*skipped) {
        record->payload = NULL;
        return BRIM_OK;
    }
    return status;
}

static bool keep_descriptor(brim_file *file, int descriptor) {
    struct rlimit allowed;
    if (kept_descriptors >= MOST_KEPT || getrlimit(RLIMIT_NOFILE, &allowed) != 0) {
        return false;
    }
    unsigned others = kept_descriptors++;
    int none = -1;
    if (others < allowed.rlim_cur / KEPT_SHARE &&
        atomic_compare_exchange_strong(&file->descriptor, &none, descriptor)) {
        return true;
    }
    kept_descriptors--;
    return false;
}

brim_status brim_files_read(brim_file *file, uint64_t offset, uint8_t *target, size_t size,
                            size_t *got, brim_error *error) {
    const uint8_t *copy = file->copy;
    if (copy && offset + size <= file->size) {
        memcpy(target, copy + offset, size);
        *got = size;
        return BRIM_OK;
    }
    int descriptor = file->descriptor;
    if (descriptor >= 0) {
        return brim_file_read(descriptor, file->base + offset, target, size, got, error);
    }
    BRIM_TRY(brim_file_open(file->path, &descriptor, &(uint64_t){0}, error));
    brim_status status = brim_file_read(descriptor, offset, target, size, got, error);
    if (status == BRIM_OK) {
        status = brim_files_confirm(file, descriptor, error);
    }
    if (status != BRIM_OK || !keep_descriptor(file, descriptor)) {
        close(descriptor);
    }
    return status;
}

/* A failure is left for the read of a record to meet, which can name it. */
void brim_files_copy(brim_file *file) {
    size_t size = file->size;
    if (file->copy_claimed || copied_bytes + size > MOST_COPIED_BYTES ||
        atomic_exchange(&file->copy_claimed, true)) {
        return;
    }
    size_t others = atomic_fetch_add(&copied_bytes, size);
    uint8_t *copy = others + size <= MOST_COPIED_BYTES ? malloc(size) : NULL;
    size_t got;
    if (copy && brim_files_read(file, 0, copy, size, &got, NULL) == BRIM_OK && got == size &&
        (file->is_compressed || file->descriptor < 0 ||
         brim_files_confirm(file, file->descriptor, NULL) == BRIM_OK)) {
        file->copy = copy;
    } else {
        free(copy);
        copied_bytes -= size;
    }
}

brim_file *brim_files_find(const brim_files *files, uint64_t row) {
    brim_file *file = files->each;
    for (size_t count = files->count; count > 1; count -= count / 2) {
        file += file[count / 2].first_row <= row ? count / 2 : 0;
    }
    return file;
}
