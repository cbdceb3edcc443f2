/* Chooses the addresses at which the hosts of a run reach each other. */
#ifndef RANKRUN_COORDINATOR_ADDRESSES_H
#define RANKRUN_COORDINATOR_ADDRESSES_H

#include "src/coordinator/roster.h"

/*
 * Fills in many_hosts and the addresses in each active member's placement. The
 * roster must be sorted.
 */
void addresses_assign(struct roster *roster);

/* Whether the member's call came from an address that is not its host's. */
bool join_is_behind_nat(const struct join *join);

/* Where the other members can call this one. The caller frees it. */
char *addresses_of_member(const struct roster *roster, const struct join *join);

#endif
