/* Reads the site's settings for the SPANK plugin from plugstack.conf. */
#ifndef RANKRUN_SLURM_PLUGSTACK_H
#define RANKRUN_SLURM_PLUGSTACK_H

#include "src/util/strv.h"

/*
 * Adds each ports= of the plugin, and follows includes. The two paths are those
 * that slurmctld reports, and plugstack is NULL where the site has not set it.
 */
void plugstack_find_ports(const char *slurm_conf, const char *plugstack,
                          struct strv *ranges);

#endif
