/* Runs rankrun-slurm. Its calls block, and give NULL if there is no answer. */
#ifndef SLURM_HELPER_H
#define SLURM_HELPER_H

#include "util/error.h"

/* Only looks for the file. The error reads "needs ...". */
int slurm_helper_require(struct error *error);

/* What it prints. subject may be NULL. */
char *slurm_helper_ask(const char *question, const char *subject);

/* A node's NodeAddr. */
char *slurm_node_address(const char *node);

#endif
