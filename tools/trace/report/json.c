#include "trace/report/report.h"

#include "base/size.h"

enum { MOST_PERIODS = 1000, MOST_SAMPLES = 256 };

static json_t *seconds_of(const trace_source *source, uint64_t time) {
    return source->is_text ? json_null() : json_real((double)time / 1e9);
}

json_t *report_json_of_source(const trace_source *source) {
    bool is_ours = !source->is_text;
    return json_pack("{ss sb sI sI so so ss?}", "form", is_ours ? "brim" : "text", "cut_off",
                     source->is_cut_off, "events", JSON_COUNT(source->events), "unpaired_events",
                     JSON_COUNT(source->unpaired), "seconds", seconds_of(source, source->duration),
                     "process", known_if(is_ours, source->process), "command",
                     is_ours ? source->command : NULL);
}

json_t *report_json_of_sizes(const leading_sizes *sizes) {
    json_t *rows = json_array();
    for (size_t i = 0; i < sizes->group_count; i++) {
        const size_group *group = &sizes->groups[i];
        rows = array_with(rows, json_pack("{sI sI sI sI}", "size_bytes", JSON_COUNT(group->size),
                                          "blocks", JSON_COUNT(group->count), "total_bytes",
                                          JSON_COUNT(size_group_bytes(group)), "overflowed_bytes",
                                          JSON_COUNT(group->on_host)));
    }
    if (sizes->other_sizes > 0) {
        rows = array_with(rows, json_pack("{sn sI sI sI}", "size_bytes", "blocks",
                                          JSON_COUNT(sizes->other_blocks), "total_bytes",
                                          JSON_COUNT(sizes->other_bytes), "overflowed_bytes",
                                          JSON_COUNT(sizes->other_on_host)));
    }
    return rows;
}

static json_t *json_of_moment(const trace_summary *summary, const moment *at) {
    if (at->event == 0) {
        return json_null();
    }
    bool is_ours = !summary->source.is_text;
    return json_pack("{sI so so sI sI so so so so}", "event", JSON_COUNT(at->event), "seconds",
                     seconds_of(&summary->source, at->time), "where",
                     text_or_null(marks_locate(&summary->marks, at->event).text), "request_bytes",
                     JSON_COUNT(at->size), "live_bytes", JSON_COUNT(at->live), "overflowed_bytes",
                     known_if(is_ours, at->overflowed), "plain_bytes",
                     known_if(is_ours, at->direct), "held_bytes", known_if(is_ours, at->held),
                     "budget_bytes", known_if(is_ours, at->budget));
}

static json_t *json_of_series(const brim_period *periods, size_t count, uint64_t total,
                              brim_growth found) {
    static const char *const VERDICTS[] = {"undetermined", "steady", "uneven", "grows"};
    json_t *rows = json_array();
    size_t shown = brim_min(count, MOST_PERIODS);
    for (size_t i = 0; i < shown; i++) {
        const brim_period *row = &periods[report_sample(i, shown, count)];
        rows = array_with(rows,
                          json_pack("{sI sI sI}", "number", JSON_COUNT(row->number), "peak_bytes",
                                    JSON_COUNT(row->peak), "live_bytes", JSON_COUNT(row->live)));
    }
    return json_pack("{ss so sI so}", "verdict", VERDICTS[found.verdict], "bytes_each",
                     known_if(found.verdict == BRIM_GROWTH_GROWS, found.rate), "count",
                     JSON_COUNT(total), "ends", rows);
}

static json_t *json_of_growth(const device_summary *device) {
    json_t *kinds = json_object();
    for (mark_kind kind = 0; kind < MARK_KINDS; kind++) {
        const period_list *periods = &device->series[kind].periods;
        kinds = object_with(kinds, MARK_NAMES[kind],
                            json_of_series(periods->items, periods->count, periods->count,
                                           device->series[kind].growth));
    }
    static const brim_step_series NO_STEPS;
    const job_loop *loop = device->tensors.loop;
    const brim_step_series *steps = loop ? &loop->steps : &NO_STEPS;
    return object_with(
        kinds, "step",
        json_of_series(steps->runs, steps->count, steps->steps, device->tensors.growth));
}

static json_t *json_of_name(const trace_summary *summary, uint64_t name) {
    return text_or_null(names_get(&summary->names, name));
}

