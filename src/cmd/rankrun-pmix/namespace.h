/* Describes an attempt's ranks to libpmix, which calls them a namespace. */
#ifndef RANKRUN_CMD_RANKRUN_PMIX_NAMESPACE_H
#define RANKRUN_CMD_RANKRUN_PMIX_NAMESPACE_H

#include <pmix.h>

#include "src/collective/chunks.h"

/*
 * job has the strings of enum helper_job_field. On success this fills in the
 * body of HELPER_VARIABLES.
 */
pmix_status_t namespace_register(const char *const *job, const char *folder,
                                 struct bytes *variables);

#endif
