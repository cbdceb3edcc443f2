/* Whether what a command has left running may still add to its result. */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_LEFTOVER_PROCESSES_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_LEFTOVER_PROCESSES_H

/* The name of such a process below us, or NULL. Free it. Accepts NULL. */
char *leftover_find_writer(const char *staging_path);

#endif
