#include "src/config/config_models.h"

#include <strings.h>

#include "src/util/parse.h"

static bool is_word(const yaml_node_t *node, const char *word)
{
    return yaml_text(node) && strcasecmp(yaml_text(node), word) == 0;
}

static const char *shown(const yaml_node_t *node)
{
    return yaml_text(node) ? yaml_text(node) : "...";
}

static int read_model(struct yaml_file *file, const yaml_node_t *model,
                      struct config_file *config)
{
    yaml_node_t *gpu, *count;

    if (yaml_file_get(file, model, "gpu", &gpu) < 0 ||
        yaml_file_get(file, model, "num_gpus", &count) < 0)
        return -1;
    gpu = is_word(gpu, "") ? NULL : gpu;
    count = is_word(count, "") ? NULL : count;
    config->model_is_single = is_word(gpu, "single");
    if (!yaml_is_null(gpu) && !config->model_is_single &&
        !is_word(gpu, "multi"))
        return yaml_file_fail(
            file, gpu, "bad value '%.200s' for gpu: expected single or multi",
            shown(gpu));
    if (config->model_is_single ||
        (yaml_is_null(count) && !yaml_is_null(gpu))) {
        config->model_workers = config->model_is_single ? 1 : MODEL_ALL_GPUS;
        config->model_source = yaml_file_place(file, gpu);
    } else if (!yaml_is_null(count)) {
        if (!parse_int(yaml_text(count), 1, MAX_WORKERS_PER_NODE,
                       &config->model_workers))
            return yaml_file_fail(file, count,
                                  "bad value '%.200s' for num_gpus: expected a "
                                  "number from 1 to %d",
                                  shown(count), MAX_WORKERS_PER_NODE);
        config->model_source = yaml_file_place(file, count);
    }
    return 0;
}

static int read_first_model(struct yaml_file *file, const yaml_node_t *root,
                            struct config_file *config)
{
    yaml_node_t *models;

    if (yaml_file_get(file, root, "models", &models) < 0)
        return -1;

    /* A trainer's own file may give models any other shape. */
    if (models && models->type == YAML_SEQUENCE_NODE)
        models = yaml_file_item(file, models, 0);
    if (!models || models->type != YAML_MAPPING_NODE)
        return 0;
    return read_model(file, models, config);
}

void config_models_read(struct yaml_file *file, const yaml_node_t *root,
                        struct config_file *config)
{
    if (read_first_model(file, root, config) == 0)
        return;
    error_set(&config->model_error,
              "%s; to have rankrun ignore models, give --nproc-per-node, or "
              "nproc_per_node under launch",
              file->error->text);
    config->model_is_single = false;
    config->model_source = yaml_file_place(file, root);
}
