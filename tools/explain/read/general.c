/* A failed allocation in any library's words. A phrase such as "failed to allocate" marks one for
 * sure. Any word of failure on a line that speaks of memory marks one that is only suspected.
 *
 * What is found is kept apart, and counts only where no reader of a known format has figures. */
#include "base/size.h"
#include "explain/read/passage.h"
#include "explain/read/reader.h"

#include <ctype.h>
#include <string.h>

/* In characters. */
enum { LONGEST_KIND = 10, SAME_MESSAGE = 240 };
/* Of one burst: this bounds the work on a log that repeats itself. */
enum { MOST_MESSAGES = 16 };

static void find_place(const passage *message, general_refusal *refusal) {
    bool names_card =
        passage_line_has(message, "cuda|gpu|device|vram|video mem|vulkan|vk::|hip|metal|rmm|"
                                  "cl_mem|d3d|trt|tensorrt|cumem|");
    bool is_pinned = passage_line_has(message, "pinned|cuda_host|mallochost|hostalloc|");
    bool names_host =
        passage_line_has(message,
                         "system memory|host memory|host_memory|hostmemory|cpu buffer|cpu memory|"
                         "heap space|heap out|core/src/alloc.cpp|") ||
        (!names_card && passage_line_has(message, "cpu| ram | ram.| malloc|mmap|errno 12|"));
    if (refusal->place == BRIM_SIGNS && (names_card || is_pinned || names_host)) {
        refusal->place = is_pinned    ? BRIM_SAW_PINNED_REFUSAL
                         : names_host ? BRIM_SAW_HOST_REFUSAL
                                      : BRIM_SAW_CARD_REFUSAL;
    }
}

/* A later line of one failure may give the request to the byte. */
static void add_sizes(general_refusal *refusal, const brim_figure sizes[NO_ROLE]) {
    brim_figure request = sizes[REQUEST];
    if (request.known &&
        (!refusal->request.known ||
         (sizes_agree(refusal->request.bytes, request.bytes) && request.bytes % LEAST_SIZE == 0))) {
        refusal->request = request;
    }
    refusal->available = brim_either(refusal->available, sizes[AVAILABLE]);
    refusal->in_use = brim_either(refusal->in_use, sizes[IN_USE]);
    refusal->total = brim_either(refusal->total, sizes[TOTAL]);
    refusal->limit = brim_either(refusal->limit, sizes[LIMIT]);
}

void read_general_refusal(log_reader *reader, log_match *match, int subject) {
    if (reader->last_message && reader->position < reader->last_message + SAME_MESSAGE &&
        reader->last_message > reader->seen_at[BRIM_SAW_CARD_REFUSAL]) {
        return; /* the tail of a message that another reader has taken as something else */
    }
    if (match->text_end > match->text_start + LONGEST_KIND) {
        match->end = match->start + 1;
        return;
    }
    passage message;
    log_match phrase = *match;
    passage_take(&phrase, PASSAGE_LINE, &message);
    /* The phrase's last word may start another, as in "allocate buffer for kv cache". */
    match->end = match->text_end ? match->text_end : match->end;
    general_refusal *refusal = &reader->general;
    bool recovers = passage_line_has(
        &message,
        "retrying|skipping|falling back|fall back|benign|to use tactic|with oom on device|"
        "will not be available|");
    bool goes_on = refusal->position && reader->position <= refusal->position + READER_FAR &&
                   (recovers || !refusal->recovered);
    if (goes_on && refusal->messages >= MOST_MESSAGES && recovers == refusal->recovered) {
        refusal->position = reader->position;
        return;
    }
    passage_take(&phrase, PASSAGE_WHOLE, &message);
    brim_figure sizes[NO_ROLE] = {0};
    bool has_size = passage_read_sizes(&message, sizes);
    bool is_of_memory =
        subject == OF_MEMORY || has_size ||
        passage_line_has(&message, "mem|buffer|tensor |cache|malloc|vram|workspace|");
    if (!is_of_memory || (!has_size && passage_is_hypothetical(&message))) {
        return;
    }
    if (!goes_on) {
        *refusal = (general_refusal){.place = BRIM_SIGNS};
    }
    refusal->messages++;
    refusal->position = reader->position;
    refusal->recovered = recovers;
    find_place(&message, refusal);
    add_sizes(refusal, sizes);
    reader_hold_phase(reader);
}

/* Whether the match is in the rest of a message that another rule has taken. */
static bool is_in_known_message(const log_reader *reader, const log_match *match) {
    uint64_t known = brim_max(reader->last_message, reader->general.position);
    if (!known || reader->position >= known + SAME_MESSAGE) {
        return false;
    }
    size_t at = match->start - (size_t)(reader->position - known);
    while (at < match->start && !(match->window->gaps[at + 1] & GAP_LINE)) {
        at++;
    }
    return at == match->start;
}

