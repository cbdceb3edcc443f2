#include "src/slurm/lookup.h"

#include <stdlib.h>

#include "src/net/endpoint.h"
#include "src/slurm/helper.h"
#include "src/slurm/scontrol.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

int slurm_lookup_check(struct error *error)
{
    return slurm_helper_check(error) == 0 || scontrol_runs() ? 0 : -1;
}

/* If a working helper has no answer, scontrol would only double the wait. */
static char *ask(const char *question, const char *subject,
                 char *(*ask_scontrol)(const char *subject))
{
    char *answer = slurm_helper_ask(question, subject);
    struct error unused;

    if (!answer && slurm_helper_check(&unused) < 0)
        answer = ask_scontrol(subject);
    if (answer && *answer)
        return answer;
    free(answer);
    return NULL;
}

char *slurm_node_address(const char *node)
{
    char *answer = ask("address", node, scontrol_node_address);
    char *address =
        answer && host_is_valid(str_trim(answer)) ? xstrdup(answer) : NULL;

    free(answer);
    return address;
}

char *slurm_job_ids(const char *name)
{
    return ask("ids", name, scontrol_job_ids);
}

char *slurm_job_steps(const char *job)
{
    return ask("steps", job, scontrol_job_steps);
}

char *slurm_job_script(const char *job)
{
    return ask("script", job, scontrol_job_script);
}

char *slurm_plugin_ports(void)
{
    return ask("ports", NULL, scontrol_plugin_ports);
}
