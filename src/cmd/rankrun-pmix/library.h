/*
 * The functions of libpmix. It is loaded with dlopen, so that one build of this
 * program, such as the one in a wheel, fits the libpmix of any site.
 *
 * Do not use the macros of PMIx that take arguments. From release 5 on, they
 * call the library directly.
 */
#ifndef RANKRUN_CMD_RANKRUN_PMIX_LIBRARY_H
#define RANKRUN_CMD_RANKRUN_PMIX_LIBRARY_H

#include <pmix.h>
#include <pmix_server.h>

#include "src/util/error.h"

#define POINTER_TO(name) __typeof__(&PMIx_##name)

struct libpmix {
    POINTER_TO(Error_string) Error_string;
    POINTER_TO(Get_version) Get_version;
    POINTER_TO(Info_load) Info_load;
    POINTER_TO(generate_ppn) generate_ppn;
    POINTER_TO(generate_regex) generate_regex;
    POINTER_TO(server_finalize) server_finalize;
    POINTER_TO(server_init) server_init;
    POINTER_TO(server_register_client) server_register_client;
    POINTER_TO(server_register_nspace) server_register_nspace;
    POINTER_TO(server_setup_fork) server_setup_fork;
};

extern struct libpmix libpmix;

/* Fills in libpmix. Fails if the library is missing or too old. */
int library_load(struct error *error);

#endif
