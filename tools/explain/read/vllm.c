/* vLLM's checks at start-up, which stop it before any allocation fails. */
#include "explain/read/reader.h"

static void note_vllm(log_reader *reader, brim_sign sign) {
    reader_see(reader, sign);
    reader_name_framework(reader, LOG_PYTORCH, BY_FAILURE);
    reader->program_seen_at[LOG_VLLM] = reader->position;
}

static void read_no_cache(log_reader *reader, log_match *match, int unused) {
    (void)match, (void)unused;
    note_vllm(reader, BRIM_SAW_NO_KV_CACHE);
}

static void read_longest_sequence(log_reader *reader, log_match *match, int unused) {
    (void)unused;
    note_vllm(reader, BRIM_SAW_NO_KV_CACHE);
    reader->findings->tokens_that_fit = match->values[0];
}

static void read_cache_sizes(log_reader *reader, log_match *match, int unused) {
    (void)unused;
    note_vllm(reader, BRIM_SAW_NO_KV_CACHE);
    reader->loose.request = brim_known(match->values[1]);
    reader->loose.available = brim_known(match->values[2]);
    /* A cache may grow in steps, and the figures are rounded. vLLM's own estimate may follow. */
    double share = (double)match->values[2] / (double)(match->values[1] + 1);
    reader->findings->tokens_that_fit =
        share < 1 ? (uint64_t)(share * (double)match->values[0] * 0.98) / 256 * 256 : 0;
}

/* The first figure has no unit of its own, and is in GiB. */
static void read_free_at_start(log_reader *reader, log_match *match, int unused) {
    (void)unused;
    log_match free = {.window = match->window, .end = match->text_start};
    note_vllm(reader, BRIM_SAW_SHARE_NOT_FREE);
    reader->loose.card_total = brim_known(match->values[0]);
    if (match_next(&free, "%t (%g/")) {
        reader->loose.card_free = brim_known(free.values[0]);
    }
    if (match_next(match, "(%t, %z)")) {
        reader->loose.request = brim_known(match->values[0]);
    }
}

static void read_cropped_start(log_reader *reader, log_match *match, int unused) {
    (void)match, (void)unused;
    note_vllm(reader, BRIM_SAW_SHARE_NOT_FREE);
}

const log_rule VLLM_RULES[] = {
    {"No available memory for the cache blocks", read_no_cache, 0},
    {"tokens that can be stored in KV cache (%n)", read_longest_sequence, 0},
    {"tokens that can be stored in KV cache", read_no_cache, 0},
    {"estimated maximum model length is %n", read_longest_sequence, 0},
    {"max seq len (%n), (%z KV cache is needed, which is larger than the available KV cache memory "
     "(%z",
     read_cache_sizes, 0},
    {"larger than the available KV cache memory", read_no_cache, 0},
    {"Free memory on device %t/%z) on startup is less than desired GPU memory utilization",
     read_free_at_start, 0},
    {"on startup is less than desired GPU memory", read_cropped_start, 0},
    {0},
};
