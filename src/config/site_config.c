#include "src/config/site_config.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "src/config/expansion.h"
#include "src/config/yaml_file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* The search for repeated keys takes quadratic time. */
#define MAX_VARIABLES 4096

struct site_reader {
    struct site_config *site;
    struct expansion expansion;
};

/* Returns why a site may not set the variable for all workers, or NULL. */
static const char *reason_to_refuse(const char *name)
{
    static const struct {
        const char *patterns, *reason;
    } refused[] = {
        {"*_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK",
         "it would change the GPUs that a job has"},
        {"PATH PYTHON_EXEC", "it is for each user to choose the programs"},
        {"GLOO_SOCKET_IFNAME",
         "it would override a user's --interface; set interface instead"},
        {"NPROC PET_* RANKRUN_* SLURM_* TORCHELASTIC_* TORCH_ELASTIC_* "
         "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT",
         "the launcher reads or sets it, and env is only for the workers"},
    };
    const char *reason = NULL;

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        struct strv patterns = {0};

        strv_split(&patterns, refused[i].patterns, " ");
        for (size_t j = 0; j < patterns.count; j++)
            if (fnmatch(patterns.items[j], name, 0) == 0)
                reason = refused[i].reason;
        strv_clear(&patterns);
    }
    return reason;
}

static bool refers_to(const char *text, const char *name)
{
    char *reference = xasprintf("${%s}", name);
    bool is_found = strstr(text, reference) != NULL;

    free(reference);
    return is_found;
}

static int variable_cb(struct yaml_file *file, yaml_node_t *key,
                       yaml_node_t *value, void *arg)
{
    struct site_reader *reader = arg;
    const char *name = yaml_text(key);
    const char *text = yaml_is_null(value) ? "" : yaml_text(value);

    if (!name || !*name || strchr(name, '=') || !text)
        return yaml_file_fail(
            file, key, "expected NAME: VALUE under env, both plain text");

    const char *reason = refers_to(text, name)
                             ? "a site's value applies only where the variable "
                               "is unset, so it cannot extend it"
                             : reason_to_refuse(name);
    if (reason)
        return yaml_file_fail(file, key, "a site cannot set %.100s: %s", name,
                              reason);

    /* A name such as SLURM_JOB_ID is unset on some hosts, which is no fault. */
    char *expanded = expansion_of_value(&reader->expansion, text);
    if (!expanded && !reader->expansion.is_unset)
        return yaml_file_fail(file, key, "in %.100s, %s", name,
                              reader->expansion.problem.text);
    env_unset(&reader->site->env, name);
    if (expanded) {
        char *place = yaml_file_place(file, key);

        env_set(&reader->site->env, name, "%s", expanded);
        env_set(&reader->site->env_sources, name, "%s", place);
        free(place);
    }
    free(expanded);
    return yaml_file_check_unique(file, key);
}

static int read_env(struct yaml_file *file, const yaml_node_t *value,
                    struct site_reader *reader)
{
    if (yaml_is_null(value))
        return 0;
    if (value->type != YAML_MAPPING_NODE)
        return yaml_file_fail(
            file, value, "env must be a mapping such as {NCCL_DEBUG: INFO}");
    if (yaml_count_keys(value) > MAX_VARIABLES)
        return yaml_file_fail(file, value, "env has more than %d items",
                              MAX_VARIABLES);
    return yaml_file_each(file, value, variable_cb, reader);
}

static int read_option(struct yaml_file *file, enum option_id id,
                       const yaml_node_t *key, const yaml_node_t *value,
                       struct setting settings[OPT_COUNT])
{
    bool truth;
    bool has_no_default = options[id].placeholder && !options[id].default_value;

    /* As in a user's config, these three ways leave an option unset. */
    if (yaml_is_null(value) || streq(yaml_text(value), "") ||
        (has_no_default && yaml_bool(value, &truth) && !truth))
        return 0;
    if (!yaml_text(value))
        return yaml_file_fail(file, value,
                              "%s takes one plain value; put quotes around "
                              "text with [ or { in it",
                              option_key(id).text);

