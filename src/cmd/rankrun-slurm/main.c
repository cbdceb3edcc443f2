/*
 * rankrun-slurm makes the launcher's calls to libslurm. It is a program of its
 * own because libslurm changes soname with every release, and exits the
 * process where there is no slurm.conf.
 */
/* From 26.05, libslurm accepts plain job ids only if this is defined. */
#define SLURM_BACKWARD_COMPAT

#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "src/cmd/rankrun-slurm/job_calls.h"
#include "src/slurm/helper.h"
#include "src/slurm/plugstack.h"
#include "src/util/exit_codes.h"
#include "src/util/xalloc.h"

#define TIMEOUT_SECONDS 10

static int print_address(const char *name)
{
    node_info_msg_t *answer;

    if (slurm_load_node_single(&answer, (char *)name, SHOW_ALL) !=
        SLURM_SUCCESS) {
        slurm_perror("rankrun-slurm: cannot ask slurmctld");
        return EXIT_FAILURE;
    }

    const node_info_t *node = answer->record_count ? answer->node_array : NULL;
    int status = node && node->node_addr ? EXIT_SUCCESS : EXIT_FAILURE;
    if (status == EXIT_SUCCESS)
        puts(node->node_addr);
    else
        fputs("rankrun-slurm: Slurm has no such node\n", stderr);
    slurm_free_node_info_msg(answer);
    return status;
}

static int load_steps(uint32_t job, job_step_info_response_msg_t **answer)
{
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
    slurm_step_id_t all = {
        .job_id = job, .step_id = NO_VAL, .step_het_comp = NO_VAL};

    return slurm_get_job_steps(&all, answer, SHOW_ALL);
#else
    return slurm_get_job_steps(0, job, NO_VAL, answer, SHOW_ALL);
#endif
}

/* Prints a line for each of the job's steps: its id and its list of nodes. */
static int print_steps(const char *job)
{
    job_step_info_response_msg_t *answer;

    if (load_steps(strtoul(job, NULL, 10), &answer) != SLURM_SUCCESS) {
        slurm_perror("rankrun-slurm: cannot ask slurmctld");
        return EXIT_FAILURE;
    }
    for (uint32_t i = 0; i < answer->job_step_count; i++) {
        const job_step_info_t *step = &answer->job_steps[i];

        if (step->nodes)
            printf("%u %s\n", step->step_id.step_id, step->nodes);
    }
    slurm_free_job_step_info_response_msg(answer);
    return EXIT_SUCCESS;
}

/* Prints the range of ports that the site gives the SPANK plugin, if any. */
static int print_ports(const char *unused)
{
    struct strv ranges = {0};
    slurm_conf_t *conf;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS) {
        slurm_perror("rankrun-slurm: cannot ask slurmctld");
        return EXIT_FAILURE;
    }
    plugstack_find_ports(conf->slurm_conf, conf->plugstack, &ranges);
    for (size_t i = 0; i < ranges.count; i++)
        puts(ranges.items[i]);
    strv_clear(&ranges);
    /* We never free conf, since 26.05 has renamed the function for that. */
    return EXIT_SUCCESS;
}

/* If we get this far, libslurm has been loaded and has read its config. */
static int print_ready(const char *unused)
{
    puts(SLURM_HELPER_DONE);
    return EXIT_SUCCESS;
}

/*
 * Ends us with our caller, or after a timeout. The caller has blocked every
 * signal that it can, except SIGALRM.
 */
static void limit_lifetime(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(TIMEOUT_SECONDS);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int argc;
        int (*call)(const char *subject);
    } commands[] = {
        {"address", 3, print_address}, {"steps", 3, print_steps},
        {"ports", 2, print_ports},     {"status", 3, call_status},
        {"ready", 2, print_ready},     {"requeue", 3, call_requeue},
        {"script", 3, call_script},    {"ids", 3, call_ids},
    };

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (argc == commands[i].argc &&
            strcmp(argv[1], commands[i].name) == 0) {
            limit_lifetime();
            slurm_init(NULL);
            return commands[i].call(argv[2]);
        }
    }
    fputs("usage: rankrun-slurm address NODE | steps JOB | ports | status JOB "
          "| ready | requeue JOB | script JOB | ids NAME\n",
          stderr);
    return EXIT_USAGE;
}
