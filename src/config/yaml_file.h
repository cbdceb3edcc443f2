/* A YAML file as a tree whose nodes know their lines. */
#ifndef RANKRUN_CONFIG_YAML_FILE_H
#define RANKRUN_CONFIG_YAML_FILE_H

#include <stdbool.h>
#include <yaml.h>

#include "src/util/error.h"

struct yaml_file {
    const char *path;
    yaml_document_t document;
    struct error *error;
    const yaml_node_t *visited; /* the mapping of the entry at hand */
    long merges, merged_keys;
    bool is_missing; /* the load has failed because there is no such file */
};

/* Later failures are reported through the same error. */
int yaml_file_load(struct yaml_file *file, const char *path,
                   struct error *error);
void yaml_file_clear(struct yaml_file *file);

/* Sets the error, led by the file's name and the node's line. Returns -1. */
int yaml_file_fail(struct yaml_file *file, const yaml_node_t *node,
                   const char *format, ...) PRINTF_LIKE(3);

/* Returns a text such as job.yaml:4. */
char *yaml_file_place(const struct yaml_file *file, const yaml_node_t *node);

/* Whether the node is missing, empty, ~ or null. */
bool yaml_is_null(const yaml_node_t *node);

/* Whether it is true, yes, on or an opposite, without quotes. */
bool yaml_bool(const yaml_node_t *node, bool *truth);

/* A scalar's text. NULL for a list, a mapping, or text with a NUL in it. */
const char *yaml_text(const yaml_node_t *node);

/* An item of a list, or NULL past its end. */
yaml_node_t *yaml_file_item(struct yaml_file *file, const yaml_node_t *list,
                            size_t index);

typedef int (*yaml_entry_f)(struct yaml_file *file, yaml_node_t *key,
                            yaml_node_t *value, void *arg);

/*
 * Visits a mapping's entries until one fails. Those merged in with << come
 * first, so the last visit of a key is the one that counts.
 */
int yaml_file_each(struct yaml_file *file, const yaml_node_t *mapping,
                   yaml_entry_f visit, void *arg);

/* The count leaves out the keys that << brings in. */
long yaml_count_keys(const yaml_node_t *mapping);

/* Dashes equal underscores. NULL equals nothing. */
bool yaml_same_key(const char *a, const char *b);

/*
 * Call this from a visit. It fails if the key's own mapping has the key twice.
 */
int yaml_file_check_unique(struct yaml_file *file, const yaml_node_t *key);

/* Sets value to NULL if the key is missing. */
int yaml_file_get(struct yaml_file *file, const yaml_node_t *mapping,
                  const char *key, yaml_node_t **value);

#endif
