/*
 * The messages by which the coordinator compares the ranks' records of their
 * PyTorch collectives. Each rank numbers its collectives in each group from 1.
 * Members send only counts and hashes, until the coordinator finds a difference
 * and asks for the calls.
 */
#ifndef RANKRUN_WIRE_RECORD_MESSAGE_H
#define RANKRUN_WIRE_RECORD_MESSAGE_H

#include "src/wire/lists.h"

/* A call comes with the lines of this many calls up to it. */
#define RECENT_LINES 64

/* plugins/python/_rankrun_probe/collectives/record.py has the same numbers. */
enum recorded_kind {
    RECORDED_NOTHING,
    RECORDED_POINT_TO_POINT,
    RECORDED_MAY_RETURN_EARLY,
    RECORDED_BLOCKS, /* the main thread waits until all ranks have called it */
};

struct recorded_call {
    int kind;
    int peer;             /* of a send or a receive; NO_RANK means any rank */
    int64_t signature;    /* a hash of what all ranks must agree on */
    const char *text;     /* "all_reduce(float32[1])" */
    const char *within;   /* "backward", or NULL */
    const char *location; /* "train.py:97", or NULL */
    const char *caller;   /* the line that has called that one, or NULL */
};

/* What one rank has recorded of one group. */
struct rank_record {
    int rank;
    const char *key;   /* names the group on all of its ranks */
    const char *label; /* "the default group" */
    int size;
    bool has_hook;     /* so the count is always up to date */
    bool has_watchdog; /* as NCCL has */
    int64_t count;
    int64_t unknown_up_to; /* a flight recorder had dropped the ones before */
    bool has_left;         /* it has destroyed the group, or has exited 0 */
    struct recorded_call last; /* if the rank's last call was in this group */

    /* These answer a question about the group, if the record allows. */
    bool has_hash;
    int64_t hash;
    struct recorded_call call;
    struct int64_list lines; /* a hash of each location, the newest first */
};
struct rank_record_list LIST_OF(struct rank_record);

/* It has only the records that have changed, or that were asked about. */
struct record_report {
    int attempt;
    int round;     /* of the question that this answers, or 0 */
    bool is_part;  /* another message follows with more records */
    bool is_final; /* the workers have exited, or were told to stop */
    struct rank_record_list records;
};

/* Asks for the hash of the collectives that follow `after`, up to `number`. */
struct group_question {
    const char *key;
    int64_t after, number;
};
struct group_question_list LIST_OF(struct group_question);

struct record_question {
    int attempt;
    int round;
    bool wants_calls;
    bool is_done; /* no more questions follow, so the attempt may close */
    struct group_question_list groups;
};

#endif
