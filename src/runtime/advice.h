/* What a job that overflowed is told of its peak, and the one change that would make it fit. The
 * closing message and `brim replay` share these words. */
#ifndef BRIM_RUNTIME_ADVICE_H
#define BRIM_RUNTIME_ADVICE_H

#include "base/words.h"

#include <stdint.h>

/* What a framework can tell of a job on one card. These numbers are in traces. */
typedef enum brim_figure_kind {
    BRIM_FIGURE_WEIGHTS,
    BRIM_FIGURE_GRADIENTS,
    BRIM_FIGURE_OPTIMIZER_STATE,
    BRIM_FIGURE_FIXED,  /* the part of the peak that a smaller batch would leave as it is */
    BRIM_FIGURE_LEAST,  /* what some moment of a step needs, whatever the batch */
    BRIM_FIGURE_BATCH,  /* a count */
    BRIM_FIGURE_SLACK,  /* the percent that another batch may need beyond its share of the peak */
    BRIM_FIGURE_DEMAND, /* the peak of the tensors themselves, where a cache hides it from the pool
                         */
    BRIM_FIGURE_GRADIENT_SIZE, /* one of several, or 0 if gradients lie within a larger block */
    BRIM_FIGURE_VARIATION, /* the percent by which a compiler's plan for another batch may differ */
    BRIM_FIGURE_KINDS
} brim_figure_kind;

/* In bytes, and 0 where it is not known. */
typedef struct brim_overflow_account {
    uint64_t figures[BRIM_FIGURE_KINDS];
    uint64_t peak;
    uint64_t on_host;
    uint64_t room; /* for a job that does not overflow, and so leaves no headroom */
} brim_overflow_account;

/* Each of these two is a sentence, or empty if the framework has told nothing. */
BRIM_API brim_words brim_advice_of_peak(const brim_overflow_account *account);
BRIM_API brim_words brim_advice_of_bus(const brim_overflow_account *account);

/* The GPU memory in which the job should run as it is. */
BRIM_API uint64_t brim_advice_of_need(const brim_overflow_account *account);

/* Ends a sentence that begins "For full speed, ". */
BRIM_API brim_words brim_advice_of_change(const brim_overflow_account *account);

#endif
