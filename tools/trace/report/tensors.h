/* A device's memory as its job sees it: tensors, with their roles and names, and the steps in which
 * they come and go. Where a framework names nothing, each block of the pool counts as one. */
#ifndef BRIM_TRACE_TENSORS_H
#define BRIM_TRACE_TENSORS_H

#include "trace/report/holders.h"
#include "trace/report/loops.h"
#include "trace/report/roles.h"
#include "trace/report/snapshot.h"

enum { MOST_PARTS = 32 };

/* What a framework says is within the activations of one call, such as XLA's one block. */
typedef struct call_parts {
    struct {
        uint64_t size;
        uint64_t label;
    } items[MOST_PARTS];
    size_t count;
    bool are_whole_blocks; /* of the sizes that gradients have */
} call_parts;

/* Empty when zeroed. */
typedef struct tensor_summary {
    bool is_named;
    uint64_t live;
    uint64_t count;
    uint64_t made;
    uint64_t last_made; /* an event */
    role_timeline timeline;
    loop_finder finder;
    brim_period held; /* what the framework has said of the next step's end, if it has `blocks` */
    snapshot at_high; /* the end of the step that had most live */

    snapshot at_peak;
    uint64_t peak;
    uint64_t peak_time;
    uint64_t peak_claim; /* the label of the blocks with no line that were born after: */
    uint64_t peak_claimed_after;
    call_parts parts; /* for the next claim */
    call_parts peak_parts;
    bool has_parts;
    uint64_t counted_gradients;  /* by the framework */
    number_table gradient_sizes; /* to the event that first told of each */

    /* From tensors_conclude. */
    role_level peak_level;
    role_level most;        /* of each role, at any point of the timeline */
    uint64_t known_at_peak; /* with a role or a name */
    leading_holders holders;
    const job_loop *loop; /* NULL if no steps were found */
    brim_growth growth;
    leading_holders pile; /* by line, if it grows */
} tensor_summary;

/* Takes every event of the device, and every STEP, UPDATE, HELD, PART and CLAIM. Both of these
 * return false if there is no memory. */
bool tensors_note(tensor_summary *tensors, const trace_reader *reader, const trace_event *event);
bool tensors_conclude(tensor_summary *tensors, const trace_reader *reader, int device);

void tensors_end(tensor_summary *tensors);

#endif
