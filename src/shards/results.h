/*
 * The folder that --shard-dir names. A shard writes into a draft, which is a
 * folder of its own below a hidden one. All of these calls block.
 */
#ifndef RANKRUN_SHARDS_RESULTS_H
#define RANKRUN_SHARDS_RESULTS_H

#include <stdbool.h>

#include "src/shards/list.h"

/*
 * Makes the folder and ties it to the list, or refuses one that is another
 * list's. Calls found for each result. Returns its absolute path, or NULL.
 */
char *results_open(const char *folder, const struct shard_list *list,
                   void (*found)(int shard, void *arg), void *arg,
                   struct error *error);

/*
 * Makes one of the launcher's own files in the folder, with the text and a
 * newline. Of many nodes that try at once, the first wins and all succeed.
 */
int results_write_once(const char *folder, const char *path, const char *text);

/* Tells an open folder from others, under whatever path a node has it. */
char *results_stamp(const char *folder);

bool results_have(const char *folder, int shard);

/* Returns the path to write, which does not exist yet; or NULL and errno. */
char *results_begin_staging(const char *folder, int shard);

/*
 * Makes an empty folder beside the draft, which is removed with it. Returns its
 * path; or NULL and errno.
 */
char *results_make_scratch(const char *staging_path);

/* Also succeeds where another copy came first. */
int results_publish(const char *folder, int shard, const char *staging_path,
                    struct error *error);

/* Removes what is left of the draft. */
void results_end_staging(const char *staging_path);

/* Removes the drafts of finished shards, which killed runs leave behind. */
void results_remove_stale_staging(const char *folder);

#endif
