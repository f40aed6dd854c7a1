/* What only the page shows. The devices share its room, so that its size has a bound. */
#include "trace/report/report.h"

#include "base/size.h"

#include <inttypes.h>

void report_draw_timeline(html_page *page, const trace_summary *summary, device_summary *device) {
    timeline *line = &device->timeline;
    timeline_thin(line,
                  PAGE_MOST_POINTS / summary->device_count / (summary->names.texts.count ? 2 : 1));
    page_put_chart(page, &(page_chart){line->points.items, line->points.count, line->width,
                                       device->peak.time});
}

void report_draw_roles(html_page *page, const trace_summary *summary, device_summary *device) {
    role_timeline *line = &device->tensors.timeline;
    const char *names[BRIM_ROLES];
    uint64_t bytes[BRIM_ROLES];
    roles_settle(line, ROLE_MOST_POINTS / summary->device_count);
    page_stack_begin(page, device->tensors.peak_time);
    for (size_t i = 0; i < line->points.count; i++) {
        role_level level = roles_at(&line->points.items[i]);
        for (size_t layer = 0; layer < BRIM_ROLES; layer++) {
            bytes[layer] = level.bytes[ROLE_ORDER[layer]];
        }
        page_stack_point(page, line->points.items[i].time, bytes, BRIM_ROLES);
    }
    for (size_t layer = 0; layer < BRIM_ROLES; layer++) {
        names[layer] = ROLE_NAMES[ROLE_ORDER[layer]];
    }
    page_stack_end(page, names, BRIM_ROLES);
}

static void draw_lane(html_page *page, int lane, const stretch_list *list, uint64_t duration) {
    size_t shown = brim_min(list->count, PAGE_MOST_BANDS / 2);
    for (size_t i = 0; i < shown; i++) {
        const stretch *band = &list->items[report_sample(i, shown, list->count)];
        page_put_band(page, lane, band->from, band->ended ? band->to : duration,
                      PHRASE("%s %" PRIu64, MARK_NAMES[band->kind], band->number));
    }
}

void report_draw_marks(html_page *page, const trace_summary *summary) {
    const trace_marks *marks = &summary->marks;
    draw_lane(page, 0, &marks->epochs, summary->source.duration);
    draw_lane(page, marks->epochs.count > 0, &marks->calls, summary->source.duration);
    page_animate_charts(page, summary->source.duration, summary->source.is_text);
}

static int compare(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int by_address(const void *a, const void *b) {
    return compare(((const trace_block *)a)->address, ((const trace_block *)b)->address);
}

static int by_key(const void *a, const void *b) {
    return compare(((const table_entry *)a)->key, ((const table_entry *)b)->key);
}

/* Walks up the addresses, counting the memory that was held at the peak. */
typedef struct held_walk {
    LIST(table_entry) edges;
    size_t next;
    uint64_t address;
    uint64_t depth;
} held_walk;

static bool start_walk(held_walk *walk, const number_table *edges) {
    for (size_t i = 0; i < edges->capacity; i++) {
        if (edges->entries[i].value && !LIST_ADD(walk->edges, edges->entries[i])) {
            return false;
        }
    }
    if (walk->edges.count > 0) {
        qsort(walk->edges.items, walk->edges.count, sizeof(table_entry), by_key);
    }
    return true;
}

static uint64_t held_up_to(held_walk *walk, uint64_t end) {
    uint64_t held = 0;
    while (walk->address < end && walk->next < walk->edges.count) {
        const table_entry *edge = &walk->edges.items[walk->next];
        uint64_t stop = brim_min(edge->key, end);
        held += walk->depth == 1 ? stop - walk->address : 0;
        walk->address = stop;
        if (stop == edge->key) {
            walk->depth += edge->value;
            walk->next++;
        }
    }
    return held;
}

typedef LIST(page_span) span_list;

static bool add_span(span_list *spans, uint64_t bytes, page_use use) {
    return bytes == 0 || LIST_ADD(*spans, (page_span){bytes, use, NULL});
}

/* The blocks' parts on the card in the order of their addresses, and then their parts in host
 * memory. Addresses with no memory behind them take no room. */
void report_draw_map(html_page *page, const trace_summary *summary, device_summary *device) {
    trace_block *blocks = device->at_peak.blocks.items;
    size_t count = device->at_peak.blocks.count;
    qsort(blocks, count, sizeof *blocks, by_address);
    held_walk walk = {0};
    span_list spans = {0};
    bool listed = start_walk(&walk, &device->peak_edges);
    uint64_t on_card = 0; /* of the block before, which is part of what is held from its start */
    for (size_t i = 0; i <= count && listed; i++) {
        uint64_t held = held_up_to(&walk, i < count ? blocks[i].address : UINT64_MAX);
        listed = add_span(&spans, brim_saturating_sub(held, on_card), PAGE_FREE);
        on_card = i < count ? blocks[i].size - blocks[i].on_host : 0;
        listed = listed && add_span(&spans, on_card, PAGE_LIVE);
    }
    for (size_t i = 0; i < count && listed; i++) {
        listed = add_span(&spans, blocks[i].on_host, PAGE_OVERFLOW);
    }
    page->failed |= !listed;
    page->map_count = summary->device_count;
    page_map(page, spans.items, spans.count);
    free(spans.items);
    free(walk.edges.items);
}
