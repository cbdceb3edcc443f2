#include "src/slurm/plugstack.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define FILE_MAX_BYTES (1 << 20)
#define MAX_INCLUDE_DEPTH 4

static void read_plugstack(const char *path, int depth, struct strv *ranges);

static void include(const char *pattern, const char *from, int depth,
                    struct strv *ranges)
{
    char *copy = xstrdup(from);
    char *full = *pattern == '/' ? xstrdup(pattern)
                                 : xasprintf("%s/%s", dirname(copy), pattern);
    glob_t found = {0};

    if (depth < MAX_INCLUDE_DEPTH && glob(full, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            read_plugstack(found.gl_pathv[i], depth + 1, ranges);
    globfree(&found);
    free(full);
    free(copy);
}

static void read_plugstack(const char *path, int depth, struct strv *ranges)
{
    char *text = file_read(path, FILE_MAX_BYTES, NULL);

    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        struct strv words = {0};

        strv_split(&words, strsep(&line, "#"), " \t");
        if (words.count > 1 && streq(words.items[0], "include"))
            include(words.items[1], path, depth, ranges);
        for (size_t i = 2; i < words.count; i++)
            if (strstr(words.items[1], "spank_rankrun") &&
                str_skip_prefix(words.items[i], "ports="))
                strv_push(ranges, str_skip_prefix(words.items[i], "ports="));
        strv_clear(&words);
    }
    free(text);
}

void plugstack_find_ports(const char *slurm_conf, const char *plugstack,
                          struct strv *ranges)
{
    const char *chosen = getenv("SLURM_CONF");
    const char *name = plugstack ? plugstack : "plugstack.conf";
    char *copy = xstrdup(chosen ? chosen : slurm_conf);
    char *path =
        *name == '/' ? xstrdup(name) : xasprintf("%s/%s", dirname(copy), name);

    read_plugstack(path, 0, ranges);
    free(path);
    free(copy);
}
