/* What a report says of roles and names. */
#include "trace/report/words.h"

static int percent_of(uint64_t part, uint64_t whole) {
    return (int)(100 * (double)part / (double)brim_max(whole, 1) + 0.5);
}

brim_words words_of_largest_role(const tensor_summary *tensors) {
    const uint64_t *bytes = tensors->peak_level.bytes;
    brim_role largest = BRIM_ROLE_NONE;
    for (brim_role role = 0; role < BRIM_ROLES; role++) {
        largest = bytes[role] > bytes[largest] ? role : largest;
    }
    return largest == BRIM_ROLE_NONE
               ? (brim_words){""}
               : brim_say(" (%s of %s)", BRIM_SIZE_TEXT(bytes[largest]), ROLE_NAMES[largest]);
}

brim_words words_of_name(const trace_summary *summary, uint64_t name) {
    enum { LONGEST = 60 };
    const char *text = names_get(&summary->names, name);
    size_t length = strlen(text);
    if (length <= LONGEST) {
        return brim_say("%s", text);
    }
    text += length - LONGEST + 3;
    while ((*text & 0xc0) == 0x80) { /* within a character of UTF-8 */
        text++;
    }
    return brim_say("...%s", text);
}

static const char MARKS[BRIM_ROLES] = {'-', 'W', 'G', 'O', '.', 'I'};

/* The mark of the role that lies this far up the stack. */
static char mark_at(const role_level *level, uint64_t height) {
    for (size_t i = 0; i < BRIM_ROLES; i++) {
        if (height < level->bytes[ROLE_ORDER[i]]) {
            return MARKS[ROLE_ORDER[i]];
        }
        height -= level->bytes[ROLE_ORDER[i]];
    }
    return ' ';
}

static void write_timeline(FILE *terminal, const tensor_summary *tensors) {
    enum { ROWS = 10, COLUMNS = 72 };
    role_level levels[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        levels[i] = roles_at(roles_sample(&tensors->timeline, i, COLUMNS));
    }
    for (uint64_t row = ROWS; row-- > 0;) {
        char marks[COLUMNS];
        int length = 0;
        for (int i = 0; i < COLUMNS; i++) {
            marks[i] = mark_at(&levels[i], tensors->peak * (2 * row + 1) / 2 / ROWS);
            length = marks[i] == ' ' ? length : i + 1;
        }
        fprintf(terminal, "    |%.*s\n", length, marks);
    }
    fputs("    + time:", terminal);
    for (size_t i = 0; i < BRIM_ROLES; i++) {
        if (tensors->most.bytes[ROLE_ORDER[i]] > 0) {
            fprintf(terminal, "  %c %s", MARKS[ROLE_ORDER[i]], ROLE_NAMES[ROLE_ORDER[i]]);
        }
    }
    fputs("\n\n", terminal);
}

static void write_roles(const writer *to) {
    const tensor_summary *tensors = &to->device->tensors;
    sheet_table table = {
        .columns = {{"Role"}, {"At the peak", true}, {"Share", true}, {"At most", true}}};
    for (unsigned i = 1; i <= BRIM_ROLES; i++) {
        brim_role role = i % BRIM_ROLES;
        uint64_t bytes = tensors->peak_level.bytes[role];
        if (tensors->most.bytes[role] > 0) {
            SHEET_ROW(&table, ROLE_NAMES[role], BRIM_SIZE_TEXT(bytes),
                      PHRASE("%d%%", percent_of(bytes, tensors->peak)),
                      BRIM_SIZE_TEXT(tensors->most.bytes[role]));
        }
    }
    sheet_put_table(to->sheet, &table);
}

static void write_holders(const writer *to) {
    const leading_holders *holders = &to->device->tensors.holders;
    sheet_table table = {
        .columns = {{"Total", true}, {"Tensors", true}, {"Role"}, {"Holder"}, {"Made at"}}};
    for (const holder *row = holders->leaders; row < holders->leaders + holders->count; row++) {
        SHEET_ROW(&table, BRIM_SIZE_TEXT(row->bytes), COUNT(row->count, ""),
                  ROLE_NAMES[brim_label_role(row->label)],
                  words_of_name(to->summary, brim_label_holder(row->label)).text,
                  words_of_name(to->summary, brim_label_line(row->label)).text);
    }
    if (holders->rest.count > 0) {
        SHEET_ROW(&table, BRIM_SIZE_TEXT(holders->rest.bytes), COUNT(holders->rest.count, ""), "",
                  "all the rest");
    }
    sheet_put_table(to->sheet, &table);
}

void words_write_tensors(const writer *to) {
    const tensor_summary *tensors = &to->device->tensors;
    moment peak = {.event = tensors->at_peak.event, .time = tensors->peak_time};
    words_heading(to, "What held the memory");
    sheet_say(to->sheet, PHRASE("Tensors took up to %s, %s.", BRIM_SIZE_TEXT(tensors->peak),
                                words_when(to->summary, &peak).text));
    if (to->sheet->page) {
        report_draw_roles(to->sheet->page, to->summary, to->device);
    } else {
        write_timeline(to->sheet->terminal, tensors);
    }
    write_roles(to);
    words_heading(to, "The largest holders at the peak");
    write_holders(to);
}
