/*
 * Reads what the kernel says of devices. Each path is a printf format, and root
 * is put before it.
 */
#ifndef RANKRUN_DEVICES_SYSFS_H
#define RANKRUN_DEVICES_SYSFS_H

#include <stdbool.h>

#include "src/util/strv.h"

/* Returns the whole file, or "" if it cannot be read. The caller frees it. */
char *sysfs_read(const char *root, const char *path, ...) PRINTF_LIKE(2);

/* Adds the names in a folder that match a shell pattern, 9 before 10. */
void sysfs_list(struct strv *names, const char *pattern, const char *root,
                const char *path, ...) PRINTF_LIKE(4);

/* Whether this process may open a device, going by its mode and cgroup. */
bool sysfs_may_open(const char *root, const char *path, ...) PRINTF_LIKE(2);

struct sysfs_value {
    char text[48];
};

/* Returns the first word after a label that starts a line, or "". */
struct sysfs_value sysfs_field(const char *text, const char *label);

#endif
