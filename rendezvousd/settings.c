#include "rendezvousd/settings.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/config/options.h"
#include "src/config/yaml_file.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

enum key {
    KEY_LISTEN,
    KEY_METRICS,
    KEY_TOKEN_FILE,
    KEY_AUTH,
    KEY_VERBOSE,
    KEY_MAX_RUNS,
    KEY_MAX_RUNS_PER_USER,
    KEY_MAX_MEMBERS_PER_RUN,
    KEY_MAX_MEMBERS_PER_PEER,
    KEY_COUNT,
    FLAG_CONFIG,
    FLAG_VERSION,
    FLAG_HELP = 'h',
};

static char *const keys[KEY_COUNT + 1] = {
    "listen",
    "metrics",
    "token_file",
    "auth",
    "verbose",
    "max_runs",
    "max_runs_per_user",
    "max_members_per_run",
    "max_members_per_peer",
};

static bool parse_auth(const char *text, enum daemon_auth *auth)
{
    static const char *const names[] = {"auto", "token", "munge", "key",
                                        "none"};

    for (*auth = 0; *auth < COUNT_OF(names); ++*auth)
        if (strcasecmp(text, names[*auth]) == 0)
            return true;
    return false;
}

static const char *parse_limit(const char *text, int *limit)
{
    return parse_int(text, 1, INT_MAX, limit) ? NULL
                                              : "a whole number from 1 up";
}

/* Returns NULL, or a description of the values that the key accepts. */
static const char *apply(struct daemon_settings *settings, enum key key,
                         const char *text)
{
    static const char address[] =
        "ADDR:PORT, [IPV6]:PORT, or :PORT for every address";
    struct endpoint *endpoint =
        key == KEY_LISTEN ? &settings->listen : &settings->metrics;

    switch (key) {
    case KEY_LISTEN:
    case KEY_METRICS:
        return endpoint_parse(text, endpoint) && endpoint->port != NO_PORT
                   ? NULL
                   : address;
    case KEY_TOKEN_FILE:
        free(settings->token_file);
        settings->token_file = xstrdup(text);
        return NULL;
    case KEY_AUTH:
        return parse_auth(text, &settings->auth)
                   ? NULL
                   : "auto, token, munge, key or none";
    case KEY_VERBOSE:
        return parse_bool(text, &settings->verbose) ? NULL : "true or false";
    case KEY_MAX_RUNS:
        return parse_limit(text, &settings->limits.runs);
    case KEY_MAX_RUNS_PER_USER:
        return parse_limit(text, &settings->limits.runs_per_user);
    case KEY_MAX_MEMBERS_PER_RUN:
        return parse_limit(text, &settings->limits.members_per_run);
    default:
        return parse_limit(text, &settings->limits.members_per_peer);
    }
}

static bool is_turned_off(enum key key, const yaml_node_t *value)
{
    bool truth;

    return (key == KEY_METRICS || key == KEY_TOKEN_FILE) &&
           yaml_bool(value, &truth) && !truth;
}

static int entry_cb(struct yaml_file *file, yaml_node_t *name,
                    yaml_node_t *value, void *settings)
{
    const char *key_text = yaml_text(name) ? yaml_text(name) : "";
    enum key key = 0;

    while (key < KEY_COUNT && !yaml_same_key(key_text, keys[key]))
        key++;
    if (key == KEY_COUNT)
        return yaml_file_fail(file, name, "unknown key '%.100s'%s", key_text,
                              suggest_word(key_text, "", keys).text);
    if (yaml_file_check_unique(file, name) < 0)
        return -1;
    if (yaml_is_null(value) || is_turned_off(key, value))
        return 0;

    const char *text = yaml_text(value);
    const char *expected = text ? apply(settings, key, text)
                                : "one plain value, in quotes if it has [";
    return expected ? yaml_file_fail(file, value,
                                     "bad value '%.200s' for %s: expected %s",
                                     text ? text : "...", keys[key], expected)
                    : 0;
}

static int read_file(struct daemon_settings *settings, const char *path,
                     struct error *error)
{
    struct yaml_file file;
    int result = yaml_file_load(&file, path, error);
    const yaml_node_t *root =
        result == 0 ? yaml_document_get_root_node(&file.document) : NULL;

    if (root && !yaml_is_null(root))
        result =
            root->type == YAML_MAPPING_NODE
                ? yaml_file_each(&file, root, entry_cb, settings)
                : yaml_file_fail(&file, root,
                                 "expected lines such as 'listen: :29400', "
                                 "with a space after the key's colon");
    yaml_file_clear(&file);
    return result;
}

/* Flags that are also keys of the file come first, in the keys' order. */
static const struct option flag_table[] = {
    {"listen", required_argument, NULL, KEY_LISTEN},
    {"metrics", required_argument, NULL, KEY_METRICS},
    {"token-file", required_argument, NULL, KEY_TOKEN_FILE},
    {"auth", required_argument, NULL, KEY_AUTH},
    {"verbose", no_argument, NULL, KEY_VERBOSE},
    {"config", required_argument, NULL, FLAG_CONFIG},
    {"version", no_argument, NULL, FLAG_VERSION},
    {"help", no_argument, NULL, FLAG_HELP},
    {0},
};
_Static_assert(KEY_VERBOSE + 1 == DAEMON_KEYS_WITH_FLAGS,
               "each flag needs a place in struct daemon_flags");

int daemon_settings_load(struct daemon_settings *settings,
                         const struct daemon_flags *flags, struct error *error)
{
    *settings = (struct daemon_settings){
        .flags = *flags,
        .listen.port = DEFAULT_PORT,
        .metrics.port = NO_PORT,
        .limits = {.runs = 10000,
                   .runs_per_user = 2000,
                   .members_per_run = 16384,
                   .members_per_peer = 10000},
    };
    if (flags->config && read_file(settings, flags->config, error) < 0)
        return -1;
    for (enum key key = 0; key < DAEMON_KEYS_WITH_FLAGS; key++) {
        const char *text = flags->values[key];
        const char *expected = text ? apply(settings, key, text) : NULL;

        if (expected)
            return error_set(error, "bad value '%.200s' for --%s: expected %s",
                             text, flag_table[key].name, expected);
    }
    return 0;
}

int daemon_settings_read(struct daemon_settings *settings, int argc,
                         char **argv, struct error *error)
{
    const char *given[FLAG_HELP + 1] = {0};

    *settings = (struct daemon_settings){0};
    for (int flag;
         (flag = getopt_long(argc, argv, ":h", flag_table, NULL)) != -1;) {
        if (flag == '?' || flag == ':')
            return error_set(error, "%s %s; see rendezvousd --help",
                             flag == '?' ? "unknown flag" : "no value for",
                             argv[optind - 1]);
        given[flag] = optarg ? optarg : "true";
    }
    if (optind < argc)
        return error_set(error,
                         "unexpected argument '%s'; see rendezvousd --help",
                         argv[optind]);

    struct daemon_flags flags = {.config = given[FLAG_CONFIG]};
    memcpy(flags.values, given, sizeof(flags.values));

    int result = daemon_settings_load(settings, &flags, error);
    settings->wants_help = given[FLAG_HELP];
    settings->wants_version = given[FLAG_VERSION];
    return result;
}
