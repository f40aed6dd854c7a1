#include "trace/report/tensors.h"

#include "base/size.h"
#include "runtime/advice.h"

static bool note_step(tensor_summary *tensors, loop_kind kind, const trace_event *event) {
    bool is_high = false;
    brim_period end = {.ended = event->number, .live = tensors->live, .blocks = tensors->count};
    if (kind != LOOP_OF_SIZE && tensors->held.blocks > 0) {
        end.live = tensors->held.live;
        end.blocks = tensors->held.blocks;
        tensors->held.blocks = 0;
    }
    bool noted = loops_note(&tensors->finder, kind, event->size, end, &is_high);
    if (is_high) {
        snapshot_take(&tensors->at_high, event->number);
    }
    return noted;
}

/* Allocators round sizes up. */
static uint64_t rounded(uint64_t size) {
    return brim_round_up(brim_min(size, TRACE_MOST_BYTES), 512);
}

static role_tensor tensor_of(const tensor_summary *tensors, const trace_block *block) {
    role_tensor tensor = {block->born, block->size, brim_label_role(block->label)};
    if (tensor.layer == BRIM_ROLE_ACTIVATIONS) {
        uint64_t told = table_get(&tensors->gradient_sizes, rounded(block->size));
        tensor.layer = told > 0 && told < block->born ? LAYER_GRADIENT_SIZED : LAYER_ACTIVATIONS;
    } else if (tensor.layer == BRIM_ROLE_NONE && brim_label_line(block->label) == 0) {
        tensor.layer = LAYER_UNNAMED;
    }
    return tensor;
}

static void count_in(tensor_summary *tensors, const trace_block *block) {
    tensors->live += block->size;
    tensors->count++;
    roles_count_in(&tensors->timeline, tensor_of(tensors, block));
}

static void count_out(tensor_summary *tensors, const trace_block *block) {
    tensors->live -= block->size;
    tensors->count--;
    roles_count_out(&tensors->timeline, tensor_of(tensors, block));
}

static bool keep(tensor_summary *tensors, const trace_block *block) {
    return snapshot_keep(&tensors->at_peak, block) && snapshot_keep(&tensors->at_high, block);
}

static bool note_allocation(tensor_summary *tensors, const trace_event *event) {
    tensors->made++;
    tensors->last_made = event->number;
    if (tensors->live > tensors->peak) {
        tensors->peak = tensors->live;
        tensors->peak_time = event->time;
        tensors->peak_claim = 0;
        tensors->peak_parts.count = 0;
        snapshot_take(&tensors->at_peak, event->number);
    }
    return note_step(tensors, LOOP_OF_SIZE, event);
}

static bool note_block(tensor_summary *tensors, const trace_block *block,
                       const trace_event *event) {
    const trace_block *before = event->kind == BRIM_EVENT_FREE ? block : event->before;
    tensors->is_named |= block->label != 0;
    if (event->kind == BRIM_EVENT_RELABEL && before) {
        roles_change(&tensors->timeline, tensor_of(tensors, before),
                     tensor_of(tensors, block).layer);
        return true;
    }
    if (before) {
        count_out(tensors, before);
    }
    if (event->kind != BRIM_EVENT_FREE) {
        count_in(tensors, block);
    }
    return (before ? keep(tensors, before) : note_allocation(tensors, event)) &&
           roles_add(&tensors->timeline, event->time, event->number);
}

static bool note_figure(tensor_summary *tensors, const trace_event *event) {
    if (event->address == BRIM_FIGURE_GRADIENTS) {
        tensors->counted_gradients =
            brim_max(tensors->counted_gradients, brim_min(event->size, TRACE_MOST_BYTES));
    }
    if (event->address != BRIM_FIGURE_GRADIENT_SIZE) {
        return true;
    }
    tensors->parts.are_whole_blocks = event->size > 0;
    return table_get(&tensors->gradient_sizes, rounded(event->size)) ||
           table_set(&tensors->gradient_sizes, rounded(event->size), event->number);
}

static void note_claim(tensor_summary *tensors, const trace_event *event) {
    call_parts *parts = &tensors->parts;
    if (tensors->at_peak.event > tensors->timeline.last_claim) {
        tensors->peak_claim = event->size;
        tensors->peak_claimed_after = tensors->timeline.last_claim;
        tensors->peak_parts = *parts;
    }
    role_claim claim = {brim_label_role(event->size), parts->are_whole_blocks};
    for (size_t i = 0; i < parts->count; i++) {
        claim.parts[brim_label_role(parts->items[i].label)] += parts->items[i].size;
    }
    roles_claim(&tensors->timeline, event->number, &claim);
    tensors->has_parts |= parts->count > 0;
    parts->count = 0;
}

