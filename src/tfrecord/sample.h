/* Chooses the records from which features are inferred. */
#ifndef BRIM_RECORDS_SAMPLE_H
#define BRIM_RECORDS_SAMPLE_H

#include "tfrecord/files.h"
#include "tfrecord/schema.h"

/* Fills an empty schema from the first records of files throughout the list. With `has_copy`, the
 * index scan has spooled the compressed ones. */
brim_status brim_sample_features(const brim_files *files, bool has_copy, brim_schema *schema,
                                 brim_error *error);

#endif
