#include "config/config_file.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/yaml_file.h"
#include "util/parse.h"
#include "util/text.h"
#include "util/xalloc.h"

#define MAX_ITEMS 4096
/* Aliases can repeat one long text in every item. */
#define ITEMS_MAX_MIB 4

struct entry {
    const yaml_node_t *key;
    yaml_node_t *value;
};

/* What is left of launch once its own keys have replaced the merged ones. */
struct launch {
    struct entry options[OPT_COUNT], command, env;
};

/* A list or a mapping that is being read. */
struct collection {
    const char *name;
    struct strv *items;
    size_t bytes;
};

static int refuse_many(struct yaml_file *file, const yaml_node_t *node,
                       const char *name)
{
    return yaml_file_fail(file, node, "%s has more than %d items", name,
                          MAX_ITEMS);
}

static int make_room(struct yaml_file *file, struct collection *collection,
                     const yaml_node_t *item)
{
    collection->bytes += strlen(yaml_text(item));
    if (collection->items->count >= MAX_ITEMS)
        return refuse_many(file, item, collection->name);
    if (collection->bytes > ITEMS_MAX_MIB << 20)
        return yaml_file_fail(file, item, "aliases make %s larger than %d MiB",
                              collection->name, ITEMS_MAX_MIB);
    return 0;
}

static int read_list(struct yaml_file *file, const yaml_node_t *list,
                     const char *name, struct strv *items)
{
    struct collection collection = {name, items, 0};
    const yaml_node_t *item;

    for (size_t i = 0; (item = yaml_file_item(file, list, i)); i++) {
        if (!yaml_text(item))
            return yaml_file_fail(file, item,
                                  "each item of %s must be plain text; put "
                                  "quotes around this one",
                                  name);
        if (make_room(file, &collection, item) < 0)
            return -1;
        strv_push(items, yaml_text(item));
    }
    return 0;
}

static int read_command(struct yaml_file *file, const yaml_node_t *value,
                        struct config_file *config)
{
    config->command_source = yaml_file_place(file, value);
    if (value->type == YAML_SEQUENCE_NODE)
        return read_list(file, value, "command", &config->command);
    if (!yaml_text(value))
        return yaml_file_fail(
            file, value, "command must be a list such as [train.py, --lr, 1]");
    if (!strv_split_words(&config->command, yaml_text(value)))
        return yaml_file_fail(file, value, "command has an unclosed quote");
    return 0;
}

static int pair_cb(struct yaml_file *file, yaml_node_t *key, yaml_node_t *value,
                   void *arg)
{
    struct collection *pairs = arg;
    const char *name = yaml_text(key);

    if (!name || !*name || strchr(name, '=') || !yaml_text(value))
        return yaml_file_fail(file, key,
                              "expected NAME: VALUE under %s, both plain text",
                              pairs->name);
    pairs->bytes += strlen(name);
    if (make_room(file, pairs, value) < 0)
        return -1;
    env_set(pairs->items, name, "%s",
            yaml_is_null(value) ? "" : yaml_text(value));
    return yaml_file_check_unique(file, key);
}

static int read_pairs(struct yaml_file *file, const yaml_node_t *mapping,
                      const char *name, struct strv *pairs)
{
    /* The search for repeated keys takes quadratic time. */
    if (yaml_count_keys(mapping) > MAX_ITEMS)
        return refuse_many(file, mapping, name);
    return yaml_file_each(file, mapping, pair_cb,
                          &(struct collection){name, pairs, 0});
}

static int read_env(struct yaml_file *file, yaml_node_t *value,
                    struct config_file *config)
{
    if (value->type != YAML_MAPPING_NODE)
        return yaml_file_fail(
            file, value, "env must be a mapping such as {NCCL_DEBUG: INFO}");
    return read_pairs(file, value, "env", &config->env);
}

static void double_commas(struct strv *filters)
{
    for (size_t i = 0; i < filters->count; i++) {
        struct text doubled;

        text_open(&doubled);
        for (const char *at = filters->items[i]; *at; at++)
            fprintf(doubled.stream, *at == ',' ? ",%c" : "%c", *at);
        free(filters->items[i]);
        filters->items[i] = text_close(&doubled);
    }
}

static bool takes_list(enum value_type type)
{
    return type == VALUE_RANKS || type == VALUE_SIGNALS ||
           type == VALUE_FILTERS || type == VALUE_STREAMS ||
           type == VALUE_RDZV_CONF || type == VALUE_MODULES;
}

/* {0: 1, 1: 3} */
static int read_streams(struct yaml_file *file, const yaml_node_t *mapping,
                        const char *name, struct strv *items)
{
    int result = read_pairs(file, mapping, name, items);

    for (size_t i = 0; i < items->count; i++)
        items->items[i][strcspn(items->items[i], "=")] = ':';
    return result;
}

/* Turns the value into the items of what the flag would take. */
static int read_items(struct yaml_file *file, enum option_id id,
                      yaml_node_t *value, struct strv *items)
{
    enum value_type type = options[id].type;

    if (yaml_text(value)) {
        strv_push(items, yaml_text(value));
        return 0;
    }
    if (value->type == YAML_MAPPING_NODE && type == VALUE_RDZV_CONF)
        return read_pairs(file, value, option_key(id).text, items);
    if (value->type == YAML_MAPPING_NODE && type == VALUE_STREAMS)
        return read_streams(file, value, option_key(id).text, items);
    if (value->type != YAML_SEQUENCE_NODE || !takes_list(type))
        return yaml_file_fail(file, value,
                              "%s takes one plain value%s; put quotes around "
                              "text with [ or { in it",
                              option_key(id).text,
                              takes_list(type) ? " or a list" : "");
    if (read_list(file, value, option_key(id).text, items) < 0)
        return -1;
    if (type == VALUE_FILTERS)
        double_commas(items);
    return 0;
}

