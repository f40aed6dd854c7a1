#include "runtime/messages.h"

#include "base/error.h"
#include "base/log.h"
#include "base/words.h"
#include "pool/pool.h"

#include <string.h>

#define SIZE BRIM_SIZE_TEXT

atomic_bool brim_expects_steps;

static brim_words name_of(const brim_pool *pool) {
    int ordinal = brim_pool_device(pool)->ordinal;
    return ordinal == BRIM_NO_ORDINAL ? brim_say("the host pool") : brim_say("GPU %d", ordinal);
}

/* A context and its libraries take up to a gigabyte or two, which is nobody's fault. */
static bool is_crowded(const brim_shortage *shortage) {
    double share = shortage->held_outside <= 2 * BRIM_GIB ? 0.6 : 1.0 / 3;
    return (double)shortage->held_outside >= share * (double)shortage->card_total;
}

static brim_words what_set_budget(const brim_shortage *shortage) {
    static const char *const LIMITS[] = {
        [BRIM_SET_BY_CARD] = "",
        [BRIM_SET_BY_JOB_LIMIT] = "the limit given to brim, within ",
        [BRIM_SET_BY_FRAMEWORK] = "the limit set in the framework, within "};
    brim_words words =
        brim_say("%sthe card's %s", LIMITS[shortage->source], SIZE(shortage->card_total));
    bool leaves_headroom =
        shortage->source == BRIM_SET_BY_CARD &&
        shortage->budget + shortage->held_outside + BRIM_LEAST_PAGE_SIZE <= shortage->card_total;
    if (leaves_headroom) {
        brim_say_more(&words, ", less headroom");
    }
    if (shortage->held_outside > 0) {
        brim_say_more(&words, "%s %s that is held outside brim's pool",
                      leaves_headroom ? " and" : ", less", SIZE(shortage->held_outside));
    }
    return words;
}

static brim_words why_refused(const brim_shortage *shortage) {
    if (shortage->source != BRIM_SET_BY_CARD) {
        return brim_say("The job hit a limit of %s that was set for it, not the size of the GPU.",
                        SIZE(shortage->budget));
    }
    if (is_crowded(shortage)) {
        return brim_say("Something else holds %s of the GPU.", SIZE(shortage->held_outside));
    }
    return brim_say(shortage->request > shortage->budget
                        ? "That is more than all the GPU memory that the job may use."
                        : "The job needs more GPU memory than it can get.");
}

static brim_words what_stopped_overflow(const brim_shortage *shortage) {
    const char *otherwise = "or make the model or the batch smaller";
    switch (shortage->stop) {
    case BRIM_STOPPED_BY_SHARED_RAM:
        return brim_say("This GPU's memory is the system's RAM, so there is nowhere to overflow. "
                        "Close other programs, %s.",
                        otherwise);
    case BRIM_STOPPED_BY_SETTING:
        return brim_say("Overflow to host memory is off. Turn it on, %s.", otherwise);
    case BRIM_STOPPED_BY_CAP:
        return brim_say("%s has overflowed to host memory, and the overflow cap is %s. Raise "
                        "--overflow, %s.",
                        SIZE(shortage->on_host), SIZE(shortage->bound), otherwise);
    case BRIM_STOPPED_BY_RAM:
        return brim_say("%s has overflowed to host memory, and only %s more RAM is to spare. Free "
                        "some RAM, %s.",
                        SIZE(shortage->on_host), SIZE(shortage->bound), otherwise);
    case BRIM_STOPPED_BY_RUNG:
        return brim_say("Memory that a program maps itself overflows only to host pages, which are "
                        "not in use here (see brim check). Turn expandable_segments off, %s.",
                        otherwise);
    case BRIM_STOPPED_BY_EXPORT:
        return brim_say(
            "This memory is for other cards or processes to use, so it cannot overflow. "
            "Leave it more of the card with --limit, %s.",
            otherwise);
    case BRIM_STOPPED_BY_PROBE:
        return brim_say("The caller is looking for the end of the card, so nothing overflows.");
    default:
        return brim_say("%s has overflowed to host memory, and the system refused more. Free some "
                        "RAM, %s.",
                        SIZE(shortage->on_host), otherwise);
    }
}

/* Says once that memory climbs steadily: when loading would hardly explain it, or at a refusal,
 * which may end the job. */
