#include "launcher/attempt/workspace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/common/tmpdir.h"
#include "launcher/containers/apptainer.h"
#include "src/postmortem/postmortem.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define RUN_ID_IN_NAME_MAX_BYTES 200

static bool logs_are_off(const struct plan *plan)
{
    return streq(plan_text(plan, OPT_LOG_DIR), "/dev/null");
}

static char *make_run_folder(const struct plan *plan, const char *parent)
{
    char *id = str_printable(plan_text(plan, OPT_RDZV_ID));
    char suffix[9];

    str_truncate(id, RUN_ID_IN_NAME_MAX_BYTES);
    for (char *slash = id; (slash = strchr(slash, '/'));)
        *slash = '_';
    random_hex(suffix, sizeof(suffix));

    char *path = xasprintf("%s/%s_%s", parent, id, suffix);
    char *folder = dir_make(parent) == 0 && mkdir(path, S_IRWXU) == 0
                       ? realpath(path, NULL)
                       : NULL;
    free(path);
    free(id);
    return folder;
}

/* Whether some output would exist nowhere but in a file. */
static bool files_are_wanted(const struct plan *plan)
{
    for (int i = 0; i < plan->workers; i++) {
        int redirected, teed;

        streams_parse(plan_text(plan, OPT_REDIRECTS), plan->first_worker + i,
                      &redirected);
        streams_parse(plan_text(plan, OPT_TEE), plan->first_worker + i, &teed);
        if ((redirected & ~teed) ||
            (teed && (plan_text(plan, OPT_DUPLICATE_STDOUT_FILTERS) ||
                      plan_text(plan, OPT_DUPLICATE_STDERR_FILTERS))))
            return true;
    }
    return false;
}

int log_folder_create(const struct plan *plan, char **folder,
                      struct error *error)
{
    const char *chosen = plan_text(plan, OPT_LOG_DIR);

    *folder = NULL;
    if (logs_are_off(plan) || (!chosen && !files_are_wanted(plan)))
        return 0;

    char *parent = chosen ? xstrdup(chosen) : tmpdir_log_folder(plan);
    *folder = parent ? make_run_folder(plan, parent) : NULL;

    /*
     * Only a wrong --log-dir ends the job. A full disk is not worth ending a
     * job that may have been requeued.
     */
    bool tolerated =
        !*folder && (!chosen || errno == ENOSPC || errno == EDQUOT);
    const char *location = chosen ? chosen : "the temporary directory";
    if (tolerated)
        log_warning("cannot make a log folder in %s: %m; no logs are kept, and "
                    "redirected streams go to the console",
                    location);
    else if (!*folder)
        error_set(error, "cannot make a log folder in %s: %m; change --log-dir",
                  location);
    else if (!chosen)
        log_info("logs go to %s; --log-dir chooses the place", *folder);
    free(parent);
    return *folder || tolerated ? 0 : -1;
}

static char *make_prefix(const struct node_context *node, int rank,
                         int local_rank)
{
    const struct plan *plan = node->plan;
    char *role = str_printable(plan_text(plan, OPT_ROLE));
    char *hostname = str_printable(plan->process->hostname);
    struct strv values = {0};

    strv_pushf(&values, "role_name=%s", role);
    strv_pushf(&values, "local_rank=%d", local_rank);
    strv_pushf(&values, "rank=%d", rank);
    strv_pushf(&values, "hostname=%s", hostname);

    /* The label takes the place of a prefix that the user has not chosen. */
    bool has_label = plan_on(plan, OPT_LABEL);
    char *template =
        xasprintf("%s%s", has_label ? "${rank}: " : "",
                  !has_label || plan_given(plan, OPT_LOG_LINE_PREFIX_TEMPLATE)
                      ? plan_text(plan, OPT_LOG_LINE_PREFIX_TEMPLATE)
                      : "");
    char *prefix = str_expand(template, values.items);
    free(template);
    strv_clear(&values);
    free(hostname);
    free(role);
    return prefix;
}

static struct output_route route_for(const struct plan *plan, int local_rank,
                                     bool keeps_logs)
{
    int redirected = 0, teed = 0, labelled = 0;
    bool shown = true;

    if (!logs_are_off(plan)) {
        streams_parse(plan_text(plan, OPT_REDIRECTS), local_rank, &redirected);
        streams_parse(plan_text(plan, OPT_TEE), local_rank, &teed);
        ranks_parse(plan_text(plan, OPT_LOCAL_RANKS_FILTER), local_rank,
                    &shown);
    }
    if (plan_on(plan, OPT_LABEL))
        labelled = (STREAMS_STDOUT | STREAMS_STDERR) & ~redirected;

    /* If no logs are kept, a redirected stream goes to the console. */
    int to_console = teed | labelled | (keeps_logs ? 0 : redirected);
    int to_file =
        teed | redirected | (plan_text(plan, OPT_LOG_DIR) ? labelled : 0);
    return (struct output_route){
        .to_file = {to_file & STREAMS_STDOUT, to_file & STREAMS_STDERR},
        .to_console = {to_console & STREAMS_STDOUT,
                       to_console & STREAMS_STDERR},
        .muted = !shown,
    };
}

static bool any_output_goes_to_a_file(const struct plan *plan,
                                      const struct placement *placement)
{
    for (int i = 0; i < plan->workers; i++) {
        struct output_route route =
            route_for(plan, placement->first_local_rank + i, false);

        if (route.to_file[STREAM_STDOUT] || route.to_file[STREAM_STDERR])
            return true;
    }
    return false;
}

/*
 * Makes the attempt's folder, with one for each worker in it. On failure it
 * warns and returns NULL.
 */
