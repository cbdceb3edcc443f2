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
    if (!streq(a->xgboost, b->xgboost))
        return differ("--xgboost", one, a->xgboost, other, b->xgboost, error);
    if (one->shards && other->shards && !streq(a->shard_dir, b->shard_dir) &&
        !streq(a->shard_dir_stamp, b->shard_dir_stamp))
        return differ("--shard-dir", one, a->shard_dir, other, b->shard_dir,
                      error);
    return 0;
}

static const struct join *first_to_state_its_kind(const struct roster *roster)
{
    for (EACH_MEMBER(member, roster))
        if (member->joined.join.kind.stated)
            return &member->joined.join;
    return NULL;
}

static int compare(const struct roster *roster, const struct join *join,
                   struct error *error)
{
    const struct join *first = &roster->members->joined.join;
    const struct join *peer =
        join->kind.stated ? first_to_state_its_kind(roster) : NULL;

    if (peer && compare_kinds(join, peer, error) < 0)
        return -1;
    return streq(join->shards, first->shards)
               ? 0
               : differ("--shards", join, join->shards, first, first->shards,
                        error);
}

/* That works, if poorly, and some file systems give no stamp to rely on. */
static void warn_of_separate_folders(struct coordinator *coord,
                                     const struct join *join)
{
    const struct join *peer = first_to_state_its_kind(&coord->roster);

    if (!peer || streq(join->kind.shard_dir_stamp, peer->kind.shard_dir_stamp))
        return;
    /* Once is enough. */
    for (EACH_MEMBER(member, &coord->roster))
        if (member->joined.join.kind.stated &&
            !streq(member->joined.join.kind.shard_dir_stamp,
                   peer->kind.shard_dir_stamp))
            return;
    coordinator_notify(
        coord, true,
        "--shard-dir %.250s seems to be one folder on %s and another "
        "on %s, so each will hold only its own node's results",
        join->kind.shard_dir, peer->node, join->node);
}

int job_check_join(struct coordinator *coord, const struct join *join,
                   struct error *error)
{
    if (coordinator_is_empty(coord))
        return 0;
    if (compare(&coord->roster, join, error) < 0) {
        if (!join->rejoining)
            coordinator_notify(coord, true, "refused %s: %s", join->node,
                               error->text);
        return -1;
    }
    if (join->kind.shard_dir && !join->rejoining)
        warn_of_separate_folders(coord, join);
    return 0;
}
