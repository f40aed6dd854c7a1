#include "trace/read/steps.h"

#include "base/size.h"

typedef struct loader {
    loaded_trace *trace;
    trace_reader reader;
    uint64_t live[BRIM_MAX_DEVICES];
    uint64_t direct[BRIM_MAX_DEVICES];
    trace_card cards[BRIM_MAX_DEVICES];
    number_table left_out; /* the slots of segments, and of the tensors in expandable ones */
    struct {
        uint64_t address;
        uint32_t slot;
        size_t step;
    } segments[BRIM_MAX_DEVICES]; /* the last direct block, which may prove to be one */
    number_table streams; /* from a handle to its place in the order of appearance, from 1 */
} loader;

static uint8_t kind_of(const trace_block *block) {
    return block->is_tensor                    ? STEP_TENSOR
           : !block->is_direct                 ? STEP_STREAM_ORDERED
           : block->address & TRACE_HANDLE_BIT ? STEP_HANDLE
                                               : STEP_DIRECT;
}

static bool add_step(loader *state, const trace_event *event) {
    uint64_t stream = table_get(&state->streams, event->stream);
    if (stream == 0 &&
        !table_set(&state->streams, event->stream, stream = state->streams.count + 1)) {
        return false;
    }
    trace_steps *steps = &state->trace->devices[event->device];
    const trace_block *block = &state->reader.blocks.items[event->slot];
    uint64_t change = event->kind == BRIM_EVENT_ALLOCATE ? event->size : -event->size;
    state->live[event->device] += change;
    state->direct[event->device] += block->is_direct ? change : 0;
    if (state->live[event->device] > steps->peak && !(block->is_cache && steps->has_tensors)) {
        steps->peak = state->live[event->device];
        steps->direct_at_peak = state->direct[event->device];
        steps->card = state->cards[event->device];
    }
    steps->slots = brim_max(steps->slots, (size_t)event->slot + 1);
    return LIST_ADD(steps->list, (trace_step){event->kind == BRIM_EVENT_FREE ? 0 : event->size,
                                              event->slot, (uint8_t)(stream - 1),
                                              event->kind == BRIM_EVENT_DISCARD ? STEP_DISCARD
                                                                                : kind_of(block)});
}

/* A segment is known by the tensor that is cut from its start, right after it is made. */
static bool leave_out_segment(loader *state, const trace_event *tensor) {
    trace_steps *steps = &state->trace->devices[tensor->device];
    uint64_t *address = &state->segments[tensor->device].address;
    if ((*address | TRACE_TENSOR_BIT) != tensor->address || *address == 0) {
        return true;
    }
    trace_step *step = &steps->list.items[state->segments[tensor->device].step];
    state->live[tensor->device] -= step->size;
    state->direct[tensor->device] -= step->size;
    memmove(step, step + 1,
            (size_t)(steps->list.items + --steps->list.count - step) * sizeof *step);
    *address = 0;
    steps->has_tensors = true;
    return table_set(&state->left_out, state->segments[tensor->device].slot, 1);
}

static bool note_allocation(loader *state, const trace_event *event) {
    const trace_block *block = &state->reader.blocks.items[event->slot];
    const trace_steps *steps = &state->trace->devices[event->device];
    if (block->is_tensor && !leave_out_segment(state, event)) {
        return false;
    }
    if (block->size == 0 || (block->is_tensor && !steps->has_tensors)) {
        return table_set(&state->left_out, event->slot, 1);
    }
    if (block->is_cache && kind_of(block) == STEP_DIRECT) {
        state->segments[event->device].address = block->address;
        state->segments[event->device].slot = event->slot;
        state->segments[event->device].step = steps->list.count;
    }
    return add_step(state, event);
}

static bool note_release(loader *state, const trace_event *event) {
    bool is_free = event->kind == BRIM_EVENT_FREE;
    if (table_get(&state->left_out, event->slot)) {
        return !is_free || table_set(&state->left_out, event->slot, 0);
    }
    if (event->slot == state->segments[event->device].slot) {
        state->segments[event->device].address = 0;
    }
    return (!is_free && event->size == 0) || add_step(state, event);
}

static bool visit(void *context, const trace_event *event) {
    loader *state = context;
    trace_steps *steps = &state->trace->devices[event->device];
    trace_card *card = &state->cards[event->device];
    switch (event->kind) {
    case BRIM_EVENT_ALLOCATE:
        return note_allocation(state, event);
    case BRIM_EVENT_FREE:
    case BRIM_EVENT_DISCARD:
        return note_release(state, event);
    case BRIM_EVENT_FIGURE:
        if (event->address < BRIM_FIGURE_KINDS) {
            steps->figures[event->address] = brim_min(event->size, TRACE_MOST_BYTES);
        }
        return true;
    case BRIM_EVENT_CLAIM:
        steps->has_compiled_steps = true;
        return true;
    case BRIM_EVENT_BUDGET:
        card->size = brim_min(event->address, TRACE_MOST_BYTES);
        steps->first_budget = steps->first_budget ? steps->first_budget : event->size;
        steps->card = steps->card.size ? steps->card : *card;
        return true;
    case BRIM_EVENT_CAPACITY:
        card->capacity = brim_min(event->size, TRACE_MOST_BYTES);
        card->most_headroom = brim_min(event->address, TRACE_MOST_BYTES);
        return true;
    case BRIM_EVENT_REFUSE:
        steps->refusals++;
        steps->largest_refused = brim_max(steps->largest_refused, event->size);
        return true;
    default:
        return true;
    }
}

brim_status trace_load(int file, loaded_trace *trace, brim_error *error) {
    *trace = (loaded_trace){0};
    loader state = {.trace = trace, .reader = {.visit = visit, .context = &state}};
    trace_reader *reader = &state.reader;
    brim_status status = trace_read(reader, file, error);
    for (uint32_t slot = (uint32_t)reader->blocks.count; status == BRIM_OK && slot-- > 0;) {
        const trace_block *block = &reader->blocks.items[slot];
        if (block->is_live && !table_get(&state.left_out, slot) &&
            !LIST_ADD(trace->devices[block->device].list,
                      (trace_step){.slot = slot, .kind = kind_of(block)})) {
            status = trace_no_memory(error);
        }
    }
    trace->source = reader->source;
    trace_reader_end(reader);
    table_clear(&state.streams);
    table_clear(&state.left_out);
    return status;
}

void trace_unload(loaded_trace *trace) {
    for (int device = 0; device < BRIM_MAX_DEVICES; device++) {
        free(trace->devices[device].list.items);
    }
}
