/*
 * The folder that --shard-dir names. A shard's result is the entry whose name
 * is the shard's index. The command writes it at a staging path, in a folder of
 * its own below .rankrun-drafts, and it is moved into place only once it is
 * complete. All of these calls block.
 */
#ifndef RANKRUN_SHARDS_RESULTS_H
#define RANKRUN_SHARDS_RESULTS_H

#include <stdbool.h>

#include "src/shards/list.h"

/*
 * Makes the folder and ties it to the list, or refuses a folder that belongs to
 * another list. Calls found for each result that is there. Returns the folder's
 * absolute path, or NULL.
 */
char *results_open(const char *folder, const struct shard_list *list,
                   void (*found)(int shard, void *arg), void *arg,
                   struct error *error);

/*
 * Makes one of the launcher's own files in the folder, with the text and a
 * newline. Of many nodes that try at once, the first wins and all succeed.
 */
int results_write_once(const char *folder, const char *path, const char *text);

/*
 * Returns a text that identifies a folder after results_open. The text is the
 * same on all nodes, even if they mount the folder at different paths.
 */
char *results_folder_id(const char *folder);

bool results_have(const char *folder, int shard);

/* Returns a staging path, which does not exist yet, or NULL and errno. */
char *results_begin_staging(const char *folder, int shard);

/*
 * Makes an empty folder beside the staging path, which results_end_staging
 * removes. Returns its path, or NULL and errno.
 */
char *results_make_scratch(const char *staging);

/* Moves the result into place. Succeeds too if another copy came first. */
int results_publish(const char *folder, int shard, const char *staging,
                    struct error *error);

/* Removes the folder that holds the staging path, which may be NULL. */
void results_end_staging(const char *staging);

/* Removes the staging folders that killed runs left for finished shards. */
void results_remove_stale_staging(const char *folder);

#endif
