#include "src/wire/ballot_message.h"

#include "src/wire/fields.h"

const struct failover_candidate *
voter_set_find_candidate(const struct voter_set *set, const char *id)
{
    for (size_t i = 0; i < set->candidates.count; i++)
        if (streq(set->candidates.items[i].id, id))
            return &set->candidates.items[i];
    return NULL;
}

/* clang-format off */
#define OWNER failover_candidate
const struct field failover_candidate_fields[] = {
    REQUIRED_STRING(id), REQUIRED_STRING(address), PORT(port), BOOL(works), {0}};
#undef OWNER

#define OWNER voter_role
static const struct field voter_role_fields[] = {
    BOOL(votes), BOOL(works), BOOL(breaks_ties), {0}};
#undef OWNER

#define OWNER voter_set
static const struct field voter_set_fields[] = {
    COUNT(term), COUNT(number), COUNT(size), COUNT(working),
    STRUCTS(candidates, failover_candidate_fields),
    STRUCT(role, voter_role_fields), {0}};
#undef OWNER

#define OWNER ballot
const struct field ballot_fields[] = {
    COUNT(round), COUNT(term), STRUCT(current, voter_set_fields),
    STRUCT(next, voter_set_fields), COUNT(next_term), BOOL(next_accepted),
    STRING(coordinator_id), COUNT(silent_members), {0}};
/* clang-format on */
