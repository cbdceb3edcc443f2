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
    /* The last member on another node than ours. It reports our loss. */
    struct member_record *backup;
    UT_hash_handle hh;
};

/* Our own launcher is best, since it is surely alive when we have a verdict. */
static int printer_priority(const struct coordinator *coord,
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
    if (printer_priority(coord, member) >
        printer_priority(coord, output->printer))
        output->printer = member;
    /*
     * Slurm orders nodes by network switch, so the last node is the least
     * likely to fail together with ours.
     */
    if (own && member->node != own->node && printer_priority(coord, member) > 0)
        output->backup = member;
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
        if (output->backup && output->printer == coord->embedding_member)
            output->backup->print_role = PRINTS_COORDINATOR_LOSS;
        free(output);
        output = next;
    }
}
