#include "src/util/helper_program.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/util/xalloc.h"

/*
 * Looks beside our own program, as in a build tree, and then in our own prefix,
 * in case the installation has been moved.
 */
char *helper_program_find(const char *name)
{
    static const char *const subpaths[] = {"", "/../libexec/rankrun"};
    char *own = realpath("/proc/self/exe", NULL), *path = NULL;
    const char *folder = own ? dirname(own) : NULL;

    for (size_t i = 0; folder && !path && i < COUNT_OF(subpaths); i++) {
        path = xasprintf("%s%s/%s", folder, subpaths[i], name);
        if (access(path, X_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(own);
    return path ? path : xasprintf(PKGLIBEXECDIR "/%s", name);
}
