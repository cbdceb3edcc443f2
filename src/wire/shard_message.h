/*
 * Between a launcher and the queue of a --shards run. A launcher opens each
 * connection with a round: BEGIN, then all that it has and wants, then READY.
 * That puts right whatever was lost, and lets a new coordinator rebuild.
 */
#ifndef RANKRUN_WIRE_SHARD_MESSAGE_H
#define RANKRUN_WIRE_SHARD_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

#define SHARDS_MAX 10000000

struct shard_counts {
    int count, done, failed;
};

/* These numbers go over the wire: add to the end only. */
enum shard_op {
    /* From a launcher. */
    SHARD_BEGIN,    /* round, count; and back, as a sign of life */
    SHARD_FINISHED, /* text: a bitmap in hexadecimal, from shard on */
    SHARD_HOLD,     /* rank, shard */
    SHARD_READY,
    SHARD_WANT,   /* rank, takes_copies */
    SHARD_DONE,   /* rank or -1, shard */
    SHARD_FAILED, /* rank, shard, retries, exit_code, signal, text */
    SHARD_RETURN, /* rank, shard */
    SHARD_COUNTS, /* and back, with done and failed */
    /* From the coordinator. */
    SHARD_GRANT,  /* round, rank, shard, is_copy; failed: its tries so far */
    SHARD_CANCEL, /* rank, shard */
    SHARD_OVER,   /* done, failed, and for those exit_code and text */
    SHARD_OLD_RESULTS,     /* done: on all nodes, before the first grant */
    SHARD_FOREIGN_RESULTS, /* done: that slots have found since then */
};

struct shard_message {
    int attempt;
    int op;
    int sync_id;
    int count, done, failed;
    int rank, shard;
    int retries;
    int exit_code, signal;
    bool takes_copies;
    bool is_copy; /* the shard is running in another slot too */
    const char *text;
};

#endif
