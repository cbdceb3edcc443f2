/*
 * A slot is the worker process of a --shards run. It is the launcher's own
 * program, and shows in ps as rr-slot. A slot asks its launcher for shards,
 * runs the command for each, and does the file work that would block the
 * launcher. It exits 0 only when the whole queue is finished.
 */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_MAIN_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_MAIN_H

#define SHARD_SLOT_ARGUMENT "--as-shard-slot"

/* The arguments that follow SHARD_SLOT_ARGUMENT, in this order. */
enum slot_argument {
    SLOT_FOLDER,            /* --shard-dir, or "" */
    SLOT_STOP_SIGNALS,      /* as --signals-to-handle */
    SLOT_CHECKPOINT_SIGNAL, /* its number, or 0; it is not passed on */
    SLOT_SCRIPT,            /* the script's path, or "" */
    SLOT_HANG_WARN_MS,
    SLOT_HANG_TIMEOUT_MS,
    SLOT_LOCK_TIMEOUT_MS, /* 0 if copies of a shard may run at once */
    SLOT_COMMAND,
};

int shard_slot_main(char **argv);

#endif
