#include "launcher/services/pmi/pmix_variables.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/command.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/*
 * What a PMIx server, such as that of srun --mpi=pmix, gives its clients. Other
 * variables, such as PMIX_MCA_* and PMIX_INSTALL_PREFIX, are the user's.
 */
static const char *const server_prefixes[] = {
    "PMIX_BFROP_BUFFER_TYPE=",
    "PMIX_DSTORE_",
    "PMIX_GDS_MODULE=",
    "PMIX_HOSTNAME=",
    "PMIX_ID=",
    "PMIX_NAMESPACE=",
    "PMIX_PTL_MODULE=",
    "PMIX_RANK=",
    "PMIX_SECURITY_MODE=",
    "PMIX_SERVER_",
    "PMIX_SYSTEM_TMPDIR=",
    "PMIX_VERSION=",
};

static bool is_from_a_server(const char *entry)
{
    for (size_t i = 0; i < COUNT_OF(server_prefixes); i++)
        if (str_skip_prefix(entry, server_prefixes[i]))
            return true;
    return false;
}

static void remove_other_server(struct strv *env)
{
    struct strv kept = {0};

    for (size_t i = 0; i < env->count; i++)
        if (!is_from_a_server(env->items[i]))
            strv_push(&kept, env->items[i]);
    strv_clear(env);
    *env = kept;
}

struct strv pmix_variables_for_helper(const struct plan *plan)
{
    struct strv env = command_base_env(plan);

    remove_other_server(&env);
    /* The other stores are files whose format differs between releases. */
    env_set_default(&env, "PMIX_MCA_gds", "hash");
    /* The helper checks each client's user itself, and so needs no MUNGE. */
    env_set_default(&env, "PMIX_MCA_psec", "native");
    /* On one host too, a fence must fail if a rank has exited before it. */
    env_set_default(&env, "PMIX_MCA_pmix_server_fence_localonly_opt", "0");
    /* libpmix starts hwloc, whose plugins would load the drivers of GPUs. */
    env_set_default(&env, "HWLOC_PLUGINS_PATH", "");
    return env;
}

static void add_our_server(struct strv *env, const struct bytes *from_helper,
                           int rank)
{
    size_t offset = 0;

    for (const char *entry; (entry = bytes_next_text(from_helper, &offset));) {
        char *name = xstrndup(entry, strcspn(entry, "="));

        if (!env_get(env->items, name))
            strv_push(env, entry);
        free(name);
    }
    env_set(env, "PMIX_RANK", "%d", rank);
    /*
     * Open MPI 4.1 tries to recognize its launcher. These two of its components
     * would declare each rank a world of one, unless it is in a Slurm step.
     */
    env_set_default(env, "OMPI_MCA_schizo", "^orte,slurm");
    /* Without this, it would bind each rank to CPUs of its own choice. */
    env_set_default(env, "OMPI_MCA_orte_externally_bound", "1");
    /*
     * MPICH 5 refuses to choose between PMI-1 and PMIx. Of the names for this
     * setting, this one yields to the user's MPIR_CVAR_PMI_VERSION.
     */
    env_set_default(env, "MPICH_PMI_VERSION", "1");
}

void pmix_variables_amend_worker(struct strv *env,
                                 const struct bytes *from_helper, int rank,
                                 int world_size)
{
    remove_other_server(env);
    /*
     * Without a server, Open MPI would run each rank as a world of one. We ask
     * it for a component that does not exist, so that MPI_Init fails and prints
     * that name. Users hardly ever choose a component of this kind.
     */
    if (from_helper)
        add_our_server(env, from_helper, rank);
    else if (world_size > 1)
        env_set_default(env, "OMPI_MCA_op", "needs-rankrun-pmix");
}
