#include "runtime/climb.h"

#include "base/size.h"

#include <string.h>

enum { LEAST_PASSES = 24, LEAST_REQUESTS = 2048, QUARTERS = 4 };
/* A loader may take each array by way of a wider copy, and has only so many of one size. */
enum { MOST_ASKED_FOR_EACH_KEPT = 5, MOST_REQUESTS_TO_LOAD = 512 };

static brim_high since(brim_high earlier, brim_high later) {
    return (brim_high){later.requests - earlier.requests, later.live - earlier.live};
}

static bool is_near(uint64_t value, uint64_t model) {
    return brim_max(value, model) - brim_min(value, model) <= model / 8;
}

/* A pass may be odd now and then, as when garbage is collected. */
static bool repeats_itself(brim_climb *climb, brim_high now) {
    for (size_t i = 0; i < BRIM_CLIMB_PERIODS && i < climb->highs.steps; i++) {
        brim_high pass = since(climb->latest[i], now);
        brim_repeats *run = &climb->repeats[i];
        bool is_alike =
            is_near(pass.live, run->pass.live) && is_near(pass.requests, run->pass.requests);
        if (!is_alike && ++run->odd > run->alike / 4) {
            *run = (brim_repeats){.start = climb->latest[i], .pass = pass};
        }
        run->alike += is_alike;
        if (run->alike >= LEAST_PASSES * (i + 1)) {
            climb->start = run->start;
            return true;
        }
    }
    return false;
}

/* Whether each quarter of these runs kept about as much for each request as the others. */
static bool is_even(const brim_period *runs, size_t quarter) {
    double least = 0;
    double most = 0;
    for (size_t i = 0; i < QUARTERS; i++, runs += quarter) {
        double rate = (double)(runs[quarter].live - runs->live) /
                      (double)brim_max(runs[quarter].ended - runs->ended, 1);
        least = i == 0 || rate < least ? rate : least;
        most = rate > most ? rate : most;
    }
    return most <= 1.5 * least;
}

static bool has_gone_on_evenly(brim_climb *climb) {
    const brim_step_series *highs = &climb->highs;
    const brim_period *last = &highs->runs[highs->count - 1];
    for (size_t quarter = (highs->count - 1) / QUARTERS; quarter >= LEAST_PASSES / QUARTERS;
         quarter -= (quarter + 3) / 4) {
        const brim_period *first = last - QUARTERS * quarter;
        uint64_t least_requests = brim_max(LEAST_REQUESTS, 2 * (last->number - first->number));
        if (last->ended - first->ended >= least_requests && is_even(first, quarter)) {
            climb->start = (brim_high){first->ended, first->live};
            return true;
        }
    }
    return false;
}

bool brim_climb_note(brim_climb *climb, brim_high now, uint64_t size) {
    if (now.live <= climb->latest[0].live) {
        return false;
    }
    bool is_steady = climb->start.live > 0 || repeats_itself(climb, now);
    brim_steps_add(&climb->highs, now.requests, now.live, 0);
    memmove(climb->latest + 1, climb->latest, sizeof climb->latest - sizeof *climb->latest);
    climb->latest[0] = now;
    if (!is_steady && !has_gone_on_evenly(climb)) {
        return false;
    }
    brim_high whole = since(climb->start, now);
    return whole.requests > MOST_REQUESTS_TO_LOAD ||
           whole.requests * size > MOST_ASKED_FOR_EACH_KEPT * whole.live;
}

uint64_t brim_climb_rise(const brim_climb *climb, uint64_t requests) {
    brim_high whole = since(climb->start, climb->latest[0]);
    bool goes_on = requests - climb->latest[0].requests <= whole.requests / 4;
    return climb->start.live > 0 && goes_on ? whole.live : 0;
}
