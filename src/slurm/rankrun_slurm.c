/*
 * rankrun-slurm makes the launcher's calls to libslurm. It is a program of its
 * own because libslurm changes soname with every release, and exits the
 * process where there is no slurm.conf.
 */
#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/exit_codes.h"

#define PATIENCE_SECONDS 10

static int print_address(char *name)
{
    node_info_msg_t *answer;

    if (slurm_load_node_single(&answer, name, SHOW_ALL) != SLURM_SUCCESS) {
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

int main(int argc, char **argv)
{
    if (argc != 3 || strcmp(argv[1], "address") != 0) {
        fputs("usage: rankrun-slurm address NODE\n", stderr);
        return EXIT_USAGE;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(PATIENCE_SECONDS);
    slurm_init(NULL);
    return print_address(argv[2]);
}
