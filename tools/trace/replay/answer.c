#include "trace/replay/answer.h"

#include <inttypes.h>

brim_status answer_find(const loaded_trace *trace, brim_amount limit, replay_answer *answer,
                        brim_error *error) {
    *answer = (replay_answer){.trace = trace, .has_limit = !brim_amount_is_zero(limit)};
    for (int device = 0; device < BRIM_MAX_DEVICES; device++) {
        const trace_steps *steps = &trace->devices[device];
        replay_result *result = &answer->results[device];
        if (steps->list.count + steps->refusals == 0) {
            continue;
        }
        if (limit.share > 0 && steps->card.size == 0) {
            return BRIM_FAIL(error, BRIM_INVALID,
                             "names no card to take a share of. Give --limit a size, such as 8G");
        }
        BRIM_TRY(answer->has_limit
                     ? replay_within(steps, brim_amount_of(limit, steps->card.size), result, error)
                     : replay_tightest(steps, result, error));
    }
    return BRIM_OK;
}

static brim_words verdict_of(const replay_answer *answer, const replay_result *result) {
    if (!answer->has_limit) {
        return brim_say("Nothing overflows on a card with %s free, or within --limit %" PRIu64 "M.",
                        BRIM_SIZE_TEXT(result->limit), result->limit / BRIM_MIB);
    }
    if (result->overflowed_blocks == 0) {
        return brim_say("Nothing overflows within a limit of %s.", BRIM_SIZE_TEXT(result->limit));
    }
    return brim_say("Within a limit of %s, up to %s overflows to host memory.",
                    BRIM_SIZE_TEXT(result->limit), BRIM_SIZE_TEXT(result->stats.peak_overflowed));
}

static brim_overflow_account account_of(const trace_steps *steps, const replay_result *result) {
    brim_overflow_account account = {
        .peak = result->stats.peak, .on_host = result->stats.peak_overflowed, .room = result->room};
    memcpy(account.figures, steps->figures, sizeof account.figures);
    return account;
}

static void write_advice(const text_sheet *sheet, const brim_overflow_account *account) {
    brim_words peak = brim_advice_of_peak(account);
    if (*peak.text) {
        sheet_say(sheet, peak.text);
    }
    if (*peak.text && account->on_host > 0) {
        sheet_say(sheet, brim_advice_of_bus(account).text);
        sheet_say(sheet, PHRASE("For full speed, %s.", brim_advice_of_change(account).text));
    }
}

/* Only a Keras step outside XLA has gradients that are blocks of their own. */
static bool is_planned_by_grappler(const trace_steps *steps) {
    return steps->figures[BRIM_FIGURE_GRADIENT_SIZE] > 0;
}

/* XLA recomputes to fit the room that it sees, so its requests hold only for about as much. */
static bool may_be_replanned(const trace_steps *steps, const replay_result *result) {
    uint64_t seen = steps->first_budget;
    return steps->has_compiled_steps && !is_planned_by_grappler(steps) &&
           brim_max(seen, result->limit) - brim_min(seen, result->limit) > result->limit / 25;
}

