/*
 * Makes private folders in TMPDIR, or else in the first usual place that works.
 * These calls block.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_TMPDIR_H
#define RANKRUN_LAUNCHER_COMMON_TMPDIR_H

#include "launcher/common/embedded.h"
#include "launcher/common/node_context.h"

/* Returns an empty folder, or NULL with errno. */
char *tmpdir_log_folder(const struct plan *plan);

/*
 * Returns a folder that holds the probe and any extra files, or NULL with
 * errno. parent_folder is tried first, unless it is NULL.
 */
char *tmpdir_probe_folder(const struct plan *plan, const char *parent_folder,
                          const struct embedded_file *extra);

/*
 * Whether the folder is in memory though the user did not ask for that. Such a
 * folder is unfit for logs.
 */
bool tmpdir_is_memory_fallback(const struct plan *plan, const char *folder);

#endif