static bool is_over(brim_figure request, brim_figure room) {
    return room.known && request.bytes > room.bytes;
}

static bool starts_word_of_memory(const char *text) {
    static const char STEMS[][9] = {"emory", "EMORY", "lloc", "LLOC", "RAM", "OOM",
                                    "uffer", "ytes",  "iB",   "MB",   "GB",  "esources"};
#pragma GCC unroll 12
    for (size_t i = 0; i < sizeof STEMS / sizeof *STEMS; i++) {
        if (memcmp(text, STEMS[i], 2) == 0 && strncmp(text, STEMS[i], strlen(STEMS[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* A quick look, and only one at each character, since some logs have "error" on every line. */
static bool is_near_memory(log_reader *reader, const log_match *match) {
    const log_window *window = match->window;
    uint64_t from = reader->position - PASSAGE_BEFORE;
    uint64_t at = brim_max(reader->skimmed_until, from);
    for (; at < reader->position + PASSAGE_BEFORE; at++) {
        if (starts_word_of_memory(window->text + (at - window->origin))) {
            reader->memory_word_at = at;
        }
    }
    reader->skimmed_until = at;
    return reader->memory_word_at >= from;
}

/* Bounds the work on a log that is all errors: after a burst, one is read in so many characters. */
static bool may_read_another(log_reader *reader) {
    enum { BURST = 256, CHARACTERS_EACH = 20000 };
    uint64_t paid_until = brim_max(reader->suspicions_paid_until, reader->position);
    if (paid_until >= reader->position + (uint64_t)BURST * CHARACTERS_EACH) {
        return false;
    }
    reader->suspicions_paid_until = paid_until + CHARACTERS_EACH;
    return true;
}

void read_suspected_refusal(log_reader *reader, log_match *match, int is_failure) {
    log_match word = *match;
    match->end = match->start + 1;
    /* As in mean_absolute_error. */
    if (match->window->text[word.start - 1] == '_' && islower(match->window->text[word.start])) {
        return;
    }
    if (is_in_known_message(reader, &word)) {
        return;
    }
    if (is_failure) {
        reader_see(reader, BRIM_SAW_FAILURE_WORD);
    }
    general_refusal *refusal = &reader->suspected;
    bool goes_on = refusal->position && reader->position <= refusal->position + READER_FAR;
    if ((goes_on && refusal->messages >= MOST_MESSAGES) || !is_near_memory(reader, &word)) {
        return;
    }
    if (!may_read_another(reader)) {
        reader_see(reader, BRIM_SAW_UNEXPLAINED_ERROR);
        return;
    }
    passage message;
    passage_take(&word, PASSAGE_WHOLE, &message);
    brim_figure sizes[NO_ROLE] = {0};
    bool has_size = passage_read_sizes(&message, sizes);
    bool is_short = is_over(sizes[REQUEST], brim_either(sizes[AVAILABLE], sizes[LIMIT]));
    bool names_memory =
        passage_line_has(&message, "memory|alloc|vram| ram | ram.| oom|workspace|resources|") &&
        !passage_line_has(&message, "memory access|");
    bool is_of_memory =
        names_memory || (has_size && (is_short || passage_line_has(&message, "buffer|")));
    if (!is_of_memory || passage_line_has(&message, "disk|brim: |") ||
        !(is_failure || (has_size && is_short)) ||
        (!has_size && passage_is_hypothetical(&message))) {
        return;
    }
    if (!goes_on) {
        *refusal = (general_refusal){.place = BRIM_SIGNS};
    }
    refusal->messages++;
    refusal->position = reader->position;
    find_place(&message, refusal);
    if (has_size) {
        add_sizes(refusal, sizes);
    }
    log_match line = {.window = word.window, .end = message.source[1]};
    match_copy_following(&line, NULL, reader->suspected_line, sizeof reader->suspected_line);
    reader_hold_phase(reader);
}

/* Its own figures may prove it. Else it only keeps the verdict from ruling memory out. */
static void conclude_suspicion(log_reader *reader) {
    const general_refusal *refusal = &reader->suspected;
    uint64_t known = brim_max(reader->last_message, reader->general.position);
    bool starts_known_message =
        refusal->position <= known && known < refusal->position + SAME_MESSAGE;
    if (!refusal->position || starts_known_message) {
        return;
    }
    if (!known && is_over(refusal->request, brim_either(refusal->available, refusal->limit))) {
        reader->general = *refusal;
        return;
    }
    reader->seen_at[BRIM_SAW_MEMORY_WORD] = refusal->position;
    memcpy(reader->findings->suspected_line, reader->suspected_line, sizeof reader->suspected_line);
    if (!known && !reader->seen_at[BRIM_SAW_OVERFLOW]) {
        reader->loose.request = refusal->request;
    }
}

/* Whether a reader of a known format has more to say, or tells of a much later failure. */
static bool is_outdone(const log_reader *reader) {
    static const brim_sign OTHERS[] = {BRIM_SAW_HOST_REFUSAL, BRIM_SAW_PINNED_REFUSAL,
                                       BRIM_SAW_LIBRARY_REFUSAL, BRIM_SAW_CONTEXT_REFUSAL,
                                       BRIM_SAW_NO_KV_CACHE};
    const general_refusal *refusal = &reader->general;
    const brim_facts *known = &reader->best->is.facts;
    if (refusal->position > reader->last_message + READER_FAR) {
        return false;
    }
    bool outdone = known->request.known || known->in_use.known || known->bar.known ||
                   reader->last_message > refusal->position + READER_FAR;
    for (size_t i = 0; i < sizeof OTHERS / sizeof *OTHERS; i++) {
        outdone |= reader->seen_at[OTHERS[i]] &&
                   (!refusal->request.known || reader->first_size[OTHERS[i]].known ||
                    reader->loose.request.known);
    }
    return outdone;
}

void general_conclude(log_reader *reader) {
    conclude_suspicion(reader);
    const general_refusal *refusal = &reader->general;
    if (!refusal->position || is_outdone(reader)) {
        return;
    }
    uint64_t end = reader->position;
    reader->position = brim_max(refusal->position, reader->last_message);
    bool was_last_error = reader->seen_at[BRIM_SAW_OTHER_ERROR] < refusal->position &&
                          reader->seen_at[BRIM_SAW_CARD_REFUSAL] <= refusal->position;
    if (refusal->recovered && was_last_error) {
        reader->seen_at[BRIM_SAW_CARD_REFUSAL] = reader->seen_at[BRIM_SAW_OTHER_ERROR] = 0;
        uint64_t late_failure = reader->seen_at[BRIM_SAW_FAILURE_WORD];
        reader_see(reader, BRIM_SAW_OPTIONAL_REFUSAL);
        reader->seen_at[BRIM_SAW_FAILURE_WORD] =
            late_failure > refusal->position ? late_failure : 0;
        reader->loose.request = refusal->request;
    } else if (refusal->place != BRIM_SAW_CARD_REFUSAL && refusal->place != BRIM_SIGNS) {
        reader_see(reader, refusal->place);
        reader->loose.request = refusal->request;
        reader->loose.available = refusal->available;
    } else {
        if (refusal->place == BRIM_SIGNS && !reader->seen_at[BRIM_SAW_CARD_REFUSAL]) {
            reader_see(reader, BRIM_SAW_NO_PLACE);
        }
        reader_see(reader, BRIM_SAW_CARD_REFUSAL);
        reader->best->position = reader->position;
        brim_facts *facts = &reader->best->is.facts;
        bool was_never_free = refusal->request.bytes > reader->most_free_at_start.bytes;
        facts->request = refusal->request;
        facts->available = brim_either(
            refusal->available, was_never_free ? reader->most_free_at_start : (brim_figure){0});
        facts->card_free =
            reader->seen_at[BRIM_SAW_POOL_LIMIT] ? (brim_figure){0} : refusal->available;
        facts->in_use = refusal->in_use;
        facts->card_total = refusal->total;
        facts->limit = refusal->limit;
    }
    reader->position = end;
}

static void read_pool_limit(log_reader *reader, log_match *match, int subject) {
    reader_see(reader, BRIM_SAW_POOL_LIMIT);
    read_general_refusal(reader, match, subject);
    match->end = match->start + 1;
}

/* Most patterns lack their first letter. So they match in either case, and a known format that
 * starts with the same words is found first. A %t is a word or two, as in "out of device memory".
 */
const log_rule GENERAL_RULES[] = {
    {"out of %t Memory", read_general_refusal, OF_MEMORY},
    {"Out of %t Memory", read_general_refusal, OF_MEMORY},
    {"ut-of-memory", read_general_refusal, OF_MEMORY},
    {"ut_of_memory", read_general_refusal, OF_MEMORY},
    {"UT OF MEMORY", read_general_refusal, OF_MEMORY},
    {"UT_OF_MEMORY", read_general_refusal, OF_MEMORY},
    {"out of %t memory", read_general_refusal, OF_MEMORY},
    {"Out of %t memory", read_general_refusal, OF_MEMORY},
    {"Out Of %t Memory", read_general_refusal, OF_MEMORY},
    {"UT_OF_%t_MEMORY", read_general_refusal, OF_MEMORY},
    {"ut of VRAM", read_general_refusal, OF_MEMORY},
    {"ot enough %t memory", read_general_refusal, OF_MEMORY},
    {"ot enough VRAM", read_general_refusal, OF_MEMORY},
    {"ot have enough %t memory", read_general_refusal, OF_MEMORY},
    {"nsufficient %t memory", read_general_refusal, OF_MEMORY},
    {"nsufficient %t Memory", read_general_refusal, OF_MEMORY},
    {"nsufficient VRAM", read_general_refusal, OF_MEMORY},
    {"equires more %t memory", read_general_refusal, OF_MEMORY},
    {"emory is insufficient", read_general_refusal, OF_MEMORY},
    {"enough GPU RAM to fit", read_general_refusal, OF_MEMORY},
    {"than the maximum allowed buffer size", read_general_refusal, OF_MEMORY},
    {"emory exhausted", read_general_refusal, OF_MEMORY},
    {"ErrorMemoryAllocation", read_general_refusal, OF_MEMORY},
    {"ALLOCATION_FAIL", read_general_refusal, OF_MEMORY},
    {"CUDA OOM", read_general_refusal, OF_MEMORY},
    {"GPU OOM", read_general_refusal, OF_MEMORY},
    {"ot an OOM", read_general_refusal, OF_MEMORY},
    {"OOM error", read_general_refusal, OF_MEMORY},
    {"ailed to %t alloc", read_general_refusal, OF_ANYTHING},
    {"ailed to %t Alloc", read_general_refusal, OF_ANYTHING},
    {"ail to alloc", read_general_refusal, OF_ANYTHING},
    {"nable to %t alloc", read_general_refusal, OF_ANYTHING},
    {"ould not alloc", read_general_refusal, OF_ANYTHING},
    {"ouldn't alloc", read_general_refusal, OF_ANYTHING},
    {"annot alloc", read_general_refusal, OF_ANYTHING},
    {"an't alloc", read_general_refusal, OF_ANYTHING},
    {"not be allocated", read_general_refusal, OF_ANYTHING},
    {"rror allocating", read_general_refusal, OF_ANYTHING},
    {"llocation fail", read_general_refusal, OF_ANYTHING},
    {"llocation error", read_general_refusal, OF_ANYTHING},
    {"llocation of %z failed", read_general_refusal, OF_ANYTHING},
    {"llocation of size %z failed", read_general_refusal, OF_ANYTHING},
    {"alloc fail", read_general_refusal, OF_ANYTHING},
    {"Alloc fail", read_general_refusal, OF_ANYTHING},
    {"Maximum pool size exceeded", read_general_refusal, OF_MEMORY},
    {"is smaller than requested bytes", read_pool_limit, OF_MEMORY},
    {"increase --mem-fraction-static", read_pool_limit, OF_MEMORY},

    {"Error", read_suspected_refusal, true},
    {"error", read_suspected_refusal, true},
    {"ERROR", read_suspected_refusal, true},
    {"xception", read_suspected_refusal, true},
    {"ailed", read_suspected_refusal, true},
    {"AILED", read_suspected_refusal, true},
    {"ailure", read_suspected_refusal, true},
    {"Fatal", read_suspected_refusal, true},
    {"fatal", read_suspected_refusal, true},
    {"FATAL", read_suspected_refusal, true},
    {"panic", read_suspected_refusal, true},
    {"Abort", read_suspected_refusal, true},
    {"abort", read_suspected_refusal, true},
    {"annot", read_suspected_refusal, true},
    {"nable to", read_suspected_refusal, true},
    {"ould not", read_suspected_refusal, true},
    {"ouldn't", read_suspected_refusal, true},
    {"xceed", read_suspected_refusal, true},
    {"xhaust", read_suspected_refusal, true},
    {"nsufficient", read_suspected_refusal, true},
    {"enough", read_suspected_refusal, true},
    {"not fit", read_suspected_refusal, true},
    {"too large", read_suspected_refusal, true},
    {"TooLarge", read_suspected_refusal, true},
    {"too big", read_suspected_refusal, true},
    {"TooBig", read_suspected_refusal, true},
    {"greater than", read_suspected_refusal, false},
    {"larger than", read_suspected_refusal, false},
    {"vailable", read_suspected_refusal, false},
    {"but only", read_suspected_refusal, false},
    {0},
};
