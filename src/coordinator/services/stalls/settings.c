/*
 * Makes one set of limits out of the members' own, which may differ. For each
 * setting the gentlest value wins, so that no node's healthy workers are ended
 * by another node's limit. The gentlest is always the largest.
 *
 * The order of the reports does not matter. Each report carries the settings,
 * and both a hang and a straggler need a report from every member.
 */
#include "src/coordinator/services/stalls/state.h"
#include "src/util/parse.h"

static const struct {
    const char *name, *rule;
} descriptions[SETTING_COUNT] = {
    [SETTING_HANG_WARN] = {"--hang-warn",
                           "the longest applies, or off if any node has that"},
    [SETTING_HANG_TIMEOUT] =
        {"--hang-timeout", "the longest applies, or off if any node has that"},
    [SETTING_STRAGGLERS] = {"--stragglers",
                            "off wins over report, and report over replace"},
    [SETTING_TIME_TO_SAVE] =
        {"the time to save (--checkpoint-signal)",
         "a straggler's replacement waits for the longest"},
};

static struct label value_label(enum stall_setting which, int64_t value)
{
    static const struct label actions[] = {[STRAGGLER_REPLACE] = {"replace"},
                                           [STRAGGLER_REPORT] = {"report"},
                                           [STRAGGLER_IGNORE] = {"off"}};

    if (which == SETTING_STRAGGLERS)
        return actions[value];
    return value == NEVER || value == 0 ? (struct label){"off"}
                                        : duration_label(value);
}

static void merge(struct progress *progress, enum stall_setting which,
                  struct setting offered)
{
    struct setting *kept = &progress->settings[which];
    bool *warned = &progress->stalls->warned_of_setting[which];

    if (kept->from && kept->value != offered.value && !*warned) {
        *warned = true;
        coordinator_notify(
            progress->coord, true,
            "the nodes differ in %s: %s has %s, and %s has %s; %s",
            descriptions[which].name, kept->from->node,
            value_label(which, kept->value).text, offered.from->node,
            value_label(which, offered.value).text, descriptions[which].rule);
    }
    if (!kept->from || offered.value > kept->value)
        *kept = offered;
}

void settings_merge(struct progress *progress,
                    const struct member_record *member,
                    const struct progress_report *report)
{
    const struct member_progress *from =
        &progress->by_member[member->placement.index];
    const int64_t values[SETTING_COUNT] = {
        [SETTING_HANG_WARN] = report->warn_ms ? report->warn_ms : NEVER,
        [SETTING_HANG_TIMEOUT] =
            report->timeout_ms ? report->timeout_ms : NEVER,
        [SETTING_STRAGGLERS] = report->ignores_stragglers ? STRAGGLER_IGNORE
                               : report->replaces         ? STRAGGLER_REPLACE
                                                          : STRAGGLER_REPORT,
        [SETTING_TIME_TO_SAVE] = report->checkpoint_ms,
    };

    /*
     * A launcher without workers has none to protect, and with --shards each
     * slot applies its own launcher's limits.
     */
    if (from->workers == 0 || member->joined.join.independent_workers)
        return;
    for (int which = 0; which < SETTING_COUNT; which++)
        merge(progress, which, (struct setting){values[which], from});
}
