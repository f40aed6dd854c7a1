/* A message in any library's words: its line, and the sizes around it. */
#ifndef BRIM_EXPLAIN_PASSAGE_H
#define BRIM_EXPLAIN_PASSAGE_H

#include "explain/facts.h"
#include "explain/read/match.h"

/* In characters, around the phrase that marks a message. */
enum { PASSAGE_BEFORE = 200, PASSAGE_AFTER = 400 };
enum { PASSAGE = 2 * (PASSAGE_BEFORE + PASSAGE_AFTER) + 2 };
/* A smaller number is a device, a code or a model's name, such as 70B. */
enum { LEAST_SIZE = 256 };

/* The phrase's line and what follows it, in lower case and with its blanks and breaks put back. */
typedef struct passage {
    const log_window *window;
    size_t phrase;
    size_t noun; /* after the phrase's %t, whose "free" labels no size */
    size_t line_end;
    char text[PASSAGE];
    size_t source[PASSAGE]; /* of each character, in the window */
} passage;

typedef enum role { REQUEST, AVAILABLE, IN_USE, TOTAL, LIMIT, NO_ROLE } role;

typedef enum passage_extent { PASSAGE_LINE, PASSAGE_WHOLE } passage_extent;

void passage_take(const log_match *match, passage_extent extent, passage *out);

/* `words` has a bar after each. */
bool passage_line_has(const passage *message, const char *words);

/* Advice that is printed whether or not anything fails, or a line of code that catches an error. */
bool passage_is_hypothetical(const passage *message);

/* Each size is known by the nearest word such as "requested" or "free", and the first of each role
 * counts. Returns whether the phrase's own line has a size. */
bool passage_read_sizes(const passage *message, brim_figure sizes[NO_ROLE]);

#endif
