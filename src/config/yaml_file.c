#include "src/config/yaml_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* libyaml takes quadratic time in the depth and in the number of anchors. */
#define FILE_MAX_MIB 4
#define MAX_DEPTH 64
#define MAX_ANCHORS 10000
#define MAX_ALIASES 100000
/* libyaml also takes about 200 bytes for each value. */
#define MAX_VALUES 1000000
/* Merges can refer to themselves, or multiply each other. */
#define MAX_MERGES 1000
#define MAX_MERGED_KEYS 20000

/* The parser never gives this style, so it can mark a value with a NUL. */
#define BINARY_STYLE YAML_ANY_SCALAR_STYLE

#define NO_BREAK_SPACE "\xc2\xa0"
#define NO_BREAK_ADVICE "a no-break space, as from a web page; type a plain one"

struct yaml_source {
    const unsigned char *bytes;
    size_t length;
    size_t no_break_line; /* or 0 */
};

/*
 * Returns the first line with a no-break space in its indentation or after its
 * key, or 0.
 */
static size_t find_no_break_line(const char *text)
{
    for (size_t line = 1; *text; line++) {
        const char *key = text + strspn(text, " -");

        if (str_skip_prefix(key, NO_BREAK_SPACE) ||
            str_skip_prefix(key + strcspn(key, ":# \n"), ":" NO_BREAK_SPACE))
            return line;
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return 0;
}

static size_t line_at(struct yaml_source source, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < MIN(offset, source.length); i++)
        line += source.bytes[i] == '\n';
    return line;
}

/* Lines count from 0, as libyaml's do. */
static bool line_has(struct yaml_source source, size_t line, const char *part)
{
    const char *text = (const char *)source.bytes;

    for (; line > 0 && *text; text++)
        line -= *text == '\n';
    return memmem(text, strcspn(text, "\n"), part, strlen(part)) != NULL;
}

static int explain(struct yaml_file *file, const yaml_parser_t *parser,
                   struct yaml_source source)
{
    const yaml_mark_t *mark = &parser->problem_mark;
    const char *problem = parser->problem ? parser->problem : "out of memory";

    if (parser->error == YAML_READER_ERROR)
        return error_set(file->error, "%s:%zu: %s; save the file as UTF-8 text",
                         file->path, line_at(source, parser->problem_offset),
                         problem);
    if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        return error_set(file->error,
                         "%s:%zu: a tab; YAML is indented with spaces",
                         file->path, parser->mark.line + 1);
    if (parser->buffer.pointer && *parser->buffer.pointer == '`')
        return error_set(file->error,
                         "%s:%zu: a backquote; delete a code fence, or put "
                         "quotes around the value",
                         file->path, parser->mark.line + 1);
    if (parser->context && strstr(parser->context, "flow") &&
        line_has(source, mark->line, "${"))
        return error_set(file->error,
                         "%s:%zu: bad YAML: %s; inside [ ] or { }, put quotes "
                         "around text that has ${NAME} in it",
                         file->path, mark->line + 1, problem);
    if (source.no_break_line && source.no_break_line <= mark->line + 1)
        return error_set(file->error, "%s:%zu: " NO_BREAK_ADVICE, file->path,
                         source.no_break_line);
    error_set(file->error, "%s:%zu: bad YAML: %s", file->path, mark->line + 1,
              problem);
    if (parser->context)
        error_set(file->error, "%s, %s from line %zu", file->error->text,
                  parser->context, parser->context_mark.line + 1);
    return -1;
}

struct yaml_counts {
    int depth;
    int anchors;
    int aliases;
    int values;
    int documents; /* that are not empty */
    int blank_documents_first;
};

static const char *count_event(struct yaml_counts *counts,
                               const yaml_event_t *event)
{
    const yaml_char_t *anchor = NULL;
    bool is_root = counts->depth == 0;

    switch (event->type) {
    case YAML_MAPPING_START_EVENT:
        anchor = event->data.mapping_start.anchor;
        counts->depth++;
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = event->data.sequence_start.anchor;
        counts->depth++;
        break;
    case YAML_SCALAR_EVENT:
        anchor = event->data.scalar.anchor;
        if (is_root && event->data.scalar.length == 0) {
            counts->blank_documents_first += counts->documents == 0;
            return NULL;
        }
        break;
    case YAML_ALIAS_EVENT:
        if (++counts->aliases > MAX_ALIASES)
            return "more than 100000 aliases";
        break;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        counts->depth--;
        return NULL;
    default:
        return NULL;
    }
    if (is_root && ++counts->documents > 1)
        return "a second YAML document; keep one, without the --- above it";
    if (anchor && ++counts->anchors > MAX_ANCHORS)
        return "more than 10000 anchors";
    if (++counts->values > MAX_VALUES)
        return "more than 1000000 keys and values";
    return counts->depth > MAX_DEPTH ? "nested more than 64 deep" : NULL;
}