static void write_details(const text_sheet *sheet, const trace_steps *steps,
                          const replay_result *result) {
    const brim_pool_stats *stats = &result->stats;
    sheet_say(sheet,
              PHRASE("At most %s is live at once. Over %s, the pool holds up to %s of the card.",
                     BRIM_SIZE_TEXT(steps->peak), COUNT(stats->allocations, "allocation"),
                     BRIM_SIZE_TEXT(stats->peak_reserved)));
    brim_overflow_account account = account_of(steps, result);
    write_advice(sheet, &account);
    if (!steps->has_tensors && report_is_mostly_direct(steps->direct_at_peak, steps->peak)) {
        sheet_say(sheet, "These blocks came from cuMemAlloc or cuMemCreate. PyTorch and CuPy keep "
                         "idle ones in a "
                         "cache and drop them when the card is full, so they may do with less.");
    }
    if (may_be_replanned(steps, result)) {
        sheet_say(sheet, PHRASE("XLA planned this run for %s, and may need %s on this "
                                "card: to see, trace it again with --limit %" PRIu64 "M.",
                                BRIM_SIZE_TEXT(steps->first_budget),
                                steps->first_budget > result->limit ? "less" : "more",
                                result->limit / BRIM_MIB));
    }
    if (is_planned_by_grappler(steps)) {
        sheet_say(sheet, "On a card this full, TensorFlow swaps differently in each run, which no "
                         "trace foretells: the peak may be a fifth lower or a seventh higher.");
    }
    if (stats->remaps > 0) {
        sheet_say(sheet, PHRASE("It moves idle memory %s (%s in all), and the job waits each time. "
                                "More room avoids that.",
                                COUNT(stats->remaps, "time"), BRIM_SIZE_TEXT(stats->remapped)));
    }
    if (result->moved > 0) {
        sheet_say(sheet,
                  PHRASE("%s of live pages move to host memory, to leave the libraries room.",
                         BRIM_SIZE_TEXT(result->moved)));
    }
    if (steps->refusals > 0) {
        sheet_say(sheet, PHRASE("The job was refused %s, of up to %s, which this leaves out. If "
                                "that stopped it, it needs more: trace it with overflow on.",
                                COUNT(steps->refusals, "request"),
                                BRIM_SIZE_TEXT(steps->largest_refused)));
    }
    if (result->overflowed_blocks > 0) {
        sheet_say(sheet, PHRASE("What overflows is %s, %s of them only in part:",
                                COUNT(result->overflowed_blocks, "block"),
                                COUNT(result->split_blocks, "")));
        sheet_table table = sheet_table_of_sizes(&result->overflow_sizes, true);
        sheet_put_table(sheet, &table);
    }
}

void answer_write(const text_sheet *sheet, const replay_answer *answer) {
    int count = 0;
    for (int device = 0; device < BRIM_MAX_DEVICES; device++) {
        count += answer->results[device].limit > 0;
    }
    for (int device = 0; device < BRIM_MAX_DEVICES; device++) {
        const replay_result *result = &answer->results[device];
        if (result->limit > 0) {
            sheet_verdict(sheet, PAGE_UNKNOWN,
                          PHRASE("%s%s", count > 1 ? PHRASE("GPU %d: ", device) : "",
                                 verdict_of(answer, result).text));
            write_details(sheet, &answer->trace->devices[device], result);
        }
    }
    if (count == 0) {
        sheet_verdict(sheet, PAGE_UNKNOWN, REPORT_OF_NOTHING);
    } else if (!answer->has_limit) {
        sheet_say(sheet, "The CUDA context and other processes need their own room besides.");
    }
    sheet_say_faults(sheet, &answer->trace->source);
}

static json_t *json_of_device(const replay_answer *answer, int device) {
    const trace_steps *steps = &answer->trace->devices[device];
    const replay_result *result = &answer->results[device];
    brim_overflow_account account = account_of(steps, result);
    /* clang-format off */
    return json_pack("{si so sb sI so sI sI sI sI sI sI sI sI so sI sI sI}",
        "device", device,
        "advice", text_or_null(account.on_host ? brim_advice_of_change(&account).text : ""),
        "may_be_replanned", may_be_replanned(steps, result),
        "limit_bytes", JSON_COUNT(result->limit),
        "limit_with_overflow_off_bytes", known_if(!answer->has_limit, result->limit),
        "card_bytes", JSON_COUNT(result->limit),
        "allocations", JSON_COUNT(result->stats.allocations),
        "peak_bytes", JSON_COUNT(steps->peak),
        "peak_held_bytes", JSON_COUNT(result->stats.peak_reserved),
        "peak_overflowed_bytes", JSON_COUNT(result->stats.peak_overflowed),
        "overflowed_blocks", JSON_COUNT(result->overflowed_blocks),
        "split_blocks", JSON_COUNT(result->split_blocks),
        "moved_to_host_bytes", JSON_COUNT(result->moved),
        "sizes_overflowed", report_json_of_sizes(&result->overflow_sizes),
        "remaps", JSON_COUNT(result->stats.remaps),
        "remapped_bytes", JSON_COUNT(result->stats.remapped),
        "refusals", JSON_COUNT(steps->refusals));
    /* clang-format on */
}

json_t *answer_json(const replay_answer *answer) {
    json_t *devices = json_array();
    for (int device = 0; device < BRIM_MAX_DEVICES; device++) {
        if (answer->results[device].limit > 0) {
            devices = array_with(devices, json_of_device(answer, device));
        }
    }
    return json_pack("{so sb so}", "trace", report_json_of_source(&answer->trace->source),
                     "smallest", !answer->has_limit, "devices", devices);
}
