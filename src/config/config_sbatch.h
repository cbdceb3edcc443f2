/* Reads launch.sbatch, whose keys are sbatch's own long options. */
#ifndef RANKRUN_CONFIG_CONFIG_SBATCH_H
#define RANKRUN_CONFIG_CONFIG_SBATCH_H

#include "src/config/yaml_file.h"
#include "src/util/strv.h"

/*
 * Adds NAME=VALUE for each key, with dashes in the name. A switch has the value
 * SBATCH_SWITCH_ON or SBATCH_SWITCH_OFF. sbatch checks the names and values,
 * since each of its releases and plugins adds options.
 */
int config_sbatch_read(struct yaml_file *file, const yaml_node_t *mapping,
                       struct strv *entries);

/* No other value has a control character. */
#define SBATCH_SWITCH_ON "\ton"
#define SBATCH_SWITCH_OFF "\toff"

#endif