/* A no-break space is valid YAML, but would silently hide a key from us. */
static bool has_no_break_space(const yaml_event_t *event,
                               struct yaml_source source)
{
    return event->type == YAML_SCALAR_EVENT &&
           event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           event->start_mark.line + 1 == source.no_break_line;
}

/*
 * YAML takes the ! of "health_check: ! grep ..." for a tag, and so would turn
 * the check into its opposite. Only the events still show that tag.
 */
static bool loses_negation(const yaml_event_t *event, bool *follows_key)
{
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_lost = is_scalar && *follows_key && event->data.scalar.tag &&
                   event->data.scalar.tag[0] == '!';

    *follows_key =
        is_scalar && fnmatch("health[-_]check",
                             (const char *)event->data.scalar.value, 0) == 0;
    return is_lost;
}

static void open_parser(yaml_parser_t *parser, struct yaml_source source)
{
    xcheck(yaml_parser_initialize(parser) ? parser : NULL);
    yaml_parser_set_input_string(parser, source.bytes, source.length);
}

static int check_limits(struct yaml_file *file, struct yaml_source source,
                        struct yaml_counts *counts)
{
    yaml_parser_t parser;
    bool follows_key = false;
    int result = 0;

    open_parser(&parser, source);
    for (bool more = true; more && result == 0;) {
        yaml_event_t event;

        if (!yaml_parser_parse(&parser, &event)) {
            result = explain(file, &parser, source);
            break;
        }

        const char *problem = has_no_break_space(&event, source)
                                  ? NO_BREAK_ADVICE
                              : loses_negation(&event, &follows_key)
                                  ? "YAML drops a ! at the start; put quotes "
                                    "around the whole command"
                                  : count_event(counts, &event);
        if (problem)
            result = error_set(file->error, "%s:%zu: %s", file->path,
                               event.start_mark.line + 1, problem);
        more = event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return result;
}

static int build_tree(struct yaml_file *file, struct yaml_source source,
                      int skipped)
{
    yaml_parser_t parser;
    int result = 0;

    open_parser(&parser, source);
    for (int i = 0; i <= skipped && result == 0; i++) {
        yaml_document_delete(&file->document);
        if (!yaml_parser_load(&parser, &file->document))
            result = explain(file, &parser, source);
    }
    yaml_parser_delete(&parser);
    return result;
}

/* Marks them once, since aliases can make us read a long text many times. */
static void mark_binary_values(yaml_document_t *document)
{
    for (yaml_node_t *node = document->nodes.start; node < document->nodes.top;
         node++)
        if (node->type == YAML_SCALAR_NODE &&
            memchr(node->data.scalar.value, '\0', node->data.scalar.length))
            node->data.scalar.style = BINARY_STYLE;
}

int yaml_file_load(struct yaml_file *file, const char *path,
                   struct error *error)
{
    struct yaml_counts counts = {0};
    size_t length;
    char *bytes = file_read(path, FILE_MAX_MIB << 20, &length);

    *file = (struct yaml_file){path, .error = error};
    file->is_missing = !bytes && (errno == ENOENT || errno == ENOTDIR);
    if (!bytes && errno == EFBIG)
        return error_set(error,
                         "%s is larger than %d MiB, the limit for a config",
                         path, FILE_MAX_MIB);
    if (!bytes)
        return error_set(error, "cannot read the config %s: %m", path);

