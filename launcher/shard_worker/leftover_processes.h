/* Finds processes that outlive a command and may still add to its result. */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_LEFTOVER_PROCESSES_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_LEFTOVER_PROCESSES_H

/*
 * Returns the name of such a descendant, which the caller frees, or NULL.
 * staging may be NULL.
 */
char *leftover_find_writer(const char *staging);

#endif
