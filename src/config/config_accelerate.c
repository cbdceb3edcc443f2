#include "src/config/config_accelerate.h"

#include <stdlib.h>

#include "src/util/xalloc.h"

const char *const accelerate_key_names[ACCELERATE_KEY_COUNT] = {
    [ACCELERATE_NUM_PROCESSES] = "num_processes",
    [ACCELERATE_NUM_MACHINES] = "num_machines",
    [ACCELERATE_MACHINE_RANK] = "machine_rank",
    [ACCELERATE_MAIN_PROCESS_IP] = "main_process_ip",
    [ACCELERATE_MAIN_PROCESS_PORT] = "main_process_port",
    [ACCELERATE_RDZV_BACKEND] = "rdzv_backend",
};

int config_accelerate_read(struct yaml_file *file, const yaml_node_t *root,
                           struct accelerate_config *config)
{
    yaml_node_t *value;

    /* This is the one key that Accelerate requires. */
    if (yaml_file_get(file, root, "distributed_type", &value) < 0)
        return -1;
    config->is_present = value != NULL;
    for (int key = 0; key < ACCELERATE_KEY_COUNT && config->is_present; key++) {
        if (yaml_file_get(file, root, accelerate_key_names[key], &value) < 0)
            return -1;
        if (yaml_is_null(value))
            continue;
        if (!yaml_text(value))
            return yaml_file_fail(file, value, "%s takes one plain value",
                                  accelerate_key_names[key]);
        if (*yaml_text(value))
            config->values[key] = (struct accelerate_value){
                xstrdup(yaml_text(value)), yaml_file_place(file, value)};
    }
    return 0;
}

void config_accelerate_clear(struct accelerate_config *config)
{
    for (int key = 0; key < ACCELERATE_KEY_COUNT; key++) {
        free(config->values[key].text);
        free(config->values[key].source);
    }
}
