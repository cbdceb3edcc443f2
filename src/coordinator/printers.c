/*
 * Chooses who prints the lines about the whole run. The tasks of one srun share
 * an output, where each line should appear once. But each output that the run
 * has should get the verdict.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

struct shared_output {
    struct member_record *printer;
    struct member_record
        *farthest; /* the last that is on another node than ours */
    UT_hash_handle hh;
};

/* Our own launcher is best, since it is surely alive when we have a verdict. */
static int merit_of(const struct coordinator *coord,
                    const struct member_record *member)
{
    if (!member->link || member->lost)
        return 0;
    return 1 + 2 * !member->leaving_signal +
           (member == coord->embedding_member);
}

static void add_member(const struct coordinator *coord,
                       struct shared_output **outputs,
                       struct member_record *member)
{
    const struct member_record *own = coord->embedding_member;
    const char *id = member->joined.join.output;
    struct shared_output *output;

    HASH_FIND_STR(*outputs, id, output);
    if (!output) {
        output = xcalloc(1, sizeof(*output));
        output->printer = member;
        HASH_ADD_KEYPTR(hh, *outputs, id, strlen(id), output);
    }
    if (merit_of(coord, member) > merit_of(coord, output->printer))
        output->printer = member;
    /*
     * Slurm orders nodes by switch, so the last is least likely to go with
     * ours.
     */
    if (own && member->node != own->node && merit_of(coord, member) > 0)
        output->farthest = member;
}

void printers_choose(struct coordinator *coord)
{
    struct shared_output *outputs = NULL;

    for (EACH_MEMBER(member, &coord->roster)) {
        member->print_role =
            member->joined.join.output ? PRINTS_NOTHING : PRINTS_ALL;
        if (member->joined.join.output)
            add_member(coord, &outputs, member);
    }

    struct shared_output *output = outputs;
    HASH_CLEAR(hh, outputs);
    while (output) {
        struct shared_output *next = output->hh.next;

        output->printer->print_role = PRINTS_ALL;
        if (output->farthest && output->printer == coord->embedding_member)
            output->farthest->print_role = PRINTS_COORDINATOR_LOSS;
        free(output);
        output = next;
    }
}
