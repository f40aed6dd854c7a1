/* Each is known by its name, and does in C what tools/check/trial/kernels.c says in PTX.
 *
 * CARD_KERNEL_FAULT spoils them, on a card whose copies all work: with "loads" they read zeros from
 * host pages, with "atomics" they lose additions there, with "aliases" they read zeros from a page
 * that is mapped twice, and with "all" they do nothing. */
#include "check_kernels.h"

#include <unistd.h>

#include "span.h"
#include "touch.h"

enum { MIX, COUNT_UP, SPIN };
static const char *const NAMES[] = {"brim_mix", "brim_count", "brim_spin"};

CUfunction check_kernel_named(const char *name) {
    for (size_t i = 0; i < COUNT(NAMES); i++) {
        if (name && strcmp(name, NAMES[i]) == 0) {
            return (CUfunction)&NAMES[i];
        }
    }
    return NULL;
}

bool is_check_kernel(CUfunction function) {
    return (uintptr_t)function - (uintptr_t)NAMES < sizeof NAMES;
}

static bool has_fault(const char *fault) {
    const char *chosen = getenv("CARD_KERNEL_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static bool is_host_page(CUdeviceptr address) {
    const span *memory = span_at(address);
    return memory && memory->kind == MAPPING && memory->block->host_handle;
}

static bool reads_zeros(CUdeviceptr address) {
    const span *memory = span_at(address);
    const span *before = span_at(memory->start - 1);
    return (has_fault("loads") && is_host_page(address)) ||
           (has_fault("aliases") && before && before->block == memory->block);
}

static void run_mix(const task *self) {
    static uint32_t words[16384];
    for (size_t done = 0, part = 0; done < self->read.size; done += part) {
        part = MIN(sizeof words, self->read.size - done);
        touch_read(self->read.address + done, part, (uint8_t *)words);
        uint32_t factor = reads_zeros(self->read.address + done) ? 0 : 3;
        for (size_t i = 0; i < part / sizeof *words; i++) {
            words[i] = words[i] * factor + (uint32_t)(done / sizeof *words + i);
        }
        touch_write(self->write.address + done, part, (const uint8_t *)words);
    }
}

static void run_count(const task *self) {
    uint32_t total = 0;
    touch_read(self->write.address, sizeof total, (uint8_t *)&total);
    total += has_fault("atomics") && is_host_page(self->write.address) ? 1 : self->pattern;
    touch_write(self->write.address, sizeof total, (const uint8_t *)&total);
}

typedef struct alarm_clock {
    CUstream held;
    useconds_t microseconds;
} alarm_clock;

static void *resume_later(void *argument) {
    alarm_clock *self = argument;
    usleep(self->microseconds);
    card_resume(self->held);
    free(self);
    return NULL;
}

static CUresult spin(stream *on, CUstream handle, uint64_t nanoseconds) {
    TRY(stream_submit(on, &(task){.held = nanoseconds > 0}));
    if (nanoseconds > 0) {
        alarm_clock *timer = NEW(alarm_clock);
        *timer = (alarm_clock){handle, (useconds_t)(nanoseconds / 1000)};
        pthread_t thread;
        if (pthread_create(&thread, NULL, resume_later, timer) != 0) {
            die("cannot start a thread");
        }
        pthread_detach(thread);
    }
    return CUDA_SUCCESS;
}

CUresult check_kernel_launch(CUfunction function, uint32_t threads, CUstream handle,
                             void **parameters) {
    FIND_STREAM(on, handle);
    const uint64_t *const *values = (const uint64_t *const *)parameters;
    CUcontext user = on->queue->context;
    task work = {.run = run_count, .pattern = threads};
    switch ((const char *const *)function - NAMES) {
    case SPIN:
        return spin(on, handle, *values[0]);
    case MIX:
        work.run = run_mix;
        work.write = (operand){*values[0], *values[2] * sizeof(uint32_t), user, false};
        work.read = (operand){*values[1], work.write.size, user, false};
        break;
    default:
        work.write = (operand){*values[0], sizeof(uint32_t), user, false};
    }
    return has_fault("all") ? CUDA_SUCCESS : stream_submit(on, &work);
}
