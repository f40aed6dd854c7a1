/* The quiet point of a device that never has work queued. */
#ifndef BRIM_TESTS_ALWAYS_QUIET_H
#define BRIM_TESTS_ALWAYS_QUIET_H

#include "pool/pool.h"

static bool always(const brim_device *device) {
    return true;
}

static brim_status enter(brim_device *device, bool *entered, brim_error *error) {
    *entered = true;
    return BRIM_OK;
}

static void leave(brim_pool *torn) {}

static const brim_quiet_point ALWAYS_QUIET = {always, enter, leave};

#endif
