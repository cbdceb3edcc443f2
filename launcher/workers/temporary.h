/* Private folders in TMPDIR, or wherever else there is room. These calls block.
 */
#ifndef LAUNCHER_TEMPORARY_H
#define LAUNCHER_TEMPORARY_H

#include "launcher/setup.h"
#include "plugins/python/embedded.h"

/* An empty folder, or NULL with errno. */
char *temporary_log_folder(const struct plan *plan);

/*
 * A folder that holds the probe and any extra files, or NULL with errno. If
 * within is given, it is the first place to be tried.
 */
char *temporary_probe_folder(const struct plan *plan, const char *within,
                             const struct embedded_file *extra);

/* Whether the folder is in memory without the user's say, so unfit for logs. */
bool temporary_is_last_resort(const struct plan *plan, const char *folder);

#endif
