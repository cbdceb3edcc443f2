#include "src/devices/sysfs.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define FILE_MAX_BYTES (64 << 10)

__attribute__((format(printf, 2, 0))) static char *
locate(const char *root, const char *path, va_list args)
{
    char *rest = xvasprintf(path, args);
    char *whole = xasprintf("%s%s", root, rest);

    free(rest);
    return whole;
}

char *sysfs_read(const char *root, const char *path, ...)
{
    va_list args;

    va_start(args, path);
    char *file = locate(root, path, args);
    va_end(args);

    char *text = file_read(file, FILE_MAX_BYTES, NULL);
    free(file);
    return text ? text : xstrdup("");
}

void sysfs_list(struct strv *names, const char *pattern, const char *root,
                const char *path, ...)
{
    struct dirent **entries = NULL;
    va_list args;

    va_start(args, path);
    char *folder = locate(root, path, args);
    va_end(args);

    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            strv_push(names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    free(folder);
}

bool sysfs_may_open(const char *root, const char *path, ...)
{
    va_list args;

    va_start(args, path);
    char *device = locate(root, path, args);
    va_end(args);

    /* access consults the device cgroup as open does, but wakes no driver. */
    bool allowed = access(device, R_OK | W_OK) == 0;
    free(device);
    return allowed;
}

struct sysfs_value sysfs_field(const char *text, const char *label)
{
    struct sysfs_value field = {""};
    const char *value;

    while (!(value = str_skip_prefix(text, label))) {
        if (!(text = strchr(text, '\n')))
            return field;
        text++;
    }
    value += strspn(value, " \t");
    snprintf(field.text, sizeof(field.text), "%.*s",
             (int)strcspn(value, " \t\n"), value);
    return field;
}
