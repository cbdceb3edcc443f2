#include "src/cmd/rankrun-pmix/namespace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/cmd/rankrun-pmix/library.h"
#include "src/pmix/helper_message.h"
#include "src/util/str.h"
#include "src/util/strv.h"

/* Without a callback, libpmix's calls block and have this second success. */
static pmix_status_t normalize(pmix_status_t status)
{
    return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
}

static pmix_proc_t make_proc(const char *const *job, pmix_rank_t rank)
{
    pmix_proc_t proc = {.rank = rank};

    snprintf(proc.nspace, sizeof(proc.nspace), "%s", job[JOB_NAMESPACE]);
    return proc;
}

/*
 * From the two maps, libpmix works out each rank's host, local rank and
 * neighbours.
 */
static pmix_status_t register_job(const char *const *job, const char *folder,
                                  const char *host_map, const char *rank_map,
                                  uint32_t local_size)
{
    uint32_t size = strtoul(job[JOB_WORLD_SIZE], NULL, 10), zero = 0, one = 1;
    bool yes = true;
    const struct {
        const char *key;
        const void *value;
        pmix_data_type_t type;
    } facts[] = {
        {PMIX_JOBID, job[JOB_NAMESPACE], PMIX_STRING},
        {PMIX_JOB_SIZE, &size, PMIX_UINT32},
        {PMIX_UNIV_SIZE, &size, PMIX_UINT32},
        {PMIX_MAX_PROCS, &size, PMIX_UINT32},
        {PMIX_JOB_NUM_APPS, &one, PMIX_UINT32},
        {PMIX_APPNUM, &zero, PMIX_UINT32},
        {PMIX_NODE_MAP, host_map, PMIX_REGEX},
        {PMIX_PROC_MAP, rank_map, PMIX_REGEX},
        {PMIX_LOCAL_SIZE, &local_size, PMIX_UINT32},
        {PMIX_LOCAL_PEERS, job[JOB_OWN_RANKS], PMIX_STRING},
        /* Open MPI keeps its files in this folder, and leaves them to us. */
        {PMIX_TMPDIR, folder, PMIX_STRING},
        {PMIX_TDIR_RMCLEAN, &yes, PMIX_BOOL},
    };
    pmix_info_t info[COUNT_OF(facts)] = {0};
    pmix_proc_t all = make_proc(job, PMIX_RANK_WILDCARD);

    for (size_t i = 0; i < COUNT_OF(facts); i++)
        libpmix.Info_load(&info[i], facts[i].key, facts[i].value,
                          facts[i].type);
    return normalize(libpmix.server_register_nspace(
        all.nspace, (int)local_size, info, COUNT_OF(info), NULL, NULL));
}

/* Only PMIX_RANK differs between the ranks, and their launchers set that. */
static pmix_status_t list_variables(const pmix_proc_t *proc,
                                    struct bytes *variables)
{
    char **env = NULL;
    pmix_status_t status = libpmix.server_setup_fork(proc, &env);

    for (size_t i = 0; env && env[i]; i++) {
        if (!str_skip_prefix(env[i], "PMIX_RANK="))
            bytes_append(variables, env[i], strlen(env[i]) + 1);
        free(env[i]);
    }
    free(env);
    return status;
}

pmix_status_t namespace_register(const char *const *job, const char *folder,
                                 struct bytes *variables)
{
    char *host_map = NULL, *rank_map = NULL;
    struct strv ranks = {0};
    pmix_proc_t proc = {0};
    pmix_status_t status =
        libpmix.generate_regex(job[JOB_ALL_HOSTS], &host_map);

    strv_split(&ranks, job[JOB_OWN_RANKS], ",");
    if (status == PMIX_SUCCESS)
        status = libpmix.generate_ppn(job[JOB_ALL_RANKS], &rank_map);
    if (status == PMIX_SUCCESS)
        status = register_job(job, folder, host_map, rank_map, ranks.count);
    for (size_t i = 0; i < ranks.count && status == PMIX_SUCCESS; i++) {
        proc = make_proc(job, strtoul(ranks.items[i], NULL, 10));
        status = normalize(libpmix.server_register_client(
            &proc, geteuid(), getegid(), NULL, NULL, NULL));
    }
    if (status == PMIX_SUCCESS)
        status = list_variables(&proc, variables);
    strv_clear(&ranks);
    free(host_map);
    free(rank_map);
    return status;
}
