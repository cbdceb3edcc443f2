#include "src/config/spank_handoff.h"

#include <string.h>

#include "src/config/command_line.h"
#include "src/util/str.h"

#define FLAGS_MAX_BYTES 4096

static int split_words(const char *text, struct strv *words,
                       struct error *error)
{
    if (strlen(text) > FLAGS_MAX_BYTES)
        return error_set(error,
                         "the flags are longer than %d bytes; put them "
                         "into a --config file",
                         FLAGS_MAX_BYTES);
    return strv_split_words(words, text)
               ? 0
               : error_set(error, "a quote is not closed");
}

static int refuse_unsupported_flags(const struct setting settings[OPT_COUNT],
                                    struct error *error)
{
    static const struct {
        enum option_id id;
        const char *advice;
    } unsupported[] = {
        {OPT_MODULE, "make the command python -m MODULE"},
        {OPT_RUN_PATH, "the command runs as it is"},
        {OPT_LEGACY_LAUNCH, "the command runs as it is"},
        {OPT_USE_ENV, "workers always get LOCAL_RANK"},
        {OPT_SUBMIT, "run rankrun --submit without srun"},
        {OPT_CHECK, "run srun rankrun --check"},
        {OPT_HELP, "run rankrun --help"},
        {OPT_VERSION, "run rankrun --version"},
        {OPT_PRINT_COMPLETION, "run rankrun --print-completion"},
    };

    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (setting_given(&settings[unsupported[i].id]))
            return error_set(error, "--%s cannot be given here: %s",
                             options[unsupported[i].id].name,
                             unsupported[i].advice);
    return 0;
}

/* Whether it fails or not, the result needs settings_clear. */
static int parse_flags(const char *flags, struct setting parsed[OPT_COUNT],
                       struct error *error)
{
    struct strv words = {0}, rest = {0};

    settings_init(parsed);

    int result = split_words(flags ? flags : "", &words, error);
    if (result == 0 && words.count > 0)
        result = command_line_parse(words.items, parsed, &rest, error);
    if (result == 0 && rest.count > 0)
        result = error_set(error, "'%.200s' is not a flag", rest.items[0]);
    strv_clear(&words);
    strv_clear(&rest);
    return result < 0 ? -1 : refuse_unsupported_flags(parsed, error);
}

int spank_handoff_apply_user_flags(struct setting settings[OPT_COUNT],
                                   const char *flags, struct error *error)
{
    struct setting parsed[OPT_COUNT];
    int result = parse_flags(flags, parsed, error);

    for (enum option_id id = 0; result == 0 && id < OPT_COUNT; id++)
        if (setting_given(&parsed[id]) && settings[id].origin != ORIGIN_FLAG)
            result = settings_set(settings, id, parsed[id].text, ORIGIN_FLAG,
                                  "--rankrun", error);
    settings_clear(parsed);
    return result < 0 ? error_set(error, "--rankrun: %s", error->text) : 0;
}

int spank_handoff_apply_site_flags(struct setting settings[OPT_COUNT],
                                   const char *flags, struct error *error)
{
    struct setting parsed[OPT_COUNT];
    int result = parse_flags(flags, parsed, error);

    if (result == 0 && setting_given(&parsed[OPT_CONFIG]))
        result = error_set(error, "--config is the user's to give");
    for (enum option_id id = 0; result == 0 && id < OPT_COUNT; id++)
        if (setting_given(&parsed[id]) &&
            settings[id].origin == ORIGIN_DEFAULT && !settings[id].declined)
            result = settings_set(settings, id, parsed[id].text, ORIGIN_FILE,
                                  "plugstack.conf", error);
    settings_clear(parsed);
    return result < 0 ? error_set(error, "plugstack.conf: %s", error->text) : 0;
}

bool spank_handoff_read_command(char *const *argv, char *const *env,
                                struct strv *command)
{
    const char *program = env_get(env, WRAPPED_PROGRAM_VARIABLE);

    if (!streq(env_get(env, WRAPPED_VARIABLE), "1"))
        return false;
    if (program)
        strv_push(command, program);
    strv_extend(command, argv + 1);
    return true;
}

void spank_handoff_hide_variables(struct strv *env, bool wrapped)
{
    env_unset(env, WRAPPED_VARIABLE);
    env_unset(env, WRAPPED_PROGRAM_VARIABLE);
    env_unset(env, USER_FLAGS_VARIABLE);
    env_unset(env, SITE_FLAGS_VARIABLE);
    env_unset(env, WRAPPED_WORKER_VARIABLE);
    if (wrapped)
        env_set(env, WRAPPED_WORKER_VARIABLE, "1");
}
