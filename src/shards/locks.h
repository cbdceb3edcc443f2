/*
 * Locks on byte ranges of one empty file in --shard-dir, by which runs that
 * share the folder learn of each other. All of these calls block.
 *
 * A lock belongs to the open file, so it lasts until the last process that has
 * inherited the descriptor ends. Where a file system has no locks, the calls
 * act as if nobody else held any, so that the run still works there.
 */
#ifndef RANKRUN_SHARDS_LOCKS_H
#define RANKRUN_SHARDS_LOCKS_H

#include <stdbool.h>
#include <stdint.h>

struct locks {
    int fd;           /* -1 where there are no locks */
    int64_t renewals; /* how often the shards' locks have been renewed */
};

/* With a NULL folder, no locks are taken. */
void locks_open(struct locks *locks, const char *folder, bool children_inherit);
void locks_close(struct locks *locks);

/*
 * Takes or renews the shard's lock, and returns 0. If another slot holds it,
 * returns a positive number that changes whenever that slot renews it.
 */
int64_t locks_take_shard(struct locks *locks, int shard);
void locks_release_shard(struct locks *locks, int shard);

/*
 * Marks the folder as in use by a command, until the locks are closed. Returns
 * whether it is also in use by a command with another hash.
 */
bool locks_mark_command(struct locks *locks, uint32_t hash);

#endif
