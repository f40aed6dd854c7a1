#include "explain/read/passage.h"

#include "base/size.h"

#include <ctype.h>
#include <string.h>

enum { LABEL = 48 };        /* in characters */
enum { MOST_NUMBERS = 24 }; /* bounds the work on a log that repeats itself */

/* A terminal's wrap leaves a plain word, or the rest of one, where a new line has a prefix. */
static bool starts_line(const log_window *window, size_t at) {
    if ((window->gaps[at] & (GAP_LINE | GAP_END)) != GAP_LINE) {
        return window->gaps[at] & GAP_LINE;
    }
    size_t end = at + 1;
    while (islower((uint8_t)window->text[end]) && !window->gaps[end] && end < at + LABEL) {
        end++;
    }
    return !islower((uint8_t)window->text[at]) || !window->gaps[end];
}

void passage_take(const log_match *match, passage_extent extent, passage *out) {
    const log_window *window = out->window = match->window;
    size_t at = match->start;
    while (at > match->start - PASSAGE_BEFORE && !starts_line(window, at)) {
        at--;
    }
    size_t length = out->phrase = out->noun = 0;
    for (; at < match->start + PASSAGE_AFTER && window->text[at]; at++) {
        out->source[length] = at;
        bool is_in_phrase = at > match->start && at < match->end;
        if (length > 0 && !is_in_phrase && starts_line(window, at)) {
            if (extent == PASSAGE_LINE) {
                break;
            }
            out->text[length++] = '\n';
        } else if (length == 0 || window->gaps[at] & GAP_BLANK) {
            out->text[length++] = ' ';
        }
        out->phrase = at <= match->start ? length : out->phrase;
        out->noun = at <= brim_max(match->text_end, match->start) ? length : out->noun;
        out->source[length] = at;
        char letter = window->text[at];
        out->text[length++] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    out->text[length] = '\0';
    out->line_end = strcspn(out->text, "\n");
}

/* `words` has a bar after each. Returns the last place in [start, end) at which one stands. */
static const char *find_last(const char *start, const char *end, const char *words) {
    const char *last = NULL;
    for (size_t length; (length = strcspn(words, "|")) > 0; words += length + 1) {
        for (const char *at = start; (at = memmem(at, (size_t)(end - at), words, length)); at++) {
            last = !last || at > last ? at : last;
        }
    }
    return last;
}

/* Moves `*at` past the first of `words` that stands there. */
static bool skip(const char **at, const char *words) {
    for (size_t length; (length = strcspn(words, "|")) > 0; words += length + 1) {
        if (strncmp(*at, words, length) == 0) {
            *at += length;
            return true;
        }
    }
    return false;
}

bool passage_line_has(const passage *message, const char *words) {
    return find_last(message->text, message->text + message->line_end, words) != NULL;
}

bool passage_is_hypothetical(const passage *message) {
    const char *phrase = message->text + message->phrase;
    const char *sentence = find_last(message->text, phrase, ". |: |] |");
    return find_last(sentence ? sentence : message->text, phrase,
                     " if | avoid| prevent| may | might | can | will | risk| case of | except | "
                     "lead to |") != NULL;
}

/* As in "2 GiB free", but not "2 GiB free: 1 GiB", where the word labels the next figure. */
static role role_from_after(const char *at) {
    static const char *const WORDS[NO_ROLE] = {
        [REQUEST] = "requested|required|needed|",
        [AVAILABLE] = "free|available|remaining|left|",
        [IN_USE] = "allocated|in use|used|",
        [TOTAL] = "total|capacity|",
        [LIMIT] = "limit|",
    };
    while (skip(&at, " |)|of |gpu |memory |vram |is |are |was |were |has been |already |")) {
    }
    for (role each = 0; each < NO_ROLE; each++) {
        if (skip(&at, WORDS[each])) {
            while (skip(&at, " |memory|size|bytes|is |")) {
            }
            return *at == ':' || *at == '=' || isdigit((uint8_t)*at) ? NO_ROLE : each;
        }
    }
    return NO_ROLE;
}

static role role_from_before(const char *start, const char *end) {
    static const char *const WORDS[NO_ROLE] = {
        [REQUEST] =
            "request|requir|need|tried|trying|allocate |allocati|reserve |reserving|alloc |alloc(|",
        [AVAILABLE] = "free|avail|remaining|",
        [IN_USE] = "allocated|in use|used|usage|",
        [TOTAL] = "total|capacity|",
        [LIMIT] = "limit|maximum|capped|",
    };
    role nearest = NO_ROLE;
    const char *place = NULL;
    for (role each = 0; each < NO_ROLE; each++) {
        const char *found = find_last(start, end, WORDS[each]);
        if (found && (!place || found > place)) {
            nearest = each;
            place = found;
        }
    }
    return nearest;
}

/* Whether the word before a bare number says that it counts bytes. */
static bool counts_bytes(const char *start, const char *number) {
    static const char COUNTS[] = "size|bytes|memory|requested|needed|free|available|total|toobig|";
    const char *at = find_last(start, number, COUNTS);
    if (at && at[-1] != '_' && skip(&at, COUNTS)) {
        while (skip(&at, " |:|=|(|of |is |was |")) {
        }
    }
    return at == number;
}

/* Reads the size at `*at` and moves past it. Its label starts no earlier than `from`. */
static role read_size(const passage *message, size_t from, size_t *at, uint64_t *bytes) {
    const char *text = message->text;
    const char *number = text + *at;
    log_match size = {.window = message->window, .end = message->source[*at]};
    match_next(&size, "%z");
    match_next(&size, "-byte");
    while (text[*at] && (isspace((uint8_t)text[*at]) || message->source[*at] < size.end)) {
        ++*at;
    }
    *bytes = size.values[0];
    bool has_unit = isalpha((uint8_t)message->window->text[size.end - 1]);
    bool goes_on = !message->window->gaps[size.end] &&
                   (isalnum((uint8_t)text[*at]) ||
                    (text[*at] && strchr("-:/.", text[*at]) && isdigit((uint8_t)text[*at + 1])));
    bool has_fraction = memchr(number, '.', (size_t)(text + *at - number)) != NULL;
    const char *noun = text + *at;
    bool counts_things = skip(&noun, "token|block|slot|page|element|item|row|");
    if (!has_unit &&
        (goes_on || has_fraction || counts_things || !counts_bytes(text + from, number))) {
        return NO_ROLE;
    }
    bool is_on_line = number < text + message->line_end;
    role found = has_unit ? role_from_after(text + *at) : NO_ROLE;
    if (found == NO_ROLE) {
        const char *label =
            is_on_line || number < text + from + LABEL ? text + from : number - LABEL;
        found = role_from_before(label, number);
    }
    if (found == NO_ROLE && is_on_line &&
        (number > text + message->phrase || counts_bytes(text + from, number))) {
        found = REQUEST;
    }
    return *bytes >= LEAST_SIZE || found == AVAILABLE ? found : NO_ROLE;
}

/* A line that does so goes on from the one before. */
static bool starts_with_size(const passage *message, size_t at) {
    log_match size = {.window = message->window, .end = message->source[at]};
    return match_next(&size, "%z") && message->window->text[size.end - 1] == 'B' &&
           at == message->line_end + 1;
}

bool passage_read_sizes(const passage *message, brim_figure sizes[NO_ROLE]) {
    const char *text = message->text;
    bool any = false;
    size_t from = 0;
    for (size_t at = 1, numbers = 0; text[at] && numbers < MOST_NUMBERS;) {
        bool starts_label = (text[at - 1] == '\n' && !starts_with_size(message, at)) ||
                            (at == message->noun && at > message->phrase);
        from = starts_label ? at : from;
        if (!isdigit((uint8_t)text[at]) || !strchr(" \n([=:,~", text[at - 1])) {
            at++;
            continue;
        }
        numbers++;
        uint64_t bytes;
        bool is_on_line = at < message->line_end;
        role found = read_size(message, from, &at, &bytes);
        if (found != NO_ROLE) {
            sizes[found] = brim_either(sizes[found], brim_known(bytes));
            any |= is_on_line;
            from = at;
        }
        /* "usage: 7 GiB/8 GiB" */
        log_match whole = {.window = message->window, .end = text[at] ? message->source[at] : 0};
        if ((found == IN_USE || found == AVAILABLE) && text[at] && match_next(&whole, "/%z") &&
            whole.values[0] >= bytes) {
            sizes[TOTAL] = brim_either(sizes[TOTAL], brim_known(whole.values[0]));
        }
    }
    return any;
}
