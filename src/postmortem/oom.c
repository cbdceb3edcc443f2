/* Finds our memory cgroup, of either version, and reads its kill counter. */
#include "src/postmortem/postmortem.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

#define PROC_FILE_MAX_BYTES ((size_t)16 << 20)

enum {
    MOUNTINFO_ROOT = 3,
    MOUNTINFO_MOUNT_POINT = 4,
    MOUNTINFO_MIN_FIELDS = 10,
};

struct hierarchy {
    const char *filesystem;
    const char *controller; /* NULL where all share one tree */
    const char *counter_file;
};

/* Where both are mounted, a version 1 memory controller is the one in use. */
static const struct hierarchy hierarchies[] = {
    {"cgroup", "memory", "memory.oom_control"},
    {"cgroup2", NULL, "memory.events"},
};

static struct strv read_rows(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    char *text = file_read(path, PROC_FILE_MAX_BYTES, NULL);
    struct strv rows = {0};

    if (text)
        strv_split(&rows, text, "\n");
    free(text);
    free(path);
    return rows;
}

static bool list_has(const char *comma_list, const char *item)
{
    struct strv items = {0};

    strv_split(&items, comma_list, ",");
    bool found = strv_contains(&items, item);
    strv_clear(&items);
    return found;
}

/* Rows read "number:controllers:path". */
static char *find_our_cgroup(const char *root, const struct hierarchy *kind)
{
    struct strv rows = read_rows(root, "proc/self/cgroup");
    char *found = NULL;

    for (size_t i = 0; i < rows.count && !found; i++) {
        char *path = rows.items[i];

        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (path && (kind->controller ? list_has(controllers, kind->controller)
                                      : !*controllers))
            found = xstrdup(path);
    }
    strv_clear(&rows);
    return found;
}

/* A row of mountinfo ends with the filesystem, its source and its options. */
static bool mounts_hierarchy(const struct strv *fields,
                             const struct hierarchy *kind)
{
    return fields->count >= MOUNTINFO_MIN_FIELDS &&
           streq(fields->items[fields->count - 3], kind->filesystem) &&
           (!kind->controller ||
            list_has(fields->items[fields->count - 1], kind->controller));
}

/*
 * Returns the cgroup's path below the mounted branch, or NULL. A container may
 * have mounted only one branch of the tree.
 */
static const char *path_within(const char *cgroup, const char *branch)
{
    const char *rest =
        streq(branch, "/") ? cgroup : str_skip_prefix(cgroup, branch);

    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

static long read_counter(const char *folder, const struct hierarchy *kind)
{
    struct strv rows = read_rows(folder, kind->counter_file);
    long count = -1;

    for (size_t i = 0; i < rows.count; i++) {
        long value;

        if (parse_long(str_skip_prefix(rows.items[i], "oom_kill "), 0, LONG_MAX,
                       &value))
            count = value;
    }
    strv_clear(&rows);
    return count;
}

/* A cgroup without the memory controller is charged to an ancestor. */
static long read_nearest_counter(const char *root, const char *mount_point,
                                 const char *path, const struct hierarchy *kind)
{
    char *folder = xasprintf("%s%s%s", root, mount_point, path);
    char *below_mount = folder + strlen(root) + strlen(mount_point);
    long count;

    while ((count = read_counter(folder, kind)) < 0) {
        char *slash = strrchr(below_mount, '/');

        if (!slash)
            break;
        *slash = '\0';
    }
    free(folder);
    return count;
}

static long count_in(const char *root, const struct hierarchy *kind)
{
    char *cgroup = find_our_cgroup(root, kind);
    long count = -1;

    if (!cgroup)
        return -1;

    struct strv mounts = read_rows(root, "proc/self/mountinfo");
    for (size_t i = 0; i < mounts.count && count < 0; i++) {
        struct strv fields = {0};
        const char *path = NULL;

        strv_split(&fields, mounts.items[i], " ");
        if (mounts_hierarchy(&fields, kind))
            path = path_within(cgroup, fields.items[MOUNTINFO_ROOT]);
        if (path)
            count = read_nearest_counter(
                root, fields.items[MOUNTINFO_MOUNT_POINT], path, kind);
        strv_clear(&fields);
    }
    strv_clear(&mounts);
    free(cgroup);
    return count;
}

long postmortem_count_oom_kills(const char *root)
{
    long count = -1;

    for (size_t i = 0; i < COUNT_OF(hierarchies) && count < 0; i++)
        count = count_in(root, &hierarchies[i]);
    return count;
}
