#ifndef SLURM_PLUGSTACK_H
#define SLURM_PLUGSTACK_H

#include "util/strv.h"

/* Adds our plugin's ports= values, from the file and those that it includes. */
void plugstack_find_ports(const char *path, struct strv *ranges);

#endif
