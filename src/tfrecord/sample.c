#include "tfrecord/sample.h"

#include "tfrecord/infer.h"

enum { SAMPLE_BYTES = 256 * 1024 * 1024, SAMPLE_FILES = 1024 };

static brim_status sample_file(const brim_files *files, brim_scanner *scanner, uint64_t bytes,
                               brim_inference *inference, brim_error *error) {
    while (!scanner->ended && scanner->next.offset <= bytes) {
        brim_record record;
        bool skipped;
        BRIM_TRY(brim_files_next(files, scanner, &record, &skipped, error));
        if (record.payload) {
            brim_bytes payload = {record.payload, record.payload + record.size};
            BRIM_TRY(
                brim_error_at(brim_inference_add(inference, payload, error), &record.place, error));
        }
    }
    return BRIM_OK;
}

/* Each file gets an equal share of the bytes that the earlier ones have left. */
static brim_status sample_files(const brim_files *files, bool has_copy, brim_inference *inference,
                                brim_error *error) {
    size_t count = files->count < SAMPLE_FILES ? files->count : SAMPLE_FILES;
    uint64_t spent = 0;
    for (size_t i = 0; i < count && spent < SAMPLE_BYTES; i++) {
        brim_scanner scanner;
        brim_file *file = &files->each[i * files->count / count];
        BRIM_TRY(has_copy && file->is_compressed
                     ? brim_scanner_open_copy(&scanner, file->path, files->limit, file->descriptor,
                                              file->base, file->size, error)
                     : brim_files_scan(files, file, &scanner, error));
        brim_status status =
            sample_file(files, &scanner, (SAMPLE_BYTES - spent) / (count - i), inference, error);
        spent += scanner.next.offset;
        brim_scanner_close(&scanner);
        BRIM_TRY(status);
    }
    return BRIM_OK;
}

brim_status brim_sample_features(const brim_files *files, bool has_copy, brim_schema *schema,
                                 brim_error *error) {
    brim_inference inference = {0};
    brim_status status = sample_files(files, has_copy, &inference, error);
    if (status == BRIM_OK) {
        status = brim_inference_finish(&inference, schema, error);
    }
    brim_inference_free(&inference);
    return status;
}
