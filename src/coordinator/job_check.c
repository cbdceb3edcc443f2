#include "src/coordinator/job_check.h"

#include "src/coordinator/state.h"
#include "src/util/str.h"

static int differ(const char *flag, const struct join *one, const char *ones,
                  const struct join *other, const char *others,
                  struct error *error)
{
    return error_set(error,
                     "%s is %.250s on %.100s, but %.250s on %.100s; give every "
                     "node the same",
                     flag, ones ? ones : "not given", one->node,
                     others ? others : "not given", other->node);
}

static int compare_kinds(const struct join *one, const struct join *other,
                         struct error *error)
{
    const struct job_kind *a = &one->kind, *b = &other->kind;

    if (a->pmi != b->pmi)
        return differ("--pmi", one, a->pmi ? "given" : NULL, other,
                      b->pmi ? "given" : NULL, error);
    if (!text_equal(a->xgboost, b->xgboost))
        return differ("--xgboost", one, a->xgboost, other, b->xgboost, error);
    if (one->shards && other->shards &&
        !text_equal(a->shard_dir, b->shard_dir) &&
        !text_equal(a->shard_dir_stamp, b->shard_dir_stamp))
        return differ("--shard-dir", one, a->shard_dir, other, b->shard_dir,
                      error);
    return 0;
}

static const struct join *first_to_state_its_kind(const struct roster *roster)
{
    for (EACH_SEAT(seat, roster))
        if (seat->joined.join.kind.stated)
            return &seat->joined.join;
    return NULL;
}

static int compare(const struct roster *roster, const struct join *join,
                   struct error *error)
{
    const struct join *first = &roster->seats->joined.join;
    const struct join *peer =
        join->kind.stated ? first_to_state_its_kind(roster) : NULL;

    if (peer && compare_kinds(join, peer, error) < 0)
        return -1;
    return text_equal(join->shards, first->shards)
               ? 0
               : differ("--shards", join, join->shards, first, first->shards,
                        error);
}

/* That works, if poorly, and some file systems give no stamp to rely on. */
static void warn_of_separate_folders(struct run *run, const struct join *join)
{
    const struct join *peer = first_to_state_its_kind(&run->roster);

    if (!peer ||
        text_equal(join->kind.shard_dir_stamp, peer->kind.shard_dir_stamp))
        return;
    /* Once is enough. */
    for (EACH_SEAT(seat, &run->roster))
        if (seat->joined.join.kind.stated &&
            !text_equal(seat->joined.join.kind.shard_dir_stamp,
                        peer->kind.shard_dir_stamp))
            return;
    run_notify(run, true,
               "--shard-dir %.250s seems to be one folder on %s and another "
               "on %s, so each will hold only its own node's results",
               join->kind.shard_dir, peer->node, join->node);
}

int agreement_check(struct run *run, const struct join *join,
                    struct error *error)
{
    if (run_is_empty(run))
        return 0;
    if (compare(&run->roster, join, error) < 0) {
        if (!join->veteran)
            run_notify(run, true, "refused %s: %s", join->node, error->text);
        return -1;
    }
    if (join->kind.shard_dir && !join->veteran)
        warn_of_separate_folders(run, join);
    return 0;
}
