#include "explain/read/match.h"

#include "base/printable.h"
#include "base/size.h"
#include "explain/facts.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_TEXT = 120, LONGEST_NUMBER = 24 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Whether the digit at `at` belongs to the number before it. After a line break it does unless it
 * starts a date, a time, a share or a count of steps. */
static bool continues_number(const log_window *window, size_t at) {
    if (!is_digit(window->text[at]) || window->gaps[at] == 0) {
        return is_digit(window->text[at]);
    }
    if ((window->gaps[at] & (GAP_LINE | GAP_END)) != GAP_LINE) {
        return false;
    }
    size_t end = at + 1;
    while (end < at + LONGEST_NUMBER && is_digit(window->text[end]) && window->gaps[end] == 0) {
        end++;
    }
    char after = window->text[end];
    const char *next = window->text + end + 1 + strspn(window->text + end + 1, "0123456789");
    bool has_two_dots = after == '.' && *next == '.' && is_digit(next[1]);
    return window->gaps[end] != 0 ||
           !(after == '-' || after == ':' || after == '/' || after == '%' || has_two_dots);
}

static bool starts_thousands(const log_window *window, size_t at) {
    return window->text[at] == ',' && window->gaps[at + 1] != GAP_BLANK &&
           continues_number(window, at + 1) && continues_number(window, at + 2) &&
           continues_number(window, at + 3) && !continues_number(window, at + 4);
}

static bool read_number(const log_window *window, size_t *at, bool commas, uint64_t *value) {
    if (!is_digit(window->text[*at])) {
        return false;
    }
    size_t last = *at + LONGEST_NUMBER;
    *value = 0;
    do {
        *value = brim_known(*value * 10 + (uint64_t)(window->text[(*at)++] - '0')).bytes;
        *at += commas && starts_thousands(window, *at);
    } while (*at < last && continues_number(window, *at));
    return true;
}

/* Returns the unit's bytes. A lone letter is a unit only where no word goes on from it. */
static double read_unit(const log_window *window, size_t *at) {
    static const char PREFIXES[] = "KMGTPE";
    const char *text = window->text + *at;
    const char *prefix = *text ? strchr(PREFIXES, toupper((uint8_t)*text)) : NULL;
    size_t length = 0;
    if (prefix && tolower((uint8_t)text[1]) == 'b' && !window->gaps[*at + 1] &&
        (window->gaps[*at + 2] || !isalpha((uint8_t)text[2]))) {
        length = 2;
    } else if (prefix && *prefix == *text) {
        bool alone =
            window->gaps[*at] == 0 && (window->gaps[*at + 1] || !isalnum((uint8_t)text[1]));
        length = text[1] == 'i' && text[2] == 'B' ? 3 : text[1] == 'B' ? 2 : alone;
    }
    if (length == 0) {
        *at += strncmp(text, "bytes", 5) == 0 ? 5 : *text == 'B';
        return 1;
    }
    *at += length;
    return (double)(UINT64_C(1) << (10 * (prefix - PREFIXES + 1)));
}

/* `bare_unit` is the bytes that a number without a unit counts in. */
static bool read_size(const log_window *window, size_t *at, double bare_unit, uint64_t *value) {
    if (!read_number(window, at, true, value)) {
        return false;
    }
    double number = (double)*value;
    size_t whole_end = *at;
    if (window->text[*at] == '.' && continues_number(window, *at + 1)) {
        double place = 1;
        for (++*at; *at < whole_end + LONGEST_NUMBER && continues_number(window, *at); ++*at) {
            place /= 10;
            number += place * (window->text[*at] - '0');
        }
    }
    /* NumPy writes "298. GiB". */
    *at += window->text[*at] == '.' && strncmp(window->text + *at + 2, "iB", 2) == 0;
    double unit = read_unit(window, at) * bare_unit;
    if (unit > 1) {
        *value = number * unit < (double)BRIM_FIGURE_MAX ? (uint64_t)(number * unit + 0.5)
                                                         : BRIM_FIGURE_MAX;
    }
    return true;
}