static char *make_attempt_folder(const char *parent,
                                 const struct run_state *run, int workers)
{
    char *folder = xasprintf("%s/attempt_%d", parent, run->attempt);
    int result = dir_make(folder);

    for (int i = 0; i < workers && result == 0; i++) {
        char *own =
            xasprintf("%s/%d", folder, run->placement.first_local_rank + i);

        result = dir_make(own);
        free(own);
    }
    if (result == 0)
        return folder;
    log_warning(
        "cannot make the log folder %s: %m; this attempt's logs are not kept, "
        "and redirected streams go to the console",
        folder);
    free(folder);
    return NULL;
}

/* Without a folder, only the console gets the workers' lines. */
static int open_logs(struct workspace *workspace,
                     const struct node_context *node, const char *folder,
                     const struct placement *placement, struct error *error)
{
    const struct plan *plan = node->plan;
    struct output_route *routes = xcalloc(plan->workers + 1, sizeof(*routes));
    struct strv texts = {0}, filters[STREAM_COUNT] = {{0}};

    for (int i = 0; i < plan->workers; i++) {
        int local_rank = placement->first_local_rank + i;
        struct output_route *route = &routes[i];

        *route = route_for(plan, local_rank, workspace->keeps_logs);
        route->prefix = strv_take(
            &texts, make_prefix(node, placement->first_rank + i, local_rank));
        workspace->stderr_hidden[i] =
            route->muted || (route->to_file[STREAM_STDERR] &&
                             !route->to_console[STREAM_STDERR]);
        if (!folder)
            continue;
        route->folder = strv_pushf(&texts, "%s/%d", folder, local_rank);
        strv_pushf(&workspace->error_files, "%s/error.json", route->folder);
    }
    filters_parse(plan_text(plan, OPT_DUPLICATE_STDOUT_FILTERS),
                  &filters[STREAM_STDOUT]);
    filters_parse(plan_text(plan, OPT_DUPLICATE_STDERR_FILTERS),
                  &filters[STREAM_STDERR]);
    workspace->output =
        output_create(&(struct output_config){.routes = routes,
                                              .count = plan->workers,
                                              .folder = folder,
                                              .filters = filters,
                                              .argv = plan->process->argv},
                      error);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        strv_clear(&filters[stream]);
    strv_clear(&texts);
    free(routes);
    return workspace->output ? 0 : -1;
}

static void install_probe(struct workspace *workspace, const struct plan *plan)
{
    workspace->temporary_folder = tmpdir_probe_folder(
        plan, workspace->parent_folder, apptainer_files(plan));
    if (!workspace->temporary_folder) {
        log_warning(
            "cannot write in any temporary directory: %m; Python workers "
            "lack the probe and `import rankrun`; set TMPDIR");
        return;
    }
    workspace->probe_folder = workspace->temporary_folder;
    for (int i = 0; i < plan->workers; i++)
        strv_pushf(&workspace->probe_stems, "%s/worker%d",
                   workspace->temporary_folder, i);
}

int workspace_open(struct workspace *workspace, const struct node_context *node,
                   const char *log_folder, const struct run_state *run,
                   struct error *error)
{
    const struct plan *plan = node->plan;

    workspace->oom_kills = postmortem_count_oom_kills("");
    workspace->stderr_hidden = xcalloc(plan->workers + 1, sizeof(bool));
    install_probe(workspace, plan);
    if (logs_are_off(plan))
        return plan_on(plan, OPT_LABEL)
                   ? open_logs(workspace, node, NULL, &run->placement, error)
                   : 0;

    char *folder =
        log_folder ? make_attempt_folder(log_folder, run, plan->workers) : NULL;
    workspace->keeps_logs = folder != NULL;
    if (!folder && workspace->temporary_folder &&
        any_output_goes_to_a_file(plan, &run->placement) &&
        !tmpdir_is_memory_fallback(plan, workspace->temporary_folder))
        folder = make_attempt_folder(workspace->temporary_folder, run,
                                     plan->workers);
    /* A folder for each error file would slow every start. */
    for (size_t i = 0; !folder && i < workspace->probe_stems.count; i++)
        strv_pushf(&workspace->error_files, "%s.error.json",
                   workspace->probe_stems.items[i]);

    int result = open_logs(workspace, node, folder, &run->placement, error);
    free(folder);
    return result;
}

char *workspace_keep_stderr(const struct workspace *workspace,
                            const struct plan *plan, int worker)
{
    if (worker >= (int)workspace->error_files.count)
        return NULL;

    const char *error_file = workspace->error_files.items[worker];
    char *path =
        xasprintf("%.*s/stderr.log",
                  (int)(strrchr(error_file, '/') - error_file), error_file);
    if (access(path, F_OK) < 0) {
        free(path);
        return NULL;
    }
    if (workspace->keeps_logs)
        return path;

    /* A link also gets the lines that are still on their way to the file. */
    char *folder = tmpdir_log_folder(plan);
    char *kept = folder ? xasprintf("%s/stderr.log", folder) : NULL;
    if (kept && link(path, kept) < 0) {
        rmdir(folder);
        free(kept);
        kept = NULL;
    }
    free(folder);
    free(path);
    return kept;
}

void workspace_close(struct workspace *workspace)
{
    /*
     * The folder is removed first, since a stalled console may block the next
     * call. It is removed again afterwards, since NFS keeps open files.
     */
    bool remains = workspace->temporary_folder &&
                   dir_remove(workspace->temporary_folder) < 0;

    output_destroy(workspace->output);
    if (remains)
        dir_remove(workspace->temporary_folder);
    free(workspace->temporary_folder);
    free(workspace->stderr_hidden);
    strv_clear(&workspace->probe_stems);
    strv_clear(&workspace->error_files);
    *workspace = (struct workspace){0};
}
