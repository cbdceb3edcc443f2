/*
 * Reads the sizes and the address from a config file of Accelerate's. The probe
 * has the installed Accelerate translate everything else.
 */
#ifndef RANKRUN_CONFIG_CONFIG_ACCELERATE_H
#define RANKRUN_CONFIG_CONFIG_ACCELERATE_H

#include "src/config/yaml_file.h"

enum accelerate_key {
    ACCELERATE_NUM_PROCESSES,
    ACCELERATE_NUM_MACHINES,
    ACCELERATE_MACHINE_RANK,
    ACCELERATE_MAIN_PROCESS_IP,
    ACCELERATE_MAIN_PROCESS_PORT,
    ACCELERATE_RDZV_BACKEND,
    ACCELERATE_KEY_COUNT,
};

struct accelerate_config {
    bool is_present;
    struct accelerate_value {
        char *text;   /* NULL if the file has none */
        char *source; /* accelerate.yaml:4 */
    } values[ACCELERATE_KEY_COUNT];
};

extern const char *const accelerate_key_names[ACCELERATE_KEY_COUNT];

/* Leaves is_present false if the file is of another kind. */
int config_accelerate_read(struct yaml_file *file, const yaml_node_t *root,
                           struct accelerate_config *config);
void config_accelerate_clear(struct accelerate_config *config);

#endif
