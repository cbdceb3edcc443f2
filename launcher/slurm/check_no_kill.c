#include "launcher/slurm/check_no_kill.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/slurm/lookup.h"
#include "src/util/log.h"
#include "src/util/str.h"

static bool means_on(const char *value)
{
    return strcasecmp(value, "off") != 0 && strcasecmp(value, "no") != 0;
}

/* The last mention wins. */
static void read_directive(const char *directive, bool *no_kill)
{
    struct strv words = {0};

    strv_split(&words, directive, " \t");
    for (size_t i = 0; i < words.count && *words.items[i] != '#'; i++) {
        const char *value = str_skip_prefix(words.items[i], "--no-kill");

        if (!value)
            value = str_skip_prefix(words.items[i], "-k");
        if (value)
            *no_kill = means_on(value + (*value == '='));
    }
    strv_clear(&words);
}

static bool is_command(const char *line)
{
    line += strspn(line, " \t\v\f");
    return *line && *line != '#';
}

/* sbatch stops reading at the first command. */
static bool script_has_no_kill(const char *script)
{
    struct strv lines = {0};
    bool no_kill = false;

    strv_split(&lines, script, "\n");
    for (size_t i = 0; i < lines.count && !is_command(lines.items[i]); i++) {
        const char *directive = str_skip_prefix(lines.items[i], "#SBATCH");

        if (directive)
            read_directive(directive, &no_kill);
    }
    strv_clear(&lines);
    return no_kill;
}

void check_no_kill_and_warn(const struct plan *plan)
{
    const char *variable = env_get(plan->process->env, "SBATCH_NO_KILL");

    if (variable && means_on(variable))
        return;

    char *script = slurm_job_script(plan->slurm.id);
    /* The variable overrides the script. */
    if (script && (variable || !script_has_no_kill(script)))
        log_warning("job %s seems to lack --no-kill, so Slurm will end it when "
                    "it loses a node; add '#SBATCH --no-kill' to the script, "
                    "as sbatch's command line cannot be seen from here",
                    plan->slurm.id);
    free(script);
}