    struct yaml_source source = {(unsigned char *)bytes, length,
                                 find_no_break_line(bytes)};
    int result = check_limits(file, source, &counts);
    if (result == 0)
        result = build_tree(file, source, counts.blank_documents_first);
    if (result == 0)
        mark_binary_values(&file->document);
    free(bytes);
    return result;
}

void yaml_file_clear(struct yaml_file *file)
{
    yaml_document_delete(&file->document);
}

char *yaml_file_place(const struct yaml_file *file, const yaml_node_t *node)
{
    return xasprintf("%s:%zu", file->path, node->start_mark.line + 1);
}

int yaml_file_fail(struct yaml_file *file, const yaml_node_t *node,
                   const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *reason = xvasprintf(format, args);
    va_end(args);
    error_set(file->error, "%s:%zu: %s", file->path, node->start_mark.line + 1,
              reason);
    free(reason);
    return -1;
}

const char *yaml_text(const yaml_node_t *node)
{
    if (!node || node->type != YAML_SCALAR_NODE ||
        node->data.scalar.style == BINARY_STYLE)
        return NULL;
    return (const char *)node->data.scalar.value;
}

bool yaml_is_null(const yaml_node_t *node)
{
    const char *text = yaml_text(node);

    if (!text || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return !node;
    return !*text || streq(text, "~") || strcasecmp(text, "null") == 0;
}

bool yaml_bool(const yaml_node_t *node, bool *truth)
{
    const char *text = yaml_text(node);

    /* 0, 1, y and n are as likely to be numbers and names. */
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           strlen(text) > 1 && parse_bool(text, truth);
}

yaml_node_t *yaml_file_item(struct yaml_file *file, const yaml_node_t *list,
                            size_t index)
{
    const yaml_node_item_t *items = list->data.sequence.items.start;

    if (index >= (size_t)(list->data.sequence.items.top - items))
        return NULL;
    return yaml_document_get_node(&file->document, items[index]);
}

long yaml_count_keys(const yaml_node_t *mapping)
{
    return mapping->data.mapping.pairs.top - mapping->data.mapping.pairs.start;
}

static int merge(struct yaml_file *file, const yaml_node_t *node,
                 yaml_entry_f visit, void *arg)
{
    if (++file->merges > MAX_MERGES)
        return yaml_file_fail(file, node,
                              "<< merges go round in a circle, or "
                              "number more than 1000");
    if (node->type == YAML_MAPPING_NODE) {
        file->merged_keys += yaml_count_keys(node);
        if (file->merged_keys > MAX_MERGED_KEYS)
            return yaml_file_fail(file, node,
                                  "<< merges go round in a circle, or bring "
                                  "in more than %d keys",
                                  MAX_MERGED_KEYS);
        return yaml_file_each(file, node, visit, arg);
    }
    if (node->type != YAML_SEQUENCE_NODE)
        return yaml_file_fail(file, node, "<< needs a mapping, such as *base");

    /* The first in the list wins, so it goes last. */
    size_t count =
        node->data.sequence.items.top - node->data.sequence.items.start;
    while (count-- > 0)
        if (merge(file, yaml_file_item(file, node, count), visit, arg) < 0)
            return -1;
    return 0;
}

#define EACH_PAIR(pair, node)                                        \
    const yaml_node_pair_t *pair = (node)->data.mapping.pairs.start; \
    (pair) < (node)->data.mapping.pairs.top;                         \
    (pair)++

int yaml_file_each(struct yaml_file *file, const yaml_node_t *mapping,
                   yaml_entry_f visit, void *arg)
{
    for (int merging = 1; merging >= 0; merging--) {
        for (EACH_PAIR(pair, mapping)) {
            yaml_node_t *key =
                yaml_document_get_node(&file->document, pair->key);
            yaml_node_t *value =
                yaml_document_get_node(&file->document, pair->value);

            if (streq(yaml_text(key), "<<") != merging)
                continue;
            file->visited = mapping;
            if ((merging ? merge(file, value, visit, arg)
                         : visit(file, key, value, arg)) < 0)
                return -1;
        }
    }
    return 0;
}

bool yaml_same_key(const char *a, const char *b)
{
    for (; a && b && *a && *b; a++, b++)
        if (*a != *b && !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return a && b && *a == *b;
}

int yaml_file_check_unique(struct yaml_file *file, const yaml_node_t *key)
{
    const yaml_node_t *first = NULL;

    for (EACH_PAIR(pair, file->visited)) {
        const yaml_node_t *other =
            yaml_document_get_node(&file->document, pair->key);

        if (!yaml_same_key(yaml_text(other), yaml_text(key)))
            continue;
        if (first)
            return yaml_file_fail(
                file, other, "%s is given twice, also on line %zu; keep one",
                yaml_text(key), first->start_mark.line + 1);
        first = other;
    }
    return 0;
}

struct yaml_key_search {
    const char *key;
    yaml_node_t **value;
};

static int search_cb(struct yaml_file *file, yaml_node_t *key,
                     yaml_node_t *value, void *arg)
{
    struct yaml_key_search *search = arg;

    if (!yaml_same_key(yaml_text(key), search->key))
        return 0;
    *search->value = value;
    return yaml_file_check_unique(file, key);
}

int yaml_file_get(struct yaml_file *file, const yaml_node_t *mapping,
                  const char *key, yaml_node_t **value)
{
    *value = NULL;
    return yaml_file_each(file, mapping, search_cb,
                          &(struct yaml_key_search){key, value});
}
