/*
 * The messages between a launcher and the queue of a --shards run. A launcher
 * opens each connection with a sync: BEGIN, then all that it has finished,
 * holds and wants, then READY. That makes up for any message that was lost, and
 * lets a new coordinator rebuild the queue.
 */
#ifndef RANKRUN_WIRE_SHARD_MESSAGE_H
#define RANKRUN_WIRE_SHARD_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

#define SHARDS_MAX 10000000

struct shard_counts {
    int count, done, failed;
};

/*
 * These numbers go over the wire. Each comment lists the fields that are set.
 */
enum shard_op {
    /* From a launcher. */
    SHARD_BEGIN,    /* sync_id, count */
    SHARD_FINISHED, /* text: a bitmap in hexadecimal, from shard on */
    SHARD_HOLD,     /* rank, shard */
    SHARD_READY,
    SHARD_WANT,   /* rank, takes_copies */
    SHARD_DONE,   /* rank or -1, shard */
    SHARD_FAILED, /* rank, shard, retries, exit_code, signal, text */
    SHARD_RETURN, /* rank, shard */
    SHARD_COUNTS, /* the coordinator answers with done and failed */
    /* From the coordinator. */
    SHARD_GRANT,  /* sync_id, rank, shard, is_copy; failed: its tries so far */
    SHARD_CANCEL, /* rank, shard */
    SHARD_OVER,   /* done, failed, and for those exit_code and text */
    SHARD_OLD_RESULTS,     /* done: on all nodes, before the first grant */
    SHARD_FOREIGN_RESULTS, /* done: that workers have found since then */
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
    bool is_copy; /* the shard is running in another worker too */
    const char *text;
};

#endif
