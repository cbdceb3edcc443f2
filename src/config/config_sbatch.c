#include "src/config/config_sbatch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

#define MAX_KEYS 256
#define VALUE_MAX_BYTES 65536
#define NAME_MAX_BYTES 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

/*
 * The options that need no value. For any other, yes and no are texts: written
 * without its value, it would take the next line of the script for one.
 */
static char *const switches[] = {
    "consolidate-segments",
    "container-mount-home",
    "container-readonly",
    "container-remap-root",
    "container-writable",
    "contiguous",
    "exclusive",
    "get-user-env",
    "hold",
    "ignore-pbs",
    "nice",
    "no-container-mount-home",
    "no-container-remap-root",
    "no-kill",
    "no-requeue",
    "oom-kill-step",
    "overcommit",
    "oversubscribe",
    "parsable",
    "propagate",
    "reboot",
    "requeue",
    "spread-job",
    "spread-segments",
    "stepmgr",
    "test-only",
    "use-min-nodes",
    "verbose",
};

static bool is_switch(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (streq(name, switches[i]))
            return true;
    return false;
}

static bool is_path(const char *name)
{
    return streq(name, "output") || streq(name, "error") ||
           streq(name, "input") || streq(name, "chdir");
}

static bool is_one_line(const char *text)
{
    while (*text && !iscntrl((unsigned char)*text))
        text++;
    return !*text;
}

/* A list is joined with commas. Returns NULL for any other kind of value. */
static char *join_value(struct yaml_file *file, const yaml_node_t *value)
{
    struct strv items = {0};
    const yaml_node_t *item;
    size_t bytes = 0;

    if (value->type != YAML_SEQUENCE_NODE)
        return xstrdup(yaml_text(value));
    while ((item = yaml_file_item(file, value, items.count)) &&
           yaml_text(item) && bytes <= VALUE_MAX_BYTES)
        bytes += strlen(strv_push(&items, yaml_text(item))) + 1;

    char *text = item && !yaml_text(item) ? NULL : strv_join(&items, ",");
    strv_clear(&items);
    return text;
}

static int read_value(struct yaml_file *file, const char *name,
                      const yaml_node_t *value, struct strv *entries)
{
    bool is_on;

    if (is_switch(name) && yaml_bool(value, &is_on)) {
        env_set(entries, name, "%s",
                is_on ? SBATCH_SWITCH_ON : SBATCH_SWITCH_OFF);
        return 0;
    }
    if (is_switch(name) && streq(yaml_text(value), ""))
        return yaml_file_fail(file, value, "%s needs true or false", name);

    char *joined = yaml_is_null(value) ? xstrdup("") : join_value(file, value);
    const char *text = joined ? str_trim(joined) : NULL;
    int result = 0;
    if (!text || !is_one_line(text))
        result = yaml_file_fail(
            file, value, "%s takes one line of plain text, or a list", name);
    else if (strlen(text) > VALUE_MAX_BYTES)
        result = yaml_file_fail(file, value, "%s is longer than %d bytes", name,
                                VALUE_MAX_BYTES);
    else if (is_path(name) && (*text == '~' || strchr(text, '$')))
        result = yaml_file_fail(
            file, value,
            "sbatch expands neither ~ nor variables in %s; write the path in "
            "full, or relative to the current folder",
            name);
    else if (*text)
        env_set(entries, name, "%s", text);
    else
        env_unset(entries, name);
    free(joined);
    return result;
}

static int entry_cb(struct yaml_file *file, yaml_node_t *key,
                    yaml_node_t *value, void *arg)
{
    struct strv *entries = arg;
    const char *written = yaml_text(key) ? yaml_text(key) : "";
    const char *bare = written + strspn(written, "-");
    char name[NAME_MAX_BYTES + 1];

    if (strlen(bare) < 2 || strlen(bare) > NAME_MAX_BYTES ||
        bare[strspn(bare, NAME_CHARACTERS)])
        return yaml_file_fail(file, key,
                              "bad key '%.100s' under sbatch: expected one of "
                              "sbatch's long options, such as gpus-per-node",
                              written);
    snprintf(name, sizeof(name), "%s", bare);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    if (streq(name, "wrap") || streq(name, "wait") || streq(name, "quiet"))
        return yaml_file_fail(file, key,
                              "%s cannot be given under sbatch: rankrun writes "
                              "the job's command, and prints its id at once",
                              name);
    if (entries->count >= MAX_KEYS)
        return yaml_file_fail(file, key, "sbatch has more than %d keys",
                              MAX_KEYS);
    if (read_value(file, name, value, entries) < 0)
        return -1;
    return yaml_file_check_unique(file, key);
}

int config_sbatch_read(struct yaml_file *file, const yaml_node_t *mapping,
                       struct strv *entries)
{
    if (mapping->type != YAML_MAPPING_NODE)
        return yaml_file_fail(
            file, mapping,
            "sbatch must be a mapping such as {nodes: 2, time: '1:00:00'}");
    /* The search for repeated keys takes quadratic time. */
    if (yaml_count_keys(mapping) > MAX_KEYS)
        return yaml_file_fail(file, mapping, "sbatch has more than %d keys",
                              MAX_KEYS);
    return yaml_file_each(file, mapping, entry_cb, entries);
}