    char *place = yaml_file_place(file, key);
    int result = settings_set(settings, id, yaml_text(value), ORIGIN_SITE,
                              place, file->error);
    free(place);
    return result;
}

static int refuse_key(struct yaml_file *file, const yaml_node_t *key,
                      const char *name)
{
    struct strv allowed = {0};

    for (enum option_id id = 0; id < OPT_COUNT; id++)
        if (options[id].site_default)
            strv_push(&allowed, option_key(id).text);
    strv_push(&allowed, "env");
    if (option_find(name) == OPT_COUNT && !streq(name, "command")) {
        char *start = xstrndup(name, 100);

        yaml_file_fail(file, key, "unknown key '%s' under launch%s", start,
                       suggest_word(start, "", allowed.items).text);
        free(start);
    } else {
        yaml_file_fail(file, key,
                       "a site cannot set %s, which is for each job to choose "
                       "(rankrun.yaml(5) lists what it can set)",
                       name);
    }
    strv_clear(&allowed);
    return -1;
}

static int launch_entry_cb(struct yaml_file *file, yaml_node_t *key,
                           yaml_node_t *value, void *arg)
{
    struct site_reader *reader = arg;
    const char *name = yaml_text(key) ? yaml_text(key) : "";
    enum option_id id = option_find(name);

    if (yaml_file_check_unique(file, key) < 0)
        return -1;
    if (streq(name, "env"))
        return read_env(file, value, reader);
    if (id == OPT_COUNT || !options[id].site_default)
        return refuse_key(file, key, name);
    return read_option(file, id, key, value, reader->site->settings);
}

/* No trainer shares this file, so any other key at the top is a mistake. */
static int root_entry_cb(struct yaml_file *file, yaml_node_t *key,
                         yaml_node_t *value, void *reader)
{
    if (!streq(yaml_text(key), "launch"))
        return yaml_file_fail(file, key,
                              "a site's keys must be indented under launch:");
    if (yaml_file_check_unique(file, key) < 0)
        return -1;
    if (yaml_is_null(value))
        return 0;
    if (value->type != YAML_MAPPING_NODE)
        return yaml_file_fail(file, value,
                              "launch must hold lines such as 'hang_warn: "
                              "10m', with a space after each colon");
    return yaml_file_each(file, value, launch_entry_cb, reader);
}

static int read_root(struct yaml_file *file, struct site_reader *reader)
{
    const yaml_node_t *root = yaml_document_get_root_node(&file->document);

    if (yaml_is_null(root))
        return 0;
    if (root->type != YAML_MAPPING_NODE)
        return yaml_file_fail(file, root,
                              "expected a YAML mapping with the key launch:");
    return yaml_file_each(file, root, root_entry_cb, reader);
}

int site_config_read(struct site_config *site, const char *default_path,
                     char *const *env, char *const *step_env,
                     struct error *error)
{
    struct site_reader reader = {site, {.env = env, .step_env = step_env}};
    const char *chosen = env_get(env, SITE_CONFIG_VARIABLE);
    bool is_chosen = chosen && *chosen;
    const char *path = is_chosen ? chosen : default_path;
    struct yaml_file file;

    *site = (struct site_config){0};
    if (!path || streq(chosen, "off"))
        return 0;

    int result = yaml_file_load(&file, path, error);
    if (result == 0)
        result = read_root(&file, &reader);
    else if (file.is_missing && !is_chosen)
        result = 0;
    yaml_file_clear(&file);
    expansion_clear(&reader.expansion);
    return result;
}

void site_config_clear(struct site_config *site)
{
    settings_clear(site->settings);
    strv_clear(&site->env);
    strv_clear(&site->env_sources);
}