static void follow_climb(brim_messages *messages, brim_pool *pool, uint64_t request,
                         bool is_refused) {
    brim_usage usage = brim_pool_read_usage(pool);
    brim_high now = {usage.allocations, brim_usage_live(&usage)};
    pthread_mutex_lock(&messages->lock);
    bool is_due = is_refused || brim_climb_note(&messages->climb, now, request);
    uint64_t rise = brim_climb_rise(&messages->climb, now.requests);
    bool is_news = is_due && rise > 0 && !messages->has_told_climb && !*messages->leaks.leak;
    messages->has_told_climb |= is_news;
    pthread_mutex_unlock(&messages->lock);
    if (is_news) {
        brim_log(BRIM_LOG_NOTICE,
                 "The job may leak: its memory on %s has climbed steadily, by %s so far. Unless it "
                 "is still loading, something keeps tensors from every pass of a loop. brim run "
                 "--trace shows what piles up.",
                 name_of(pool).text, SIZE(rise));
    }
}

void brim_messages_overflowed(brim_messages *messages, brim_pool *pool,
                              const brim_shortage *shortage) {
    /* The summary wants what the job goes on with: not the headroom that it had until now, but for
     * the part that could not be moved. */
    brim_shortage worst = *shortage;
    if (worst.source == BRIM_SET_BY_CARD) {
        brim_pool_stats now;
        brim_pool_read_stats(pool, &now);
        worst.budget = brim_max(now.limit, now.reserved);
    }
    pthread_mutex_lock(&messages->lock);
    bool is_first = messages->worst_overflow.request == 0;
    messages->worst_overflow = worst;
    messages->first_budget = is_first ? shortage->budget : messages->first_budget;
    pthread_mutex_unlock(&messages->lock);
    if (is_first) {
        brim_log(BRIM_LOG_NOTICE,
                 "%s has no room for %s more (%s of %s in use), so the excess overflows to host "
                 "memory. The job goes on, more slowly.",
                 name_of(pool).text, SIZE(shortage->request), SIZE(shortage->in_use),
                 SIZE(shortage->budget));
    }
    if (!brim_expects_steps) {
        follow_climb(messages, pool, shortage->request, false);
    }
}

void brim_messages_refused(brim_messages *messages, brim_pool *pool, const brim_shortage *shortage,
                           brim_error *error) {
    brim_words refusal = brim_say("%s is out of memory: a request for %s was refused.",
                                  name_of(pool).text, SIZE(shortage->request));
    brim_words details =
        brim_say("%s is in use on the card, of a budget of %s (%s).\n%s", SIZE(shortage->in_use),
                 SIZE(shortage->budget), what_set_budget(shortage).text,
                 what_stopped_overflow(shortage).text);
    brim_error_set(error, "%s\n%s", refusal.text, details.text);
    if (shortage->stop == BRIM_STOPPED_BY_PROBE) {
        return;
    }
    follow_climb(messages, pool, shortage->request, true);
    uint64_t allocations = brim_pool_read_usage(pool).allocations;
    pthread_mutex_lock(&messages->lock);
    bool is_told = messages->stops_told & 1U << shortage->stop;
    messages->stops_told |= 1U << shortage->stop;
    messages->refused_size = shortage->request;
    messages->allocations_at_refusal = allocations;
    pthread_mutex_unlock(&messages->lock);
    if (!is_told) {
        brim_log(BRIM_LOG_FAILURE, "%s %s\n%s", refusal.text, why_refused(shortage).text,
                 details.text);
    }
}

void brim_messages_note_step(brim_messages *messages, brim_pool *pool, const brim_step *step) {
    pthread_mutex_lock(&messages->lock);
    const brim_shortage *worst = &messages->worst_overflow;
    bool leaks =
        worst->request > 0 && brim_leak_watch_note(&messages->leaks, step, worst->budget / 256);
    if (messages->climb.highs.steps > 0) {
        messages->climb = (brim_climb){0};
    }
    pthread_mutex_unlock(&messages->lock);
    if (leaks) {
        brim_log(BRIM_LOG_NOTICE,
                 "The job seems to leak: its memory on %s grows by %s with each %s. Something "
                 "keeps tensors from every pass. brim run --trace finds the line that makes them.",
                 name_of(pool).text, SIZE(messages->leaks.rate), messages->leaks.leak);
    }
}

void brim_messages_note_figure(brim_messages *messages, brim_figure_kind kind, uint64_t value) {
    pthread_mutex_lock(&messages->lock);
    messages->figures[kind] = value;
    pthread_mutex_unlock(&messages->lock);
}