static int read_option(struct yaml_file *file, enum option_id id,
                       const yaml_node_t *key, yaml_node_t *value,
                       struct setting *settings)
{
    const struct option_spec *option = &options[id];
    struct strv items = {0};
    bool truth;

    /* A template leaves '' for what is unset. A lost token is worth a stop. */
    if (text_equal(yaml_text(value), "") && option->type != VALUE_TEXT &&
        id != OPT_TOKEN_FILE)
        return 0;
    /* Or report: false would write a file of that name. */
    if (option->placeholder && !option->fallback && yaml_bool(value, &truth)) {
        settings[id].declined = true;
        return !truth ? 0
                      : yaml_file_fail(
                            file, key,
                            "bad value '%s' for %s: expected %s, or false",
                            yaml_text(value), option_key(id).text,
                            option->choices ? option->choices
                                            : option->placeholder);
    }

    int result = read_items(file, id, value, &items);
    if (result == 0) {
        char *text = strv_join(&items, ",");
        char *place = yaml_file_place(file, key);

        result =
            settings_offer(settings, id, text, ORIGIN_FILE, place, file->error);
        free(place);
        free(text);
    }
    strv_clear(&items);
    return result;
}

static int refuse_unknown(struct yaml_file *file, const yaml_node_t *key)
{
    struct strv known = {0};

    strv_split(&known, "command env", " ");
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        strv_push(&known, option_key(id).text);

    char *name = xstrndup(yaml_text(key), 100);
    yaml_file_fail(file, key, "unknown key '%s' under launch; did you mean %s?",
                   name, nearest_word(name, known.items));
    free(name);
    strv_clear(&known);
    return -1;
}

static int launch_entry_cb(struct yaml_file *file, yaml_node_t *key,
                           yaml_node_t *value, void *arg)
{
    struct launch *launch = arg;
    const char *name = yaml_text(key);

    if (!name)
        return yaml_file_fail(file, key,
                              "keys under launch must be plain text");

    enum option_id id = option_find(name);
    bool is_command = text_equal(name, "command");
    if (id == OPT_COUNT && !is_command && !text_equal(name, "env"))
        return refuse_unknown(file, key);
    if (id == OPT_CONFIG)
        return yaml_file_fail(file, key,
                              "one config cannot name another; to give the "
                              "script --config, add it to command");

    struct entry *entry = id != OPT_COUNT ? &launch->options[id]
                          : is_command    ? &launch->command
                                          : &launch->env;
    *entry = (struct entry){key, yaml_is_null(value) ? NULL : value};
    return yaml_file_check_unique(file, key);
}

static int read_launch(struct yaml_file *file, const yaml_node_t *node,
                       struct config_file *config, struct setting *settings)
{
    struct launch launch = {0};

    if (yaml_is_null(node))
        return 0;
    if (node->type != YAML_MAPPING_NODE)
        return yaml_file_fail(file, node,
                              "launch must hold lines such as 'nnodes: 2', "
                              "with a space after each colon");
    config->has_launch = true;
    if (yaml_file_each(file, node, launch_entry_cb, &launch) < 0)
        return -1;
    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        const struct entry *entry = &launch.options[id];

        if (entry->value &&
            read_option(file, id, entry->key, entry->value, settings) < 0)
            return -1;
    }
    if (launch.command.value &&
        read_command(file, launch.command.value, config) < 0)
        return -1;
    return launch.env.value ? read_env(file, launch.env.value, config) : 0;
}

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

static int read_root(struct yaml_file *file, struct config_file *config,
                     struct setting *settings)
{
    const yaml_node_t *root = yaml_document_get_root_node(&file->document);
    yaml_node_t *launch, *models;

    if (yaml_is_null(root))
        return 0;
    if (root->type != YAML_MAPPING_NODE)
        return yaml_file_fail(file, root,
                              "expected a YAML mapping, with keys such as "
                              "launch: and models:");
    if (yaml_file_get(file, root, "launch", &launch) < 0 ||
        yaml_file_get(file, root, "models", &models) < 0 ||
        read_launch(file, launch, config, settings) < 0)
        return -1;

    /* A trainer's own file may give models any other shape. */
    if (models && models->type == YAML_SEQUENCE_NODE)
        models = yaml_file_item(file, models, 0);
    if (!models || models->type != YAML_MAPPING_NODE)
        return 0;
    return read_model(file, models, config);
}

int config_file_read(struct config_file *config, const char *path,
                     struct setting settings[OPT_COUNT], struct error *error)
{
    struct yaml_file file;
    int result = yaml_file_load(&file, path, error);

    if (result == 0)
        result = read_root(&file, config, settings);
    yaml_file_clear(&file);
    return result;
}

void config_file_clear(struct config_file *config)
{
    strv_clear(&config->command);
    strv_clear(&config->env);
    free(config->command_source);
    free(config->model_source);
}
