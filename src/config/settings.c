#include "src/config/settings.h"

#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/config/values.h"
#include "src/net/endpoint.h"
#include "src/net/interface.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define QUOTE(number) #number
#define TEXT_OF(number) QUOTE(number)
#define NAME_MAX_BYTES 1024
#define MODULES_MAX_BYTES 16384

static const char *const accepted[] = {
    [VALUE_SWITCH] = "true or false",
    [VALUE_TEXT] = "at most " TEXT_OF(NAME_MAX_BYTES) " bytes",
    [VALUE_FILE] = "the name of a file",
    [VALUE_FOLDER] = "the name of a folder",
    [VALUE_COUNT] = "a whole number from 0 up",
    [VALUE_PORT] = "a port from 0 to " TEXT_OF(MAX_PORT),
    [VALUE_DURATION] = "a duration such as 90, 500ms, 30s, 10m or 2h",
    [VALUE_POSITIVE_DURATION] =
        "a duration above 0, such as 90, 500ms, 30s, 10m or 2h",
    [VALUE_DURATION_OR_OFF] = "off, or a duration such as 90, 30s, 10m or 2h",
    [VALUE_NODES] = "N or MIN:MAX, with 0 < MIN <= MAX <= " TEXT_OF(MAX_NODES),
    [VALUE_WORKERS] = "a number from 1 to " TEXT_OF(
        MAX_WORKERS_PER_NODE) ", or cpu, gpu, xpu or auto",
    [VALUE_HOST] = "a host's name or address, without a port",
    [VALUE_ENDPOINT] = "HOST, HOST:PORT, [IPV6]:PORT or HOST,HOST,...:PORT, "
                       "with one port up to " TEXT_OF(MAX_PORT),
    [VALUE_INTERFACE] = "a name such as ib0, or a network such as 10.1.0.0/16",
    [VALUE_RDZV_CONF] = "KEY=VALUE,...",
    [VALUE_SIGNALS] = "signals that can be handled, such as SIGTERM,SIGUSR1",
    [VALUE_CHECKPOINT_SIGNAL] = "a signal that can be handled, other than URG, "
                                "and a duration above 0, as in USR1@5m",
    [VALUE_STREAMS] = "0 (none), 1 (stdout), 2 (stderr) or 3 (both), or one "
                      "for each local rank as in 0:1,1:3",
    [VALUE_RANKS] = "local ranks such as 0,2",
    [VALUE_FILTERS] = "texts separated by commas",
    [VALUE_MODULES] = "at most " TEXT_OF(MODULES_MAX_BYTES) " bytes",
};

static bool parse_choice(const struct option_spec *option, const char *text,
                         struct setting *value)
{
    bool truth;

    /* YAML's users write true and false for on and off. */
    if (option_find_choice(option, "off") && parse_bool(text, &truth))
        text = !truth            ? "off"
               : option->implied ? option->implied
                                 : option->default_value;

    const struct option_choice *choice = option_find_choice(option, text);
    if (!choice)
        return false;
    value->number = choice->value;
    value->text = xstrdup(choice->word);
    return true;
}

static bool parse_duration_or_off(const char *text, struct setting *value)
{
    bool truth;

    if (!parse_duration(text, &value->number) &&
        (!parse_bool(text, &truth) || truth))
        return false;
    if (value->number == 0)
        value->text = xstrdup("off");
    return true;
}

static bool parse_number(const char *text, long min, long max, int64_t *number)
{
    long value;

    if (!parse_long(text, min, max, &value))
        return false;
    *number = value;
    return true;
}

/* Python has no largest number, so scripts say "always" with a row of nines. */
static bool parse_count(const char *text, int64_t *count)
{
    if (!parse_number(text, 0, LONG_MAX, count))
        return false;
    *count = MIN(*count, INT_MAX);
    return true;
}

static bool parse_nodes(const char *text, struct setting *value)
{
    const char *colon = strchr(text, ':');
    char *least = xstrndup(text, strcspn(text, ":"));
    bool valid = parse_number(least, 1, MAX_NODES, &value->number) &&
                 parse_number(colon ? colon + 1 : text, value->number,
                              MAX_NODES, &value->upper);

    free(least);
    return valid;
}

static bool parse_workers(const struct option_spec *option, const char *text,
                          struct setting *value)
{
    const struct option_choice *choice = option_find_choice(option, text);

    if (!choice)
        return parse_number(text, 1, MAX_WORKERS_PER_NODE, &value->number);
    value->device = choice->value;
    value->text = xstrdup(choice->word);
    return true;
}

static bool is_bare_host(const char *text)
{
    struct endpoint endpoint;

    if (strchr(text, ':') != strrchr(text, ':') && host_is_valid(text))
        return true;
    return endpoint_parse(text, &endpoint) && *endpoint.host &&
           endpoint.port == NO_PORT;
}

/* Sets the text only where a value has several spellings. */
static bool parse_value(const struct option_spec *option, const char *text,
                        struct setting *value)
{
    struct endpoint endpoint;
    struct rdzv_conf conf;
    struct checkpoint_signal checkpoint;
    sigset_t signals;
    bool truth = false;
    int streams;

