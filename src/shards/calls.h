/*
 * The calls that a slot makes to its launcher, and that rankrun.shards() makes
 * to its slot. They use the frames of src/client/call.h. All three parties come
 * from one binary, so unlike the calls of that file, these may change freely.
 */
#ifndef RANKRUN_SHARDS_CALLS_H
#define RANKRUN_SHARDS_CALLS_H

/* Names the slot's own socket, in the format of CALL_VARIABLE. */
#define SLOT_VARIABLE "RANKRUN_SHARD_SOCKET"

/* Unless stated otherwise, a call's number is the shard that it is about. */
enum shard_call {
    CALL_SHARD_WANT = 1000,
    CALL_SHARD_DONE,
    CALL_SHARD_FOUND,  /* its result was there already */
    CALL_SHARD_FAILED, /* the body is a wait status, then the reason */
    CALL_SHARD_RETURN,
    CALL_SHARD_CANNOT_RUN, /* the number is the errno */
    /*
     * Every shard would fail: the number is an exit code, and the body the
     * reason.
     */
    CALL_SHARD_FAILS_ALL,
    CALL_SHARD_IDLE,   /* the command has been idle for --hang-warn */
    CALL_SHARD_LOCKED, /* the slot waits, as the shard runs elsewhere */
    /* The slot has given up that wait, and starts the shard. */
    CALL_SHARD_STALE_LOCK,
    CALL_SHARD_LEFTOVER, /* the body names a process that we stopped */

    /*
     * The rest come from a loop over rankrun.shards(). NEXT also means that the
     * loop's last shard is done. The answer's number is the next shard, or -1.
     * Its body is the item, the output path and the scratch folder, with NULs
     * between them.
     */
    CALL_SHARD_NEXT = 1020,
    CALL_SHARD_LEAVE, /* the loop was left; the body is FILE:LINE */
    /* The body is the exception that ended the shard's thread. */
    CALL_SHARD_EXCEPTION,
};

/* The command has called rankrun.progress(), or the like. */
#define SLOT_PROGRESS (-1)

/*
 * The launcher sends this at any time, in a frame of kind CALL_ANSWER whose
 * number is the shard. In a grant, the shard's item follows the struct.
 */
struct slot_command {
    int op; /* SHARD_GRANT, SHARD_CANCEL, SHARD_OVER or SLOT_PROGRESS */
    int failures;
};

#endif
