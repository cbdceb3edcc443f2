/* The functions of libslurm come from the process that loads the plugin. */
#include "plugins/spank/master_addr.h"

#include <slurm/slurm.h>
#include <slurm/slurm_version.h>

#include "src/slurm/hostlist.h"
#include "src/util/xalloc.h"

static uint32_t node_of_first_task(const slurm_step_layout_t *layout)
{
    for (uint32_t node = 0; layout->tids && node < layout->node_cnt; node++)
        for (uint16_t i = 0; i < layout->tasks[node]; i++)
            if (layout->tids[node][i] == 0)
                return node;
    return 0;
}

static char *address_of(const char *node_list, uint32_t node)
{
    node_info_msg_t *answer;
    struct strv names = {0};
    char *address = NULL;

    if (node_list && hostlist_expand(node_list, &names) && node < names.count &&
        slurm_load_node_single(&answer, names.items[node], SHOW_ALL) ==
            SLURM_SUCCESS) {
        if (answer->record_count > 0)
            address = xstrdup(answer->node_array->node_addr);
        slurm_free_node_info_msg(answer);
    }
    strv_clear(&names);
    return address;
}

char *master_addr_of_list(const char *node_list)
{
    return address_of(node_list, 0);
}

char *master_addr_of_step(uint32_t job_id, uint32_t step_id, bool of_first_task)
{
    slurm_step_id_t step = {
        .job_id = job_id, .step_id = step_id, .step_het_comp = NO_VAL};
    slurm_step_layout_t *layout = slurm_job_step_layout_get(&step);

    if (!layout)
        return NULL;

    char *address = address_of(layout->node_list,
                               of_first_task ? node_of_first_task(layout) : 0);
    slurm_job_step_layout_free(layout);
    return address;
}

char *end_time_of_job(uint32_t job_id)
{
#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(23, 2, 0)
    time_t end_time;

    if (slurm_get_end_time(job_id, &end_time) == SLURM_SUCCESS)
        return xasprintf("%lld", (long long)end_time);
#endif
    return NULL;
}
