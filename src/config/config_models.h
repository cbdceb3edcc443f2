/* The number of workers that a trainer's own models: asks for. */
#ifndef RANKRUN_CONFIG_CONFIG_MODELS_H
#define RANKRUN_CONFIG_CONFIG_MODELS_H

#include "src/config/config_file.h"
#include "src/config/yaml_file.h"

/* A fault goes to config->model_error, as the run may not need this number. */
void config_models_read(struct yaml_file *file, const yaml_node_t *root,
                        struct config_file *config);

#endif
