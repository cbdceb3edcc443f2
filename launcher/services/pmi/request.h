/* A line of PMI-1: key=value words, of which cmd names the request. */
#ifndef RANKRUN_LAUNCHER_PMI_REQUEST_H
#define RANKRUN_LAUNCHER_PMI_REQUEST_H

#include "src/util/strv.h"

/* get_maxes tells the client these limits. Each includes a NUL. */
#define PMI_NAME_MAX 256
#define PMI_KEY_MAX 64
#define PMI_VALUE_MAX 1024
#define PMI_LINE_MAX 4096

/* Returns the words, which env_get can look up. */
struct strv pmi_request_parse(const char *line);

#endif
