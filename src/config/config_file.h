/* The parts of a config that are ours: launch, and the first model's GPUs. */
#ifndef CONFIG_CONFIG_FILE_H
#define CONFIG_CONFIG_FILE_H

#include "config/settings.h"
#include "util/strv.h"

#define MODEL_ALL_GPUS (-1)

struct config_file {
    struct strv command;
    char *command_source;
    struct strv env;
    int model_workers; /* 0 if the file does not say, or MODEL_ALL_GPUS */
    bool model_is_single;
    bool has_launch;
    char *model_source;
};

int config_file_read(struct config_file *config, const char *path,
                     struct setting settings[OPT_COUNT], struct error *error);
void config_file_clear(struct config_file *config);

#endif