bool tensors_note(tensor_summary *tensors, const trace_reader *reader, const trace_event *event) {
    switch (event->kind) {
    case BRIM_EVENT_ALLOCATE:
    case BRIM_EVENT_FREE:
    case BRIM_EVENT_MOVE:
    case BRIM_EVENT_DISCARD:
    case BRIM_EVENT_RELABEL: {
        const trace_block *block = &reader->blocks.items[event->slot];
        return !is_in_view(block, VIEW_OF_TENSORS) || note_block(tensors, block, event);
    }
    case BRIM_EVENT_STEP:
        return note_step(tensors, LOOP_OF_CALLS, event);
    case BRIM_EVENT_UPDATE:
        return note_step(tensors, LOOP_OF_UPDATES, event);
    case BRIM_EVENT_HELD:
        tensors->held = (brim_period){.live = brim_min(event->size, TRACE_MOST_BYTES),
                                      .blocks = event->address};
        return true;
    case BRIM_EVENT_PART:
        if (tensors->parts.count < MOST_PARTS) {
            tensors->parts.items[tensors->parts.count].size =
                brim_min(event->address, TRACE_MOST_BYTES);
            tensors->parts.items[tensors->parts.count++].label = event->size;
        }
        return true;
    case BRIM_EVENT_FIGURE:
        return note_figure(tensors, event);
    case BRIM_EVENT_CLAIM:
        note_claim(tensors, event);
        return true;
    default:
        return true;
    }
}

/* Cuts each part out of the activations that the peak's call made, as far as they go. */
static bool separate_parts(tensor_summary *tensors) {
    snapshot *peak = &tensors->at_peak;
    const call_parts *parts = &tensors->peak_parts;
    size_t blocks = peak->blocks.count;
    size_t next = 0;
    for (size_t i = 0; i < parts->count; i++) {
        trace_block part = {.born = peak->event, .label = parts->items[i].label};
        while (next < blocks && part.size < parts->items[i].size) {
            trace_block *block = &peak->blocks.items[next];
            role_layer layer = tensor_of(tensors, block).layer;
            bool is_of_call = block->born > tensors->peak_claimed_after &&
                              (layer == LAYER_GRADIENT_SIZED ||
                               (layer == LAYER_ACTIVATIONS && !parts->are_whole_blocks));
            uint64_t taken =
                is_of_call ? brim_min(block->size, parts->items[i].size - part.size) : 0;
            block->size -= taken;
            part.size += taken;
            next += !is_of_call || block->size == 0;
        }
        if (!LIST_ADD(peak->blocks, part)) {
            return false;
        }
    }
    return true;
}

static bool conclude_peak(tensor_summary *tensors) {
    snapshot *peak = &tensors->at_peak;
    for (size_t i = 0; i < peak->blocks.count; i++) {
        trace_block *block = &peak->blocks.items[i];
        if (brim_label_line(block->label) == 0 && block->born > tensors->peak_claimed_after) {
            block->label = brim_label_with(tensors->peak_claim, block->label);
        }
    }
    if (!separate_parts(tensors)) {
        return false;
    }
    for (size_t i = 0; i < peak->blocks.count; i++) {
        const trace_block *block = &peak->blocks.items[i];
        tensors->peak_level.bytes[brim_label_role(block->label)] += block->size;
        tensors->known_at_peak += block->label ? block->size : 0;
    }
    roles_settle(&tensors->timeline, ROLE_MOST_POINTS);
    tensors->most = tensors->peak_level;
    /* A compiled step may apply each one before it makes the next, and hides how many are live. */
    if (tensors->has_parts) {
        uint64_t *gradients = &tensors->most.bytes[BRIM_ROLE_GRADIENTS];
        *gradients = brim_max(*gradients, tensors->counted_gradients);
    }
    for (size_t i = 0; i < tensors->timeline.points.count; i++) {
        role_level level = roles_at(&tensors->timeline.points.items[i]);
        for (brim_role role = 0; role < BRIM_ROLES; role++) {
            tensors->most.bytes[role] = brim_max(tensors->most.bytes[role], level.bytes[role]);
        }
    }
    return holders_find(peak->blocks.items, peak->blocks.count, 0, UINT64_MAX, UINT64_MAX,
                        &tensors->holders);
}

/* The highest step's tensors are left out of the pile, since they may only have replaced others. A
 * job with no marks that frees next to nothing is loading, and has no steps. */
static bool conclude_steps(tensor_summary *tensors) {
    const job_loop *loop = loops_choose(&tensors->finder, tensors->last_made);
    if (!loop || (loop->kind == LOOP_OF_SIZE &&
                  tensors->at_peak.blocks.count > tensors->made - tensors->made / 8)) {
        return true;
    }
    const brim_step_series *steps = &loop->steps;
    tensors->loop = loop;
    tensors->growth = brim_steps_judge(steps);
    size_t last = steps->count - 1;
    while (last > 0 && steps->runs[last].ended >= tensors->at_high.event) {
        last--;
    }
    return tensors->growth.verdict != BRIM_GROWTH_GROWS ||
           holders_find(tensors->at_high.blocks.items, tensors->at_high.blocks.count,
                        steps->runs[tensors->growth.first].ended, steps->runs[last].ended,
                        brim_label(0, 0, (1U << BRIM_NAME_BITS) - 1), &tensors->pile);
}

bool tensors_conclude(tensor_summary *tensors, const trace_reader *reader, int device) {
    return snapshot_complete(&tensors->at_peak, reader, device, VIEW_OF_TENSORS) &&
           snapshot_complete(&tensors->at_high, reader, device, VIEW_OF_TENSORS) &&
           conclude_peak(tensors) && conclude_steps(tensors);
}

void tensors_end(tensor_summary *tensors) {
    free(tensors->timeline.points.items);
    table_clear(&tensors->gradient_sizes);
    free(tensors->at_peak.blocks.items);
    free(tensors->at_high.blocks.items);
    loops_end(&tensors->finder);
}
