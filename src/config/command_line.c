#include "src/config/command_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

struct flag_parser {
    char *const *next;
    struct setting *settings;
    struct error *error;
};

static bool looks_like_flag(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) &&
           word[1] != '.' && !strchr(word, ' ');
}

static int refuse_unknown(const char *name, struct error *error)
{
    struct strv known = {0};

    for (enum option_id id = 0; id < OPT_COUNT; id++)
        strv_push(&known, options[id].name);
    error_set(error,
              "unknown flag --%.200s%s (rankrun --help lists the flags, and a "
              "script's own go after its name)",
              name, suggest_word(name, "--", known.items).text);
    strv_clear(&known);
    return -1;
}

/* An abbreviation must match one spelling only, even of a single flag. */
static int find_long_flag(const char *name, enum option_id *found,
                          struct error *error)
{
    struct strv matches = {0};

    *found = option_find(name);
    if (*found != OPT_COUNT)
        return 0;
    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        struct option_name key = option_key(id);
        size_t before = matches.count;

        if (options[id].rankrun_only)
            continue;
        if (str_skip_prefix(options[id].name, name))
            strv_pushf(&matches, "--%s", options[id].name);
        if (str_skip_prefix(key.text, name) && strchr(key.text, '_'))
            strv_pushf(&matches, "--%s", key.text);
        if (matches.count > before)
            *found = id;
    }

    int result = matches.count == 0 ? refuse_unknown(name, error) : 0;
    if (matches.count > 1) {
        char *list = strv_join(&matches, ", ");

        result =
            error_set(error, "--%s is ambiguous: it could be %s", name, list);
        free(list);
    }
    strv_clear(&matches);
    return result;
}

/* attached is the value that came in the same word, or NULL. */
static int parse_flag(struct flag_parser *parser, enum option_id id,
                      const char *attached)
{
    const struct option_spec *option = &options[id];
    const char *value = attached;
    char source[sizeof(struct option_name)];

    snprintf(source, sizeof(source), "--%s", option->name);
    if (option->type == VALUE_SWITCH) {
        if (attached)
            return error_set(parser->error,
                             "%s takes no value, but got '%.200s'", source,
                             attached);
        value = "true";
    } else if (!attached && option->implied) {
        value = option->implied;
    } else if (!attached) {
        if (!*parser->next || looks_like_flag(*parser->next))
            return error_set(parser->error, "%s needs a value: %s", source,
                             option->placeholder);
        value = *parser->next++;
    }
    return settings_set(parser->settings, id, value, ORIGIN_FLAG, source,
                        parser->error);
}

static int parse_long_flag(struct flag_parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    char *name = xstrndup(word, strcspn(word, "="));
    enum option_id id;
    int result = find_long_flag(name, &id, parser->error);

    free(name);
    return result < 0 ? -1 : parse_flag(parser, id, equals ? equals + 1 : NULL);
}

/* Reads short flags such as -r0, -t=0, -t 0 or -mr0. */
static int parse_short_flags(struct flag_parser *parser, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++) {
        enum option_id id = 0;
        const char *rest = letter + 1;

        while (id < OPT_COUNT && options[id].letter != *letter)
            id++;
        if (id == OPT_COUNT)
            return error_set(parser->error,
                             "unknown flag %.200s; see rankrun --help", word);
        if (*rest == '=')
            return parse_flag(parser, id, rest + 1);
        if (options[id].type != VALUE_SWITCH)
            return parse_flag(parser, id, *rest ? rest : NULL);
        if (parse_flag(parser, id, NULL) < 0)
            return -1;
    }
    return 0;
}

static bool skip_separator(struct flag_parser *parser)
{
    bool present = streq(*parser->next, "--");

    parser->next += present;
    return present;
}

int command_line_parse(char *const *words, struct setting settings[OPT_COUNT],
                       struct strv *command, struct error *error)
{
    struct flag_parser parser = {words, settings, error};

    while (*parser.next && **parser.next == '-' && (*parser.next)[1] &&
           !streq(*parser.next, "--")) {
        const char *word = *parser.next++;

        if ((word[1] == '-' ? parse_long_flag(&parser, word + 2)
                            : parse_short_flags(&parser, word)) < 0)
            return -1;
    }

    /* One -- is dropped: before the script, or else directly after it. */
    bool separated = skip_separator(&parser);
    if (!*parser.next)
        return 0;
    strv_push(command, *parser.next++);
    if (!separated)
        skip_separator(&parser);
    strv_extend(command, parser.next);
    return 0;
}
