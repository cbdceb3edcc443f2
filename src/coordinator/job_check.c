/*
 * Refuses a launcher that has come for another kind of job than the others,
 * since their workers would wait for each other for ever. The launcher's
 * services list the options that must agree, and this file knows none of them.
 */
#include "src/coordinator/internal.h"

static struct job_option option_of(const struct join *join, const char *flag)
{
    for (size_t i = 0; i < join->job_options.count; i++)
        if (streq(join->job_options.items[i].flag, flag))
            return join->job_options.items[i];
    return (struct job_option){flag, .value = "not given"};
}

/* Compares the options that are listed in `listed`, which is one of the two. */
static int compare(const struct join *listed, const struct join *one,
                   const struct join *other, struct error *error)
{
    for (size_t i = 0; i < listed->job_options.count; i++) {
        const char *flag = listed->job_options.items[i].flag;
        struct job_option a = option_of(one, flag), b = option_of(other, flag);

        if (!streq(a.value, b.value) &&
            !(a.dir_stamp && streq(a.dir_stamp, b.dir_stamp)))
            return error_set(error,
                             "%.50s is %.250s on %.100s, but %.250s on %.100s; "
                             "give every node the same",
                             flag, a.value, one->node, b.value, other->node);
    }
    return 0;
}

/*
 * One path may name a local directory on each node. That only gets a warning,
 * since the job still works, and some file systems give no reliable stamp.
 */
static void warn_of_separate_dirs(struct coordinator *coord,
                                  const struct join *first,
                                  const struct join *join)
{
    for (size_t i = 0; i < join->job_options.count; i++) {
        struct job_option option = join->job_options.items[i];

        if (coord->joining.warned_of_separate_dirs ||
            streq(option.dir_stamp, option_of(first, option.flag).dir_stamp))
            continue;
        coord->joining.warned_of_separate_dirs = true;
        coordinator_notify(
            coord, true,
            "%.50s %.250s seems to be one folder on %s and another on %s, so "
            "each will hold only its own node's results",
            option.flag, option.value, first->node, join->node);
    }
}

/* These settings hold for the whole run, so one value must win. */
static void warn_of_settings(struct coordinator *coord,
                             const struct join *first, const struct join *join)
{
    const struct {
        const char *name, *rule;
        bool differs;
    } settings[] = {
        {"--max-restarts", "lowest", first->max_restarts != join->max_restarts},
        {"--restart-backoff", "longest",
         first->restart_backoff_ms != join->restart_backoff_ms},
        {"--hold", "longest", first->hold_ms != join->hold_ms},
        {"last_call_timeout", "longest",
         coord->policy.elastic && first->last_call_ms != join->last_call_ms},
        {"--node-timeout", "longest",
         coord->policy.tolerates_node_loss &&
             (first->node_timeout_ms != join->node_timeout_ms ||
              first->short_timeout_ms != join->short_timeout_ms)},
    };

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!settings[i].differs || coord->joining.warned_of_settings >> i & 1)
            continue;
        coord->joining.warned_of_settings |= 1U << i;
        coordinator_notify(
            coord, true, "%s differs between %s and %s; the %s counts",
            settings[i].name, first->node, join->node, settings[i].rule);
    }
}

/* The members are told of a refusal too, since the mistake may be theirs. */
int job_check_join(struct coordinator *coord, const struct join *join,
                   struct error *error)
{
    if (coordinator_is_empty(coord))
        return 0;

    const struct join *first = &coord->roster.members->joined.join;
    if (compare(join, join, first, error) < 0 ||
        compare(first, join, first, error) < 0) {
        if (!join->rejoining)
            coordinator_notify(coord, true, "refused %s: %s", join->node,
                               error->text);
        return -1;
    }
    if (!join->rejoining) {
        warn_of_separate_dirs(coord, first, join);
        warn_of_settings(coord, first, join);
    }
    return 0;
}