    switch (option->type) {
    case VALUE_SWITCH:
        if (!parse_bool(text, &truth))
            return false;
        value->number = truth;
        value->text = xstrdup(truth ? "true" : "false");
        return true;
    case VALUE_TEXT:
        return strlen(text) <= NAME_MAX_BYTES;
    case VALUE_MODULES:
        return strlen(text) <= MODULES_MAX_BYTES;
    case VALUE_FILE:
        return *text;
    case VALUE_FOLDER:
    case VALUE_FILTERS:
        return true;
    case VALUE_CHOICE:
        return parse_choice(option, text, value);
    case VALUE_COUNT:
        return parse_count(text, &value->number);
    case VALUE_PORT:
        return parse_number(text, 0, MAX_PORT, &value->number);
    case VALUE_DURATION:
        return parse_duration(text, &value->number);
    case VALUE_POSITIVE_DURATION:
        return parse_duration(text, &value->number) && value->number > 0;
    case VALUE_DURATION_OR_OFF:
        return parse_duration_or_off(text, value);
    case VALUE_NODES:
        return parse_nodes(text, value);
    case VALUE_WORKERS:
        return parse_workers(option, text, value);
    case VALUE_HOST:
        return !*text || is_bare_host(text);
    case VALUE_ENDPOINT:
        /* With store_type=file it is a path, and the plan has advice. */
        return *text == '/' || endpoint_parse_list(text, &endpoint, NULL);
    case VALUE_INTERFACE:
        return interface_is_valid(text);
    case VALUE_RDZV_CONF:
        return rdzv_conf_parse(text, &conf, NULL, NULL);
    case VALUE_SIGNALS:
        return signals_parse(text, &signals);
    case VALUE_CHECKPOINT_SIGNAL:
        return checkpoint_signal_parse(text, &checkpoint);
    case VALUE_STREAMS:
        return streams_parse(text, 0, &streams);
    case VALUE_RANKS:
        return ranks_parse(text, 0, &truth);
    }
    return false;
}

static int refuse_value(enum option_id id, const char *text, enum origin origin,
                        const char *source, struct error *error)
{
    const struct option_spec *option = &options[id];
    bool has_choices = option->type == VALUE_CHOICE;
    bool is_from_file = origin == ORIGIN_FILE || origin == ORIGIN_SITE;

    error_set(error, "bad value '%.200s' for %s: expected %s%s%s%s", text,
              is_from_file ? option_key(id).text : source,
              has_choices ? "one of: " : "",
              has_choices ? option_choice_words(option).text
                          : accepted[option->type],
              option->advice ? "; " : "", option->advice ? option->advice : "");
    if (is_from_file)
        error_set(error, "%s: %s", source, error->text);
    return -1;
}

static void setting_replace(struct setting *setting, struct setting value)
{
    struct setting old = *setting;

    *setting = value;
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it loses track of the index. */
    free(old.text);
    free(old.source);
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
}

/* Scripts pass "$UNSET" for these, and torchrun reads it as no choice. */
static bool means_unset(enum option_id id, const char *text)
{
    return !*text && id != OPT_RDZV_ID && id != OPT_ROLE;
}

int settings_set(struct setting settings[OPT_COUNT], enum option_id id,
                 const char *text, enum origin origin, const char *source,
                 struct error *error)
{
    struct setting value = {.origin = origin};

    if (!parse_value(&options[id], text, &value))
        return refuse_value(id, text, origin, source, error);
    if (origin < settings[id].origin || means_unset(id, text)) {
        free(value.text);
        return 0;
    }
    if (!value.text)
        value.text = xstrdup(text);
    value.source = xstrdup(source);
    setting_replace(&settings[id], value);
    return 0;
}

void settings_reset(struct setting settings[OPT_COUNT], enum option_id id)
{
    struct error unused;

    setting_replace(&settings[id], (struct setting){0});
    if (options[id].default_value)
        settings_set(settings, id, options[id].default_value, ORIGIN_DEFAULT,
                     "the default", &unused);
}

void settings_init(struct setting settings[OPT_COUNT])
{
    memset(settings, 0, OPT_COUNT * sizeof(*settings));
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        settings_reset(settings, id);
}

void settings_clear(struct setting settings[OPT_COUNT])
{
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        setting_replace(&settings[id], (struct setting){0});
}

void setting_derive(struct setting *setting, int64_t number, const char *source,
                    const char *format, ...)
{
    struct setting value = {.source = xstrdup(source),
                            .origin = MAX(setting->origin, ORIGIN_DERIVED),
                            .number = number,
                            .upper = number};
    va_list args;

    va_start(args, format);
    value.text = xvasprintf(format, args);
    va_end(args);
    setting_replace(setting, value);
}

bool setting_given(const struct setting *setting)
{
    return setting->origin >= ORIGIN_FILE;
}

static int read_variable(struct setting settings[OPT_COUNT], enum option_id id,
                         char *const *env, const char *name,
                         struct error *error)
{
    const char *text = env_get(env, name);
    long number;

    if (!text || settings[id].origin >= ORIGIN_VARIABLE)
        return 0;
    if (options[id].type == VALUE_SWITCH) {
        if (!parse_long(text, LONG_MIN, LONG_MAX, &number))
            return error_set(error,
                             "bad value '%.200s' for %s: expected 1 for on or "
                             "0 for off",
                             text, name);
        text = number ? "true" : "false";
    }
    return settings_set(settings, id, text, ORIGIN_VARIABLE, name, error);
}

int settings_read_variables(struct setting settings[OPT_COUNT],
                            char *const *env, struct error *error)
{
    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        if (!options[id].no_pet &&
            read_variable(settings, id, env, option_pet_variable(id).text,
                          error) < 0)
            return -1;
        if (options[id].variable &&
            read_variable(settings, id, env, options[id].variable, error) < 0)
            return -1;
    }
    return 0;
}
