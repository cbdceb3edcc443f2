/* Whether a launcher has come for the same kind of job as the others. */
#ifndef RENDEZVOUS_AGREEMENT_H
#define RENDEZVOUS_AGREEMENT_H

#include "util/error.h"
#include "wire/message.h"

struct run;

/* Those who wait are told of a refusal too: the mistake may be theirs. */
int agreement_check(struct run *run, const struct join *join,
                    struct error *error);

#endif
