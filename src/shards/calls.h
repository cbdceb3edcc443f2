/*
 * What a slot says to its launcher, and rankrun.shards() to its slot. All three
 * come from one binary, so unlike client/call.h this may change freely.
 */
#ifndef RANKRUN_SHARDS_CALLS_H
#define RANKRUN_SHARDS_CALLS_H

/* As CALL_VARIABLE, for the slot's own switchboard. */
#define SLOT_VARIABLE "RANKRUN_SHARD_SOCKET"

/* The number is the shard, where there is one. */
enum shard_call {
    CALL_SHARD_WANT = 1000,
    CALL_SHARD_DONE,
    CALL_SHARD_FOUND,  /* its result was there already */
    CALL_SHARD_FAILED, /* a wait status as an int, then why */
    CALL_SHARD_RETURN,
    CALL_SHARD_CANNOT_RUN, /* the number is the errno */
    CALL_SHARD_HOPELESS,   /* every shard would fail: an exit code, and why */
    CALL_SHARD_IDLE,       /* for as long as --hang-warn */
    CALL_SHARD_LOCKED,     /* it waits, since the shard is running elsewhere */
    CALL_SHARD_STALE_LOCK, /* it has given up that wait, and starts the shard */
    CALL_SHARD_LEFTOVER,   /* the name of a process that had to be stopped */

    /*
     * From a loop: its last is done. The answer is -1, or a shard with ITEM,
     * OUT and SCRATCH, which NULs separate.
     */
    CALL_SHARD_NEXT = 1020,
    CALL_SHARD_LEAVE,     /* FILE:LINE */
    CALL_SHARD_EXCEPTION, /* that ends the thread which had this shard */
};

/* The command has called rankrun.progress(), or the like. */
#define SLOT_PROGRESS (-1)

/* The launcher sends these at any time, as answers. A grant's item follows. */
struct slot_order {
    int op; /* SHARD_GRANT, SHARD_CANCEL, SHARD_OVER or SLOT_PROGRESS */
    int failures;
};

#endif
