#include "runtime/advice.h"

#include "base/size.h"

#include <inttypes.h>

#define SIZE BRIM_SIZE_TEXT

/* What sixteen lanes of PCIe 4 carry in practice. */
enum { BUS_GB_PER_SECOND = 24 };
enum { LEAST_SLACK = 6 }; /* percent */

static uint64_t bytes_of_model(const uint64_t *figures) {
    return figures[BRIM_FIGURE_WEIGHTS] + figures[BRIM_FIGURE_GRADIENTS] +
           figures[BRIM_FIGURE_OPTIMIZER_STATE];
}

/* What else lasts from step to step, such as a data set, if that is more than the model. */
static uint64_t bytes_besides(const uint64_t *figures) {
    uint64_t besides = brim_saturating_sub(figures[BRIM_FIGURE_FIXED], bytes_of_model(figures));
    return besides > bytes_of_model(figures) ? besides : 0;
}

static void add_part(brim_words *words, uint64_t bytes, const char *name) {
    if (bytes > 0) {
        brim_say_more(words, "%s of %s, ", SIZE(bytes), name);
    }
}

brim_words brim_advice_of_peak(const brim_overflow_account *account) {
    const uint64_t *figures = account->figures;
    if (figures[BRIM_FIGURE_WEIGHTS] == 0) {
        return (brim_words){""};
    }
    uint64_t known = bytes_of_model(figures) + bytes_besides(figures);
    brim_words words = brim_say("The peak holds ");
    add_part(&words, figures[BRIM_FIGURE_WEIGHTS], "weights");
    add_part(&words, figures[BRIM_FIGURE_OPTIMIZER_STATE], "optimizer state");
    add_part(&words, figures[BRIM_FIGURE_GRADIENTS], "gradients at most");
    add_part(&words, bytes_besides(figures), "other tensors that outlast a step");
    brim_say_more(&words, "and %s of activations and all else.",
                  SIZE(brim_saturating_sub(account->peak, known)));
    return words;
}

/* Weights that are not trained are only read, and a step leaves most of a data set alone. */
brim_words brim_advice_of_bus(const brim_overflow_account *account) {
    const uint64_t *figures = account->figures;
    if (figures[BRIM_FIGURE_WEIGHTS] == 0) {
        return (brim_words){""};
    }
    bool is_only_read =
        figures[BRIM_FIGURE_GRADIENTS] == 0 && figures[BRIM_FIGURE_WEIGHTS] > account->room;
    uint64_t in_use = brim_saturating_sub(account->peak, bytes_besides(figures));
    uint64_t bytes = brim_min(account->on_host, in_use) * (is_only_read ? 1 : 2);
    double milliseconds = (double)bytes / (BUS_GB_PER_SECOND * 1e6);
    return brim_say("By estimate, %s crosses the bus in a step, which takes %.*f ms at PCIe 4's %d "
                    "GB/s. Kernels that read it again take longer.",
                    SIZE(bytes), milliseconds < 10, milliseconds, BUS_GB_PER_SECOND);
}

/* The part of the peak that is taken to be in proportion to the batch, with `spare` percent more:
 * another batch leaves other gaps between its blocks. */
static uint64_t bytes_for_batch(const brim_overflow_account *account, uint64_t fixed,
                                uint64_t spare) {
    const uint64_t *figures = account->figures;
    uint64_t demand = figures[BRIM_FIGURE_DEMAND] ? figures[BRIM_FIGURE_DEMAND] : account->peak;
    uint64_t bytes = brim_saturating_sub(brim_max(demand, figures[BRIM_FIGURE_LEAST]), fixed);
    return bytes + bytes / 100 * brim_min(brim_max(spare, LEAST_SLACK), 100);
}

static double share_beside(const brim_overflow_account *account, uint64_t fixed, uint64_t spare) {
    uint64_t room = account->room - account->room / 100;
    if (room <= brim_max(fixed, account->figures[BRIM_FIGURE_LEAST])) {
        return 0;
    }
    /* Whatever the estimate, this batch did not fit. */
    uint64_t left = room - fixed;
    return (double)left /
           (double)brim_max(bytes_for_batch(account, fixed, spare), left + left / 16);
}

/* A compiler's plan varies in the activations that it keeps, which are at their most before there
 * are any gradients. So the job needs room for one of the two, and not for both. */
static double share_that_fits(const brim_overflow_account *account) {
    const uint64_t *figures = account->figures;
    uint64_t fixed = figures[BRIM_FIGURE_FIXED];
    double with_gradients = share_beside(account, fixed, figures[BRIM_FIGURE_SLACK]);
    double without =
        share_beside(account, brim_saturating_sub(fixed, figures[BRIM_FIGURE_GRADIENTS]),
                     figures[BRIM_FIGURE_VARIATION]);
    return with_gradients < without ? with_gradients : without;
}

/* The pool's peak has a cache's idle blocks in it, and leaves out the gaps that offloading avoids.
 */
uint64_t brim_advice_of_need(const brim_overflow_account *account) {
    uint64_t demand = account->figures[BRIM_FIGURE_DEMAND];
    uint64_t need = account->peak;
    if (demand > 0) {
        uint64_t fixed = account->figures[BRIM_FIGURE_FIXED];
        need =
            brim_max(brim_min(need, demand + demand / 4),
                     fixed + bytes_for_batch(account, fixed, account->figures[BRIM_FIGURE_SLACK]));
    }
    return brim_round_up(brim_max(need, account->room + account->room / 50), 2 * BRIM_MIB);
}

brim_words brim_advice_of_change(const brim_overflow_account *account) {
    const uint64_t *figures = account->figures;
    uint64_t batch = figures[BRIM_FIGURE_BATCH];
    brim_words card = brim_say("give it %s of GPU memory", SIZE(brim_advice_of_need(account)));
    if (figures[BRIM_FIGURE_WEIGHTS] == 0) {
        return card;
    }
    double share = share_that_fits(account);
    uint64_t smaller = (uint64_t)(share * (double)batch);
    if (smaller > 0) {
        return brim_say("make the batch %" PRIu64 " in place of %" PRIu64, smaller, batch);
    }
    if (batch == 0 && share >= 0.01) {
        return brim_say("make the batch at most %d%% of its size", (int)(100 * share));
    }
    brim_say_more(&card, ": no batch is small enough. Or else %s",
                  share > 0                    ? "make the inputs shorter or smaller"
                  : bytes_besides(figures) > 0 ? "keep less data on the card between steps"
                  : figures[BRIM_FIGURE_OPTIMIZER_STATE] > 0
                      ? "train fewer weights, or use an optimizer with less state"
                      : "use fewer weights, or fewer bits for each");
    return card;
}