void brim_messages_note_offloading(brim_messages *messages, brim_offloading offloading) {
    pthread_mutex_lock(&messages->lock);
    brim_offloading *most = &messages->offloading;
    most->demand = brim_max(most->demand, offloading.demand);
    most->most_buffers = brim_max(most->most_buffers, offloading.most_buffers);
    pthread_mutex_unlock(&messages->lock);
}

/* The job may have needed more outside the steps that were measured. */
static uint64_t peak_of_job(const brim_messages *messages, const brim_usage *usage) {
    return brim_max(messages->offloading.demand,
                    brim_saturating_sub(brim_usage_peak(usage), messages->offloading.most_buffers));
}

static brim_words one_change(const brim_shortage *worst, const brim_overflow_account *account) {
    uint64_t estimate = brim_advice_of_need(account);
    uint64_t need = brim_round_up(estimate + estimate / 50, BRIM_LEAST_PAGE_SIZE);
    uint64_t capacity = worst->card_total - worst->held_outside;
    brim_words change = brim_advice_of_change(account);
    bool is_modelled = account->figures[BRIM_FIGURE_WEIGHTS] > 0;
    if (worst->source != BRIM_SET_BY_CARD && need <= capacity) {
        return brim_say("raise the limit to %s%s%s", SIZE(need), is_modelled ? ", or " : "",
                        is_modelled ? change.text : "");
    }
    return worst->source == BRIM_SET_BY_CARD && is_crowded(worst)
               ? brim_say("stop what else holds the card, or %s", change.text)
               : change;
}

static brim_words closing_words(const brim_messages *messages, const brim_usage *usage,
                                uint64_t peak) {
    const brim_shortage *worst = &messages->worst_overflow;
    uint64_t capacity = worst->card_total - worst->held_outside;
    brim_overflow_account account = {.peak = peak,
                                     .on_host = usage->peak_on_host,
                                     .room = worst->source == BRIM_SET_BY_CARD
                                                 ? brim_min(messages->first_budget, capacity)
                                                 : worst->budget};
    memcpy(account.figures, messages->figures, sizeof account.figures);
    /* A leak is the cause if it accounts for a good part of the overflow. It mostly lies idle. */
    const brim_leak_watch *leaks = &messages->leaks;
    if (*leaks->leak && leaks->highest - leaks->lowest >= account.on_host / 4) {
        return brim_say("For full speed, stop the leak of %s with each %s.", SIZE(leaks->rate),
                        leaks->leak);
    }
    brim_words words = brim_say("For full speed, ");
    uint64_t rise = brim_climb_rise(&messages->climb, usage->allocations);
    if (rise > 0 && rise >= account.on_host / 4) {
        brim_say_more(
            &words, "stop the leak: its memory was still climbing at the end. If that is meant, ");
    }
    brim_say_more(&words, "%s.", one_change(worst, &account).text);
    brim_words parts = brim_advice_of_peak(&account);
    if (*parts.text) {
        brim_say_more(&words, "\n%s\n%s", parts.text, brim_advice_of_bus(&account).text);
    }
    return words;
}

void brim_messages_summarize(brim_messages *messages, brim_pool *pool) {
    brim_usage usage = brim_pool_read_usage(pool);
    pthread_mutex_lock(&messages->lock);
    brim_shortage worst = messages->worst_overflow;
    bool ended_on_refusal =
        messages->refused_size > 0 && messages->allocations_at_refusal == usage.allocations;
    bool has_copies = messages->offloading.most_buffers > 0;
    uint64_t peak = peak_of_job(messages, &usage);
    brim_words closing = closing_words(messages, &usage, peak);
    /* The job may have grown further at a time when it had more room. */
    peak = brim_max(brim_min(peak, worst.budget + usage.peak_on_host), messages->offloading.demand);
    pthread_mutex_unlock(&messages->lock);
    if (worst.request == 0 || ended_on_refusal) {
        return;
    }
    brim_log(
        BRIM_LOG_NOTICE, "%s overflowed by up to %s at a peak of %s, %s a budget of %s (%s). %s%s",
        name_of(pool).text, SIZE(usage.peak_on_host), SIZE(peak),
        peak > worst.budget ? "past" : "which with the gaps between its blocks filled",
        SIZE(worst.budget), what_set_budget(&worst).text,
        has_copies ? "The overflow includes the copies that offloading keeps. " : "", closing.text);
}
