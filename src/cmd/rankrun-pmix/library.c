#include "src/cmd/rankrun-pmix/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Every release since PMIx 2 has this soname. */
#define PMIX_LIBRARY "libpmix.so.2"
#define CURE "put the folder of libpmix 4.2 or later on LD_LIBRARY_PATH"

#define RESOLVE(name) (libpmix.name = dlsym(library, "PMIx_" #name))

struct libpmix libpmix;

static bool resolve_server_functions(void *library)
{
    return RESOLVE(Error_string) && RESOLVE(Info_load) &&
           RESOLVE(generate_ppn) && RESOLVE(generate_regex) &&
           RESOLVE(server_finalize) && RESOLVE(server_init) &&
           RESOLVE(server_register_client) && RESOLVE(server_register_nspace) &&
           RESOLVE(server_setup_fork);
}

/* The text is like "OpenPMIx 4.2.2 (PMIx Standard: 4.2, ...)". */
static bool is_new_enough(const char *version)
{
    char *end;
    long major = strtol(version + strcspn(version, "0123456789"), &end, 10);

    return major > 4 ||
           (major == 4 && *end == '.' && strtol(end + 1, NULL, 10) >= 2);
}

int library_load(struct error *error)
{
    /*
     * The plugins that libpmix loads look for its symbols in the global scope.
     */
    void *library = dlopen(PMIX_LIBRARY, RTLD_NOW | RTLD_GLOBAL);

    if (!library || !RESOLVE(Get_version))
        return error_set(error, "%s; " CURE, dlerror());
    if (!is_new_enough(libpmix.Get_version()))
        return error_set(error, "%s is too old; " CURE, libpmix.Get_version());
    if (!resolve_server_functions(library))
        return error_set(error, "%s; " CURE, dlerror());
    return 0;
}
