#include "launcher/containers/apptainer_flags.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

enum apptainer_effect {
    DROPS_ENV = 1,
    NO_EVAL = 2,
    NO_MOUNT_POINTS = 4,
};

/* Each of these flags can also be set by APPTAINER_ and its variable's name. */
static const struct {
    const char *name, *variable;
    char letter;
    unsigned effects;
} switches[] = {
    {"cleanenv", "CLEANENV", 'e', DROPS_ENV},
    {"containall", "CONTAINALL", 'C', DROPS_ENV},
    {"compat", "COMPAT", 0, DROPS_ENV | NO_EVAL},
    {"no-eval", "NO_EVAL", 0, NO_EVAL},
    {"writable", "WRITABLE", 'w', NO_MOUNT_POINTS},
    /* SingularityCE's OCI mode does not run an image's environment scripts. */
    {"oci", "OCI", 0, DROPS_ENV | NO_EVAL | NO_MOUNT_POINTS},
};

/*
 * The flags that take a value, which is thus not the image. If a later release
 * adds one, we miss the flags that follow its value.
 */
static const char letters_with_value[] = "BHoSW";
static const char names_with_value[] =
    " add-caps app apply-cgroups authfile bind blkio-weight blkio-weight-device"
    " cdi-dirs cpu-shares cpus cpuset-cpus cpuset-mems cwd device dns"
    " docker-host docker-password docker-username drop-caps env env-file"
    " fusemount home hostname memory memory-reservation memory-swap mount"
    " netns-path network network-args no-env no-mount overlay pem-path"
    " pids-limit pwd runscript-timeout scratch security shell tmpdir workdir ";

static bool means_true(const char *value)
{
    return value && *value && strchr("1tT", *value);
}

static unsigned read_variables(char *const *env)
{
    unsigned effects = 0;

    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        char *name = xasprintf("APPTAINER_%s", switches[i].variable);
        char *old_name = xasprintf("SINGULARITY_%s", switches[i].variable);

        if (means_true(env_get(env, env_get(env, name) ? name : old_name)))
            effects |= switches[i].effects;
        free(old_name);
        free(name);
    }
    return effects;
}

/* Reads NAME or NAME=VALUE. Returns whether the next word is its value. */
static bool read_long_flag(const char *flag, unsigned *effects)
{
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const char *rest = str_skip_prefix(flag, switches[i].name);

        if (rest && (!*rest || (*rest == '=' && means_true(rest + 1))))
            *effects |= switches[i].effects;
    }

    char *word = xasprintf(" %s ", flag);
    bool takes_value = strstr(names_with_value, word) != NULL;
    free(word);
    return takes_value;
}

/* Reads short flags in the same way, as in -eB /data or -B/data. */
static bool read_short_flags(const char *letters, unsigned *effects)
{
    for (; *letters; letters++) {
        if (strchr(letters_with_value, *letters))
            return !letters[1];
        for (size_t i = 0; i < COUNT_OF(switches); i++)
            if (*letters == switches[i].letter)
                *effects |= switches[i].effects;
    }
    return false;
}

/* Skips flags such as --quiet and --config FILE, which precede exec or run. */
static char *const *find_subcommand(char *const *word)
{
    for (; *word && **word == '-'; word++)
        if (word[1] && (streq(*word, "-c") || streq(*word, "--config")))
            word++;
    return word;
}

bool apptainer_flags_read(char *const *command, char *const *env,
                          struct apptainer_flags *flags)
{
    const char *program = basename(command[0]);

    flags->is_singularity = streq(program, "singularity");
    if (!flags->is_singularity && !streq(program, "apptainer"))
        return false;

    char *const *word = find_subcommand(command + 1);
    if (!streq(*word, "exec") && !streq(*word, "run"))
        return false;
    word++;
    flags->first_flag = word - command;

    unsigned effects = read_variables(env);
    for (; *word && **word == '-'; word++) {
        bool takes_value = (*word)[1] == '-'
                               ? read_long_flag(*word + 2, &effects)
                               : read_short_flags(*word + 1, &effects);

        if (takes_value && word[1])
            word++;
    }
    flags->drops_env = effects & DROPS_ENV;
    flags->evaluates_env = !(effects & NO_EVAL);
    /* An instance got its mounts when it started. */
    flags->can_bind = *word && !str_skip_prefix(*word, "instance://") &&
                      !(effects & NO_MOUNT_POINTS);
    return true;
}
