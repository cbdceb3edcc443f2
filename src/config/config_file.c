#include "src/config/config_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/config/config_models.h"
#include "src/config/config_sbatch.h"
#include "src/config/expansion.h"
#include "src/config/yaml_file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define MAX_ITEMS 4096
/* Aliases can repeat one long text in every item. */
#define ITEMS_MAX_MIB 4

struct config_reader {
    struct yaml_file file;
    const struct config_context *context;
    struct config_file *config;
    struct setting *settings;
    struct expansion expansion;
    struct strv written_env; /* before its variables are replaced */
};

struct config_entry {
    const yaml_node_t *key;
    yaml_node_t *value;
};

/* What is left of launch once its own keys have replaced the merged ones. */
struct launch_section {
    struct config_entry options[OPT_COUNT], command, env, sbatch;
};

/* A list or a mapping that is being read. */
struct config_collection {
    const char *name;
    struct strv *items;
    size_t bytes;
    struct strv
        *locations; /* NAME=job.yaml:4 for pairs with a dollar; or NULL */
};

static int refuse_many(struct yaml_file *file, const yaml_node_t *node,
                       const char *name)
{
    return yaml_file_fail(file, node, "%s has more than %d items", name,
                          MAX_ITEMS);
}

static int make_room(struct yaml_file *file,
                     struct config_collection *collection,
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
    struct config_collection collection = {name, items, 0, NULL};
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

/*
 * Warns if a reference names a variable that env also sets. Someone who is used
 * to a shell's export would expect that value, but gets the launcher's.
 */
static void warn_of_names_under_env(struct config_reader *reader,
                                    const char *location, const char *name)
{
    const struct strv *used = &reader->expansion.names;

    for (size_t i = 0; i < used->count; i++) {
        const char *other = used->items[i];
        const char *written = env_get(reader->written_env.items, other);

        if (!written || streq(other, name) ||
            streq(written, env_get(reader->context->env, other)))
            continue;
        strv_pushf(&reader->config->warnings,
                   "%s: in %.100s, ${%.100s} is the launcher's own value, and "
                   "not the one under env; to use that one, write it out",
                   location, name, other);
        return;
    }
}

/*
 * Replaces the text with the result of its expansion, unless that is NULL. A
 * variable without a value is only noted, since a step may still have it.
 */
static int apply_expansion(struct config_reader *reader, char **text,
                           char *result, const char *location, const char *name)
{
    struct error *unset = &reader->config->unset_error;
    struct error *error =
        reader->expansion.is_unset ? unset : reader->file.error;

    if (result) {
        free(*text);
        *text = result;
        warn_of_names_under_env(reader, location, name);
        return 0;
    }
    if (error != unset || !*unset->text)
        error_set(error, "%s: in %.100s, %s", location, name,
                  reader->expansion.problem.text);
    return error == unset ? 0 : -1;
}

/*
 * This runs after the command is split, so a value with blanks stays one word.
 */
static int expand_command(struct config_reader *reader,
                          const yaml_node_t *value)
{
    struct strv *command = &reader->config->command;
    bool starts_with_script = reader->settings[OPT_RUN_PATH].number ||
                              !reader->settings[OPT_NO_PYTHON].number;

    int result = 0;

    for (size_t i = 0; i < command->count && result == 0; i++) {
        char **word = &command->items[i];

        if (!strchr(*word, '$') || expansion_is_left_to_shell(command, i))
            continue;

        char *location = yaml_file_place(
            &reader->file,
            yaml_text(value) ? value : yaml_file_item(&reader->file, value, i));
        result = apply_expansion(reader, word,
                                 expansion_of_word(&reader->expansion, *word,
                                                   i > 0 || starts_with_script),
                                 location, "command");
        free(location);
    }
    return result;
}

static int read_command(struct config_reader *reader, const yaml_node_t *value)
{
    struct yaml_file *file = &reader->file;
    struct config_file *config = reader->config;

    config->command_source = yaml_file_place(file, value);
    if (value->type == YAML_SEQUENCE_NODE) {
        if (read_list(file, value, "command", &config->command) < 0)
            return -1;
    } else if (!yaml_text(value)) {
        return yaml_file_fail(
            file, value, "command must be a list such as [train.py, --lr, 1]");
    } else if (!strv_split_words(&config->command, yaml_text(value))) {
        return yaml_file_fail(file, value, "command has an unclosed quote");
    }
    return expand_command(reader, value);
}

static int pair_cb(struct yaml_file *file, yaml_node_t *key, yaml_node_t *value,
                   void *arg)
{
    struct config_collection *pairs = arg;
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
    if (pairs->locations && strchr(yaml_text(value), '$')) {
        char *location = yaml_file_place(file, key);

        env_set(pairs->locations, name, "%s", location);
        free(location);
    }
    return yaml_file_check_unique(file, key);
}

static int read_pairs(struct yaml_file *file, const yaml_node_t *mapping,
                      const char *name, struct strv *pairs,
                      struct strv *locations)
{
    /* The search for repeated keys takes quadratic time. */
    if (yaml_count_keys(mapping) > MAX_ITEMS)
        return refuse_many(file, mapping, name);
    return yaml_file_each(
        file, mapping, pair_cb,
        &(struct config_collection){name, pairs, 0, locations});
}

/* The digest is FNV-1a. */
static char *digest_of(const struct strv *entries)
{
    uint64_t digest = 0xcbf29ce484222325;

    for (size_t i = 0; i < entries->count; i++)
        for (const char *at = entries->items[i]; *at; at++)
            digest = (digest ^ (unsigned char)*at) * 0x100000001b3;
    return xasprintf("%" PRIx64, digest);
}

static int expand_variable(struct config_reader *reader, const char *entry,
                           const struct strv *locations)
{
    const struct config_context *context = reader->context;
    struct config_file *config = reader->config;
    char *name = xstrndup(entry, strcspn(entry, "="));
    char *value = xstrdup(strchr(entry, '=') + 1);
    const char *inherited = NULL;
    int result = 0;

    if (strchr(value, '$') && !config->env_digest)
        config->env_digest = digest_of(&reader->written_env);
    /* The launcher above has applied this env, so PATH would grow twice. */
    if (strchr(value, '$') && context->nested &&
        streq(env_get(context->env, ENV_DIGEST_VARIABLE), config->env_digest))
        inherited = env_get(context->env, name);
    if (strchr(value, '$') && !inherited)
        result = apply_expansion(reader, &value,
                                 expansion_of_value(&reader->expansion, value),
                                 env_get(locations->items, name), name);
    strv_pushf(&config->env, "%s=%s", name, inherited ? inherited : value);
    free(value);
    free(name);
    return result;
}

static int read_env(struct config_reader *reader, yaml_node_t *value)
{
    struct strv *written = &reader->written_env, locations = {0};

    if (value->type != YAML_MAPPING_NODE)
        return yaml_file_fail(
            &reader->file, value,
            "env must be a mapping such as {NCCL_DEBUG: INFO}");

    int result = read_pairs(&reader->file, value, "env", written, &locations);
    for (size_t i = 0; i < written->count && result == 0; i++)
        result = expand_variable(reader, written->items[i], &locations);
    strv_clear(&locations);
    return result;
}

static void double_commas(struct strv *filters)
{
    for (size_t i = 0; i < filters->count; i++) {
        struct strbuf doubled;

        strbuf_open(&doubled);
        for (const char *at = filters->items[i]; *at; at++)
            fprintf(doubled.stream, *at == ',' ? ",%c" : "%c", *at);
        free(filters->items[i]);
        filters->items[i] = strbuf_close(&doubled);
    }
}

static bool takes_list(enum value_type type)
{
    return type == VALUE_RANKS || type == VALUE_SIGNALS ||
           type == VALUE_FILTERS || type == VALUE_STREAMS ||
           type == VALUE_RDZV_CONF || type == VALUE_MODULES ||
           type == VALUE_ENDPOINT;
}

/* Reads a mapping such as {0: 1, 1: 3}. */
static int read_streams(struct yaml_file *file, const yaml_node_t *mapping,
                        const char *name, struct strv *items)
{
    int result = read_pairs(file, mapping, name, items, NULL);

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
        return read_pairs(file, value, option_key(id).text, items, NULL);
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

/*
 * Paths take variables. So does the run id, which names the log folder and the
 * run.
 */
static bool takes_variables(enum option_id id)
{
    return options[id].type == VALUE_FILE || options[id].type == VALUE_FOLDER ||
           id == OPT_RDZV_ID;
}

static int expand_option(struct config_reader *reader, enum option_id id,
                         char **text, const char *location)
{
    if (takes_variables(id))
        return apply_expansion(reader, text,
                               expansion_of_path(&reader->expansion, *text),
                               location, option_key(id).text);
    /*
     * The prefix has names of its own, a shell expands those of a command, and
     * a filter may look for any text.
     */
    if (!strstr(*text, "${") || id == OPT_LOG_LINE_PREFIX_TEMPLATE ||
        id == OPT_HEALTH_CHECK || options[id].type == VALUE_FILTERS)
        return 0;
    return error_set(reader->file.error,
                     "%s: bad value '%.200s' for %s: ${NAME} is replaced only "
                     "in paths, rdzv_id and env; write the value itself, or "
                     "give --%s",
                     location, *text, option_key(id).text, options[id].name);
}

/*
 * An overridden key is not read, since it may hold what only the trainer
 * understands, such as ${trainer.n}.
 */
static bool is_overridden(const struct setting *settings, enum option_id id)
{
    const struct setting *standalone = &settings[OPT_STANDALONE];

    return settings[id].origin > ORIGIN_FILE ||
           (standalone->number && standalone->origin > ORIGIN_FILE &&
            (id == OPT_RDZV_ENDPOINT || id == OPT_RDZV_ID ||
             id == OPT_MASTER_ADDR || id == OPT_MASTER_PORT));
}

static int read_option(struct config_reader *reader, enum option_id id,
                       const yaml_node_t *key, yaml_node_t *value)
{
    struct yaml_file *file = &reader->file;
    struct setting *settings = reader->settings;
    const struct option_spec *option = &options[id];
    struct strv items = {0};
    bool truth;

    /*
     * A template leaves '' for what is unset. An empty token_file still stops
     * the launch, since the token has probably been lost.
     */
    if (streq(yaml_text(value), "") && option->type != VALUE_TEXT &&
        id != OPT_TOKEN_FILE)
        return 0;
    /*
     * false turns the option off. Otherwise report: false would write a file of
     * that name.
     */
    if (option->placeholder && !option->default_value &&
        yaml_bool(value, &truth)) {
        settings[id].declined = true;
        return !truth ? 0
                      : yaml_file_fail(
                            file, key,
                            "bad value '%s' for %s: expected %s, or false",
                            yaml_text(value), option_key(id).text,
                            option->choices ? option_choice_words(option).text
                                            : option->placeholder);
    }

    int result = read_items(file, id, value, &items);
    if (result == 0) {
        char *text = strv_join(&items, ",");
        char *location = yaml_file_place(file, key);

        result = expand_option(reader, id, &text, location);
        if (result == 0)
            result = settings_set(settings, id, text, ORIGIN_FILE, location,
                                  file->error);
        free(location);
        free(text);
    }
    strv_clear(&items);
    return result;
}

static int refuse_unknown(struct yaml_file *file, const yaml_node_t *key)
{
    struct strv known = {0};

    strv_split(&known, "command env sbatch", " ");
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        strv_push(&known, option_key(id).text);

    char *name = xstrndup(yaml_text(key), 100);
    yaml_file_fail(file, key, "unknown key '%s' under launch%s", name,
                   suggest_word(name, "", known.items).text);
    free(name);
    strv_clear(&known);
    return -1;
}

static int launch_entry_cb(struct yaml_file *file, yaml_node_t *key,
                           yaml_node_t *value, void *arg)
{
    struct launch_section *launch = arg;
    const char *name = yaml_text(key);

    if (!name)
        return yaml_file_fail(file, key,
                              "keys under launch must be plain text");

    enum option_id id = option_find(name);
    struct config_entry *entry = id != OPT_COUNT          ? &launch->options[id]
                                 : streq(name, "command") ? &launch->command
                                 : streq(name, "env")     ? &launch->env
                                 : streq(name, "sbatch")  ? &launch->sbatch
                                                          : NULL;
    if (!entry)
        return refuse_unknown(file, key);
    if (id == OPT_SUBMIT)
        return yaml_file_fail(file, key,
                              "submit cannot be a key, since the job reads "
                              "this file too; give --submit");
    if (id == OPT_CHECK)
        return yaml_file_fail(file, key,
                              "check cannot be a key, since the command would "
                              "then never run; give --check");
    if (id == OPT_CONFIG)
        return yaml_file_fail(file, key,
                              "one config cannot name another; to give the "
                              "script --config, add it to command");
    *entry = (struct config_entry){key, yaml_is_null(value) ? NULL : value};
    return yaml_file_check_unique(file, key);
}

static int read_launch(struct config_reader *reader, const yaml_node_t *node)
{
    struct yaml_file *file = &reader->file;
    struct launch_section launch = {0};

    if (yaml_is_null(node))
        return 0;
    if (node->type != YAML_MAPPING_NODE)
        return yaml_file_fail(file, node,
                              "launch must hold lines such as 'nnodes: 2', "
                              "with a space after each colon");
    reader->config->has_launch = true;
    if (yaml_file_each(file, node, launch_entry_cb, &launch) < 0)
        return -1;
    if (launch.env.value && read_env(reader, launch.env.value) < 0)
        return -1;
    if (launch.sbatch.key)
        reader->config->sbatch_source =
            yaml_file_place(file, launch.sbatch.key);
    if (launch.sbatch.value && config_sbatch_read(file, launch.sbatch.value,
                                                  &reader->config->sbatch) < 0)
        return -1;
    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        const struct config_entry *entry = &launch.options[id];

        if (entry->value && !is_overridden(reader->settings, id) &&
            read_option(reader, id, entry->key, entry->value) < 0)
            return -1;
    }
    if (!launch.command.value || reader->context->has_command)
        return 0;
    return read_command(reader, launch.command.value);
}

static int read_root(struct config_reader *reader)
{
    struct yaml_file *file = &reader->file;
    const yaml_node_t *root = yaml_document_get_root_node(&file->document);
    yaml_node_t *launch;

    if (yaml_is_null(root))
        return 0;
    if (root->type != YAML_MAPPING_NODE)
        return yaml_file_fail(file, root,
                              "expected a YAML mapping, with keys such as "
                              "launch: and models:");
    if (yaml_file_get(file, root, "launch", &launch) < 0 ||
        read_launch(reader, launch) < 0)
        return -1;
    config_models_read(file, root, reader->config);
    /* Accelerate refuses a file that has keys of ours. */
    if (launch || reader->config->model_source)
        return 0;
    return config_accelerate_read(file, root, &reader->config->accelerate);
}

int config_file_read(struct config_file *config, const char *path,
                     const struct config_context *context,
                     struct setting settings[OPT_COUNT], struct error *error)
{
    struct config_reader reader = {
        .config = config,
        .context = context,
        .settings = settings,
        .expansion = {.env = context->env, .step_env = context->step_env}};
    int result = yaml_file_load(&reader.file, path, error);

    if (result == 0)
        result = read_root(&reader);
    expansion_clear(&reader.expansion);
    strv_clear(&reader.written_env);
    yaml_file_clear(&reader.file);
    return result;
}

void config_file_clear(struct config_file *config)
{
    strv_clear(&config->command);
    strv_clear(&config->env);
    strv_clear(&config->warnings);
    strv_clear(&config->sbatch);
    free(config->sbatch_source);
    free(config->env_digest);
    free(config->command_source);
    free(config->model_source);
    config_accelerate_clear(&config->accelerate);
}
