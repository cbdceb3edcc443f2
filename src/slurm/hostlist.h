/*
 * Slurm's notation for lists of nodes, such as gpu[008-011,020],big-a[1-2]. We
 * parse it ourselves because containers have neither scontrol nor libslurm.
 */
#ifndef RANKRUN_SLURM_HOSTLIST_H
#define RANKRUN_SLURM_HOSTLIST_H

#include <stdbool.h>

#include "src/util/strv.h"

#define HOSTLIST_MAX_NAMES 100000

/* Adds the names in order. Fails on a malformed or overlong list. */
bool hostlist_expand(const char *list, struct strv *names);

/*
 * Folds adjacent names that differ only in a final number. Names that are plain
 * numbers give a list such as 0-3,7.
 */
char *hostlist_fold(const struct strv *names);

#endif
