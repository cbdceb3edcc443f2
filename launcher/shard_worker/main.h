/*
 * The worker of a --shards run, which is the launcher's own program. It takes
 * shards, runs the command for each, and does the file work that would block
 * the launcher. It exits 0 only when the whole queue is over.
 */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_MAIN_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_MAIN_H

#define SHARD_SLOT_ARGUMENT "--as-shard-slot"

/* The arguments that follow it. */
enum slot_argument {
    SLOT_FOLDER,            /* or "" */
    SLOT_STOP_SIGNALS,      /* as --signals-to-handle */
    SLOT_CHECKPOINT_SIGNAL, /* a number: one that is not passed on, or 0 */
    SLOT_SCRIPT,            /* script_path, or "" */
    SLOT_HANG_WARN_MS,
    SLOT_HANG_TIMEOUT_MS,
    SLOT_LOCK_TIMEOUT_MS, /* or 0, if copies of a shard may run at once */
    SLOT_COMMAND,
};

int shard_slot_main(char **argv);

#endif
