/* A batch can take less time than waking a thread does. So a waiting thread works instead of
 * sleeping, and the default leaves it a processor for that. */
#include "feed/workers.h"

#include <fenv.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

enum {
    DEFAULT_WORKERS = 8,      /* at most; more than a card's bus can keep up with */
    SPIN_NANOSECONDS = 30000, /* about the cost of sleeping and being woken */
    BILLION = 1000000000,
};

/* Takes the first job off the queue, and as many after it as may go together. Returns the last. */
static brim_job *claim_jobs(brim_workers *workers) {
    brim_job *last = workers->first;
    for (size_t count = 1; count < workers->jobs_per_claim; count++) {
        if (last->pieces > 1 || !last->next || last->next->pieces > 1) {
            break;
        }
        last = last->next;
        last->started = 1;
    }
    workers->first = last->next;
    return last;
}

/* Whether it was the job's last piece to end. */
static bool run_piece(brim_job *job, size_t piece, brim_scratch *scratch) {
    size_t pieces = job->pieces;
    scratch->size = 0;
    job->run(job, piece, scratch);
    bool was_last = pieces == 1 || atomic_fetch_add(&job->finished, 1) + 1 == pieces;
    if (was_last) {
        job->finish(job);
    }
    return was_last;
}

/* Called with the lock held and a job queued. Returns with the lock held. */
static void run_next_piece(brim_workers *workers, brim_scratch *scratch) {
    brim_job *first = workers->first;
    size_t piece = first->started++;
    const brim_job *last = first->started == first->pieces ? claim_jobs(workers) : first;
    pthread_mutex_unlock(&workers->lock);

    bool are_done = run_piece(first, piece, scratch);
    for (brim_job *job = first; job != last;) {
        job = job->next;
        run_piece(job, 0, scratch);
    }

    pthread_mutex_lock(&workers->lock);
    if (are_done) {
        for (brim_job *job = first, *next = NULL; job; job = next) {
            next = job == last ? NULL : job->next; /* a job that is done may be freed */
            atomic_store_explicit(&job->done, true, memory_order_release);
        }
        pthread_cond_broadcast(&workers->job_done);
    }
}

static void *work(void *argument) {
    brim_workers *workers = argument;
    /* A thread inherits its creator's mode, and frameworks flush subnormal numbers to zero. */
    fesetenv(FE_DFL_ENV);
    brim_scratch scratch = {0};
    pthread_mutex_lock(&workers->lock);
    while (workers->first || !workers->stopping) {
        if (workers->first) {
            run_next_piece(workers, &scratch);
        } else {
            pthread_cond_wait(&workers->job_queued, &workers->lock);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    brim_scratch_free(&scratch);
    return NULL;
}

static unsigned default_count(bool wants_help) {
    cpu_set_t allowed;
    /* The call fails only on a machine with more processors than the set holds. */
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        return DEFAULT_WORKERS;
    }
    int count = CPU_COUNT(&allowed) - wants_help;
    return count < 1 ? 1 : count < DEFAULT_WORKERS ? (unsigned)count : DEFAULT_WORKERS;
}

brim_status brim_workers_start(brim_workers *workers, unsigned count, bool wants_help,
                               brim_error *error) {
    if (count > BRIM_MAX_WORKERS) {
        return BRIM_FAIL(error, BRIM_INVALID, "a feed has at most %d threads, not %u",
                         BRIM_MAX_WORKERS, count);
    }
    count = count ? count : default_count(wants_help);
    *workers = (brim_workers){
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .job_queued = PTHREAD_COND_INITIALIZER,
        .wants_help = wants_help,
    };
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&workers->job_done, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (; workers->count < count; workers->count++) {
        brim_status status =
            brim_thread_start(&workers->threads[workers->count], "brim-feed", work, workers, error);
        if (status != BRIM_OK) {
            brim_workers_stop(workers);
            return status;
        }
    }
    return BRIM_OK;
}

void brim_workers_stop(brim_workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->job_queued);
    while (workers->has_helper) {
        pthread_cond_wait(&workers->job_done, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    while (workers->count) {
        pthread_join(workers->threads[--workers->count], NULL);
    }
    brim_scratch_free(&workers->helper_scratch);
}

static bool is_done(const brim_job *job) {
    return atomic_load_explicit(&job->done, memory_order_acquire);
}

/* Called with the lock held. False if there was nothing that this thread could do. */
static bool help(brim_workers *workers) {
    if (!workers->wants_help || !workers->first || workers->has_helper || workers->stopping) {
        return false;
    }
    workers->has_helper = true;
    femode_t mode;
    fegetmode(&mode);
    fesetmode(FE_DFL_MODE);
    run_next_piece(workers, &workers->helper_scratch);
    fesetmode(&mode);
    workers->has_helper = false;
    if (workers->stopping) {
        pthread_cond_broadcast(&workers->job_done);
    }
    return true;
}

void brim_workers_submit(brim_workers *workers, brim_job *first, brim_job *last, bool brief) {
    bool one_piece = first == last && first->pieces == 1;
    pthread_mutex_lock(&workers->lock);
    *(workers->first ? &workers->last->next : &workers->first) = first;
    workers->last = last;
    bool runs_here = brief && workers->first == first;
    while (runs_here && last->started < last->pieces) {
        runs_here = help(workers);
    }
    pthread_mutex_unlock(&workers->lock);
    if (runs_here) {
        return;
    }
    if (one_piece) {
        pthread_cond_signal(&workers->job_queued);
    } else {
        pthread_cond_broadcast(&workers->job_queued);
    }
}

/* Called with the lock held. */
static void rest(brim_workers *workers, const brim_job *job, uint64_t deadline) {
    if (workers->wants_help) {
        pthread_mutex_unlock(&workers->lock);
        uint64_t end = brim_clock_nanoseconds(CLOCK_MONOTONIC) + SPIN_NANOSECONDS;
        while (!is_done(job) && brim_clock_nanoseconds(CLOCK_MONOTONIC) < end) {
        }
        pthread_mutex_lock(&workers->lock);
    }
    if (!is_done(job)) {
        struct timespec until = {(time_t)(deadline / BILLION), (long)(deadline % BILLION)};
        pthread_cond_timedwait(&workers->job_done, &workers->lock, &until);
    }
}

bool brim_workers_wait(brim_workers *workers, const brim_job *job, unsigned milliseconds) {
    if (milliseconds == 0 || is_done(job)) {
        return is_done(job);
    }
    uint64_t deadline =
        brim_clock_nanoseconds(CLOCK_MONOTONIC) + (uint64_t)milliseconds * (BILLION / 1000);
    pthread_mutex_lock(&workers->lock);
    while (!is_done(job) && brim_clock_nanoseconds(CLOCK_MONOTONIC) < deadline) {
        if (!help(workers)) {
            rest(workers, job, deadline);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return is_done(job);
}
