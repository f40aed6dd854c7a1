/* What the readers of each format share. A reader is a table of rules: scan.c finds their patterns
 * in the log, and their actions note what they mean here.
 *
 * A log may hold many refusals. Those that come close together are one burst, in which the first
 * to be fully described stands for the rest. A later burst replaces it, since the job outlived it.
 */
#ifndef BRIM_EXPLAIN_READER_H
#define BRIM_EXPLAIN_READER_H

#include "explain/log.h"
#include "explain/read/match.h"

enum { READER_DEVICES = 16, READER_BINS = 21 };
/* In characters: more than the longest traceback. */
enum { READER_FAR = 100000 };

/* How surely a message names the framework that failed. A job may import several. */
typedef enum log_certainty {
    BY_DEFAULT = 1,
    BY_SHARED_MESSAGE,
    BY_START_UP,
    BY_SOURCE_PATH,
    BY_OWN_DEVICE,
    BY_TRACEBACK,
    BY_FAILURE,
    BY_HOST_LANGUAGE,
} log_certainty;

typedef struct open_incident {
    uint64_t position; /* where it began; 0 while it is not open */
    int device;
    bool raised;    /* an exception names it */
    bool on_host;   /* the pool is one of host memory */
    unsigned stage; /* how far its dump has got */
    uint64_t elements;
    brim_figure binned_request; /* the request, as the dump repeats it */
    uint32_t bins_seen;
    uint64_t bins_total;
    uint64_t bins_live;
    uint64_t bins_padding;
    uint64_t chunks_total;
    uint64_t chunks_live;
    uint64_t widest_free_chunk;
    bool new_region;
    log_incident is;
} open_incident;

typedef struct log_device {
    brim_figure total;
    brim_figure free;
    brim_figure limit;
    char name[64];
} log_device;

/* The last burst of refusals in no known format. */
typedef struct general_refusal {
    uint64_t position; /* of its last message; 0 if there is none */
    brim_sign place;   /* a refusal on the card or the host, or BRIM_SIGNS */
    unsigned messages;
    bool recovered; /* its last message says that the program tries another way */
    brim_figure request;
    brim_figure available;
    brim_figure in_use;
    brim_figure total;
    brim_figure limit;
} general_refusal;

typedef struct log_reader {
    log_findings *findings;
    log_certainty certainty;
    uint64_t position;     /* of the match in hand, in characters */
    uint64_t last_message; /* the position of the last word about memory */
    uint64_t seen_at[BRIM_SIGNS];
    brim_figure first_size[BRIM_SIGNS];
    brim_facts loose; /* figures that belong to no incident */
    brim_figure loose_limit;
    brim_figure most_free_at_start; /* on any card, by llama.cpp's list */
    general_refusal general;
    general_refusal suspected;
    char suspected_line[LOG_LINE];
    uint64_t suspicions_paid_until; /* a position, as are the next two */
    uint64_t skimmed_until;
    uint64_t memory_word_at;
    uint64_t program_seen_at[LOG_PROGRAMS];
    log_phase phase;        /* by the traceback in hand */
    log_phase failed_phase; /* by that of the last failure */
    uint64_t traceback_at;
    uint64_t failed_traceback_at; /* where the first of the last burst began */
    uint64_t handled_at;          /* where Python said that it was handling the refusal `handled` */
    brim_facts handled;
    log_device devices[READER_DEVICES];
    unsigned listed_device;
    open_incident *current;
    open_incident *best;
    open_incident incidents[2];
} log_reader;

typedef void log_action(log_reader *reader, log_match *match, int argument);

/* A pattern starts with RULE_KEY plain characters. Of two that match in one place, the first in its
 * table wins. A table ends with a rule that has no pattern. */
enum { RULE_KEY = 5 };
typedef struct log_rule {
    const char *pattern;
    log_action *act;
    int argument;
} log_rule;

extern const log_rule BFC_RULES[];
extern const log_rule BRIM_RULES[];
extern const log_rule CONTEXT_RULES[];
extern const log_rule CUDA_RULES[];
extern const log_rule GENERAL_RULES[];
extern const log_rule HOST_RULES[];
extern const log_rule PYTORCH_RULES[];
extern const log_rule TENSORFLOW_RULES[];
extern const log_rule VLLM_RULES[];
extern const log_rule XLA_RULES[];

/* BFC's bar has no fixed start: this is for any RULE_KEY of its characters. */
#define BAR_CHARACTERS "*x_"
log_action read_bar;

/* Actions. These take a brim_sign, and the last two keep the first or second number as its size. */
log_action note_sign;
log_action note_sized_sign;
log_action note_second_size;

/* Takes what the phrase is known to be about. */
enum { OF_ANYTHING, OF_MEMORY };
log_action read_general_refusal;
/* Takes whether the word tells of a failure. It leaves the text to other rules. */
log_action read_suspected_refusal;

log_action note_framework;
log_action read_optimizer;
#define FRAMEWORK(framework, certainty) ((framework) | (certainty) << 8)

void reader_start(log_reader *reader, log_findings *findings);
void reader_finish(log_reader *reader);

void reader_see(log_reader *reader, brim_sign sign);
void reader_name_framework(log_reader *reader, log_framework framework, log_certainty certainty);

/* Closes the current incident and opens another. */
open_incident *reader_begin(log_reader *reader);

/* The current incident, which it opens if need be. */
open_incident *reader_continue(log_reader *reader);

/* The incident that an exception about `bytes` belongs to, which becomes the current one. */
open_incident *reader_raise(log_reader *reader, uint64_t bytes);

/* Whether two figures could be one, printed to three digits or rounded up to a block. */
bool sizes_agree(uint64_t a, uint64_t b);

/* Returns the new holder, or NULL if it is not among the largest. */
log_holder *incident_add_holder(log_incident *incident, uint64_t size, uint64_t count);

/* Draws what follows from a dump that has ended. */
void bfc_conclude(open_incident *incident);

/* Makes the general refusal the log's failure, unless a known format tells more. */
void general_conclude(log_reader *reader);

/* Takes the traceback in hand as that of a failure. */
void reader_hold_phase(log_reader *reader);

/* At the log's end, before the last incident is closed. */
void context_find_retry(log_reader *reader);

/* Settles the program and the phase. */
void context_conclude(log_reader *reader, brim_facts *facts);

/* The least memory that a card of this name is sold with. */
brim_figure card_least_memory(const char *name);

#endif
