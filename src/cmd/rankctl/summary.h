/* rankctl summary: where a job's time went, as text or as a web page. */
#ifndef RANKRUN_CMD_RANKCTL_SUMMARY_H
#define RANKRUN_CMD_RANKCTL_SUMMARY_H

#include "src/cmd/rankctl/arguments.h"

/* Returns the exit code. */
int summary_print(const struct arguments *arguments);

#endif
