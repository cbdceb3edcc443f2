/* Private folders in TMPDIR, or wherever else there is room. These calls block.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_TMPDIR_H
#define RANKRUN_LAUNCHER_COMMON_TMPDIR_H

#include "launcher/common/embedded.h"
#include "launcher/common/node_context.h"

/* An empty folder, or NULL with errno. */
char *tmpdir_log_folder(const struct plan *plan);

/*
 * A folder that holds the probe and any extra files, or NULL with errno. If
 * within is given, it is the first place to be tried.
 */
char *tmpdir_probe_folder(const struct plan *plan, const char *parent_folder,
                          const struct embedded_file *extra);

/* Whether the folder is in memory without the user's say, so unfit for logs. */
bool tmpdir_is_memory_fallback(const struct plan *plan, const char *folder);

#endif