static json_t *json_of_holders(const trace_summary *summary, const leading_holders *holders) {
    json_t *rows = json_array();
    for (const holder *row = holders->leaders; row < holders->leaders + holders->count; row++) {
        /* clang-format off */
        rows = array_with(rows, json_pack("{ss so so sI sI}",
            "role", ROLE_NAMES[brim_label_role(row->label)],
            "holder", json_of_name(summary, brim_label_holder(row->label)),
            "line", json_of_name(summary, brim_label_line(row->label)),
            "blocks", JSON_COUNT(row->count),
            "total_bytes", JSON_COUNT(row->bytes)));
        /* clang-format on */
    }
    return rows;
}

static json_t *json_of_timeline(const trace_summary *summary, const role_timeline *line) {
    json_t *rows = json_array();
    const role_point *last = NULL;
    for (size_t i = 0; i < MOST_SAMPLES; i++) {
        const role_point *point = roles_sample(line, i, MOST_SAMPLES);
        if (point == last) {
            continue;
        }
        role_level level = roles_at(last = point);
        json_t *bytes = json_object();
        for (brim_role role = 0; role < BRIM_ROLES; role++) {
            bytes =
                object_with(bytes, ROLE_NAMES[role], json_integer(JSON_COUNT(level.bytes[role])));
        }
        rows =
            array_with(rows, json_pack("{so so}", "seconds",
                                       seconds_of(&summary->source, point->time), "bytes", bytes));
    }
    return rows;
}

static json_t *json_of_tensors(const trace_summary *summary, const tensor_summary *tensors) {
    if (!tensors->is_named) {
        return json_null();
    }
    json_t *roles = json_array();
    for (brim_role role = 0; role < BRIM_ROLES; role++) {
        roles = array_with(roles, json_pack("{ss sI sI}", "role", ROLE_NAMES[role], "at_peak_bytes",
                                            JSON_COUNT(tensors->peak_level.bytes[role]),
                                            "most_bytes", JSON_COUNT(tensors->most.bytes[role])));
    }
    return json_pack("{sI sI so so so}", "peak_bytes", JSON_COUNT(tensors->peak), "known_bytes",
                     JSON_COUNT(tensors->known_at_peak), "roles", roles, "holders",
                     json_of_holders(summary, &tensors->holders), "timeline",
                     json_of_timeline(summary, &tensors->timeline));
}

static json_t *json_of_device(const trace_summary *summary, const device_summary *device) {
    bool is_ours = !summary->source.is_text;
    /* clang-format off */
    return json_pack("{si so so so sI sI sI so so so so so so so so so so so sI so so so}",
        "device", device->device,
        "tensors", json_of_tensors(summary, &device->tensors),
        "leak_line", json_of_name(summary, brim_label_line(report_pile_label(device))),
        "card_bytes", known_if(device->card_size > 0, device->card_size),
        "allocations", JSON_COUNT(device->allocations),
        "live_at_end_bytes", JSON_COUNT(device->now.live),
        "peak_bytes", JSON_COUNT(device->peak.live),
        "peak", json_of_moment(summary, &device->peak),
        "sizes_at_peak", report_json_of_sizes(&device->peak_sizes),
        "peak_overflowed_bytes", known_if(is_ours, device->most_overflowed),
        "overflowed_blocks", known_if(is_ours, device->overflowed_blocks),
        "split_blocks", known_if(is_ours, device->split_blocks),
        "moved_to_host_bytes", known_if(is_ours, device->moved[BRIM_HOST]),
        "moved_to_card_bytes", known_if(is_ours, device->moved[BRIM_CARD]),
        "last_move", json_of_moment(summary, &device->last_move),
        "discarded_bytes", known_if(is_ours, device->discarded),
        "first_overflow", json_of_moment(summary, &device->first_overflow),
        "sizes_overflowed", report_json_of_sizes(&device->overflow_sizes),
        "refusals", JSON_COUNT(device->refusals),
        "last_refusal", json_of_moment(summary, &device->last_refusal),
        "given_back_bytes", known_if(is_ours, device->given_back),
        "growth", json_of_growth(device));
    /* clang-format on */
}

json_t *report_json(const trace_summary *summary) {
    json_t *devices = json_array();
    for (size_t i = 0; i < summary->device_count; i++) {
        devices = array_with(devices, json_of_device(summary, summary->devices[i]));
    }
    return json_pack("{so so}", "trace", report_json_of_source(&summary->source), "devices",
                     devices);
}
