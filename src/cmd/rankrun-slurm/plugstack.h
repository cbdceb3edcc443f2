/* Reads the site's arguments for our SPANK plugin from plugstack.conf. */
#ifndef RANKRUN_CMD_RANKRUN_SLURM_PLUGSTACK_H
#define RANKRUN_CMD_RANKRUN_SLURM_PLUGSTACK_H

#include "src/util/strv.h"

/* Adds our plugin's ports= values, from the file and those that it includes. */
void plugstack_find_ports(const char *path, struct strv *ranges);

#endif
