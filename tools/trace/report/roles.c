#include "trace/report/roles.h"

#include "base/size.h"

const char *const ROLE_NAMES[BRIM_ROLES] = {"other",           "weights",     "gradients",
                                            "optimizer state", "activations", "inputs"};
const brim_role ROLE_ORDER[BRIM_ROLES] = {BRIM_ROLE_WEIGHTS,   BRIM_ROLE_OPTIMIZER_STATE,
                                          BRIM_ROLE_GRADIENTS, BRIM_ROLE_INPUTS,
                                          BRIM_ROLE_NONE,      BRIM_ROLE_ACTIVATIONS};

static bool share_a_point(const role_timeline *line, uint64_t time, uint64_t other) {
    return (time | line->width) == (other | line->width);
}

void roles_settle(role_timeline *line, size_t most) {
    role_point *points = line->points.items;
    role_level sum = {0};
    for (size_t i = 0; i < line->points.count; i++) {
        for (role_layer layer = 0; layer < ROLE_LAYERS; layer++) {
            points[i].level.bytes[layer] += sum.bytes[layer] += points[i].shift.bytes[layer];
        }
        points[i].shift = (role_level){0};
    }
    line->shifted = (role_level){0};
    while (line->points.count > most) {
        line->width = 2 * line->width + 1;
        size_t last = 0;
        for (size_t i = 1; i < line->points.count; i++) {
            if (!share_a_point(line, points[last].time, points[i].time)) {
                points[++last] = points[i];
            } else if (points[i].total > points[last].total) {
                points[last] = points[i];
            }
        }
        line->points.count = last + 1;
    }
}

bool roles_add(role_timeline *line, uint64_t time, uint64_t event) {
    role_point *last = line->points.count ? &line->points.items[line->points.count - 1] : NULL;
    bool is_shared = last && share_a_point(line, last->time, time);
    if (is_shared && line->total <= last->total) {
        return true;
    }
    role_point point = {time, event, line->last_claim, line->total};
    for (role_layer layer = 0; layer < ROLE_LAYERS; layer++) {
        point.level.bytes[layer] = line->now.bytes[layer] - line->shifted.bytes[layer];
    }
    if (is_shared) {
        point.shift = last->shift;
        *last = point;
        return true;
    }
    bool added = LIST_ADD(line->points, point);
    if (line->points.count > ROLE_MOST_POINTS) {
        roles_settle(line, ROLE_MOST_POINTS);
    }
    return added;
}

static brim_role role_of(role_layer layer) {
    return layer < BRIM_ROLES       ? layer
           : layer == LAYER_UNNAMED ? BRIM_ROLE_NONE
                                    : BRIM_ROLE_ACTIVATIONS;
}

static uint64_t *count_of(role_timeline *line, role_tensor tensor) {
    return &line->now.bytes[tensor.born > line->last_claim ? tensor.layer : role_of(tensor.layer)];
}

void roles_count_in(role_timeline *line, role_tensor tensor) {
    *count_of(line, tensor) += tensor.size;
    line->total += tensor.size;
}

void roles_count_out(role_timeline *line, role_tensor tensor) {
    *count_of(line, tensor) -= tensor.size;
    line->total -= tensor.size;
}

static void transfer(role_level *level, uint64_t size, role_layer from, role_layer to) {
    level->bytes[from] -= size;
    level->bytes[to] += size;
}

/* The first point from the event `born` on, or the first of a later call. */
static size_t first_since(const role_timeline *line, uint64_t born, bool of_later_call) {
    size_t first = 0;
    for (size_t end = line->points.count; first < end;) {
        size_t middle = (first + end) / 2;
        const role_point *point = &line->points.items[middle];
        if ((of_later_call ? point->call_began : point->event) < born) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    return first;
}

static void shift(role_timeline *line, size_t first, uint64_t size, role_layer from,
                  role_layer to) {
    if (first < line->points.count) {
        transfer(&line->points.items[first].shift, size, from, to);
        transfer(&line->shifted, size, from, to);
    }
}

void roles_change(role_timeline *line, role_tensor tensor, role_layer layer) {
    if (layer == tensor.layer) {
        return;
    }
    size_t later = first_since(line, tensor.born, true);
    shift(line, first_since(line, tensor.born, false), tensor.size, tensor.layer, layer);
    shift(line, later, tensor.size, layer, role_of(layer));
    shift(line, later, tensor.size, role_of(tensor.layer), tensor.layer);
    roles_count_out(line, tensor);
    tensor.layer = layer;
    roles_count_in(line, tensor);
}

/* Parts lie in the block that makes the call's busiest moment, so they are the first to go. */
void roles_claim(role_timeline *line, uint64_t event, const role_claim *claim) {
    role_point *points = line->points.items;
    size_t first = first_since(line, line->last_claim, false);
    uint64_t busiest = 0;
    for (size_t i = first; i < line->points.count && !claim->has_whole_gradients; i++) {
        busiest = brim_max(busiest, points[i].total);
    }
    for (size_t i = first; i < line->points.count; i++) {
        uint64_t gone = brim_saturating_sub(busiest, points[i].total);
        points[i].claim = *claim;
        for (brim_role role = 0; role < BRIM_ROLES; role++) {
            points[i].claim.parts[role] = brim_saturating_sub(claim->parts[role], gone);
        }
    }
    for (role_layer layer = BRIM_ROLES; layer < ROLE_LAYERS; layer++) {
        transfer(&line->now, line->now.bytes[layer], layer, role_of(layer));
    }
    line->last_claim = event;
}

role_level roles_at(const role_point *point) {
    const role_claim *claim = &point->claim;
    role_level level = point->level;
    uint64_t *bytes = level.bytes;
    transfer(&level, bytes[LAYER_UNNAMED], LAYER_UNNAMED,
             claim->role == BRIM_ROLE_ACTIVATIONS ? LAYER_ACTIVATIONS : claim->role);
    role_layer divisible = LAYER_GRADIENT_SIZED;
    transfer(&level, bytes[LAYER_ACTIVATIONS], LAYER_ACTIVATIONS,
             claim->has_whole_gradients ? BRIM_ROLE_ACTIVATIONS : divisible);
    for (brim_role role = 0; role < BRIM_ROLES; role++) {
        if (role != BRIM_ROLE_ACTIVATIONS) {
            transfer(&level, brim_min(claim->parts[role], bytes[divisible]), divisible, role);
        }
    }
    transfer(&level, bytes[divisible], divisible, BRIM_ROLE_ACTIVATIONS);
    return level;
}

const role_point *roles_sample(const role_timeline *line, size_t i, size_t count) {
    const role_point *points = line->points.items;
    uint64_t span = (points[line->points.count - 1].time - points->time) / count + 1;
    const role_point *found = points;
    for (const role_point *point = points; point < points + line->points.count; point++) {
        uint64_t place = (point->time - points->time) / span;
        bool is_first_within = (found->time - points->time) / span < place;
        if (place < i || (place == i && (is_first_within || point->total > found->total))) {
            found = point;
        }
    }
    return found;
}
