/* Spares compressed files a second inflation, to infer features or to be read in windows. */
#ifndef BRIM_RECORDS_RECORDS_H
#define BRIM_RECORDS_RECORDS_H

#include "brim/records.h"

/* brim_records_open in two steps. Between them, the source may only be counted or destroyed. If it
 * is counted, features are inferred from what that has inflated. */
BRIM_API brim_status brim_records_open_files(const brim_records_options *options,
                                             brim_source **source, brim_error *error);
BRIM_API brim_status brim_records_plan_columns(brim_source *source, brim_error *error);

/* Before a source is first counted. Counting then keeps what it inflates, but only if the page
 * cache and TMPDIR have room to spare: a disk is slower than inflating again. */
BRIM_API void brim_records_try_copy(brim_source *source);

/* Once it is counted: a random-access source over that copy, or NULL if none was kept. It lives as
 * long as `source`, and destroying it does nothing. */
BRIM_API brim_source *brim_records_copy(brim_source *source);

#endif