static bool read_address(const log_window *window, size_t *at, uint64_t *value) {
    const char *text = window->text;
    *at += text[*at] == '0' && text[*at + 1] == 'x' ? 2 : 0;
    size_t start = *at;
    for (*value = 0; *at < start + 16 && isxdigit((uint8_t)text[*at]); ++*at) {
        *value = *value << 4 | (uint64_t)((text[*at] & 0xf) + (is_digit(text[*at]) ? 0 : 9));
    }
    return *at > start;
}

/* People stress a figure with Markdown. */
static size_t skip_emphasis(const char *text, size_t at) {
    return at + (text[at] == '`' ? 1 : text[at] == '*' && text[at + 1] == '*' ? 2 : 0);
}

static bool read_value(const log_window *window, size_t *at, char kind, uint64_t *value) {
    *at = skip_emphasis(window->text, *at);
    return kind == 'n'   ? read_number(window, at, false, value)
           : kind == 'z' ? read_size(window, at, 1, value)
           : kind == 'g' ? read_size(window, at, (double)BRIM_GIB, value)
                         : read_address(window, at, value);
}

/* Matches up to the pattern's end or its next %t, and returns that place, or NULL. */
static const char *match_part(log_match *match, const char *pattern, size_t *count) {
    const char *text = match->window->text;
    size_t at = match->end;
    for (char wanted; (wanted = *pattern); pattern++) {
        if (wanted != '%' && wanted == text[at]) {
            at++;
        } else if (wanted == '%' && pattern[1] == 't') {
            break;
        } else if (wanted == '%' && *++pattern != '%') {
            size_t end = at;
            if (!read_value(match->window, &end, *pattern, &match->values[(*count)++])) {
                return NULL;
            }
            at = end;
        } else if (wanted != ' ') {
            at = skip_emphasis(text, at);
            if (wanted != text[at++]) {
                return NULL;
            }
        }
    }
    match->end = at;
    return pattern;
}

static const char *match_text(log_match *match, const char *pattern, size_t *count) {
    const char *text = match->window->text;
    size_t start = match->end;
    size_t last = start + strnlen(text + start, LONGEST_TEXT);
    pattern += *pattern == ' ';
    for (const char *next = text + start;
         (next = memchr(next, *pattern, (size_t)(text + last - next))); next++) {
        size_t counted = *count;
        match->end = (size_t)(next - text);
        const char *rest = match_part(match, pattern, &counted);
        if (rest) {
            match->text_start = start;
            match->text_end = (size_t)(next - text);
            *count = counted;
            return rest;
        }
    }
    return NULL;
}

bool match_next(log_match *match, const char *pattern) {
    log_match tried = *match;
    size_t count = 0;
    pattern = match_part(&tried, pattern, &count);
    while (pattern && *pattern) {
        pattern = match_text(&tried, pattern + 2, &count);
    }
    if (pattern) {
        *match = tried;
    }
    return pattern != NULL;
}

bool match_before(const log_match *match, const char *pattern, log_match *found) {
    for (size_t back = 1; back < LONGEST_NUMBER; back++) {
        *found = (log_match){.window = match->window, .end = match->start - back};
        if (*pattern == match->window->text[found->end] && match_next(found, pattern)) {
            return true;
        }
    }
    return false;
}

static void copy(const log_window *window, size_t start, size_t end, char *text, size_t size) {
    size_t length = 0;
    for (size_t at = start; at < end && length + 2 < size; at++) {
        if (at > start && window->gaps[at] == GAP_BLANK) {
            text[length++] = ' ';
        }
        text[length++] = window->text[at];
    }
    text[length] = '\0';
    brim_make_printable(text);
}

void match_copy_text(const log_match *match, char *text, size_t size) {
    copy(match->window, match->text_start, match->text_end, text, size);
}

void match_copy_following(const log_match *match, const char *stops, char *text, size_t size) {
    const log_window *window = match->window;
    size_t end = match->end;
    for (; end < match->end + size && window->text[end]; end++) {
        bool is_first = end == match->end;
        bool new_line = window->gaps[end] & GAP_LINE;
        if (stops ? new_line || (window->gaps[end] && !is_first) || strchr(stops, window->text[end])
                  : new_line && !is_first) {
            break;
        }
    }
    copy(window, match->end, end, text, size);
}
