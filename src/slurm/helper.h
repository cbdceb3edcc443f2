/* Runs rankrun-slurm. Both calls block, and give NULL if there is no answer. */
#ifndef SLURM_HELPER_H
#define SLURM_HELPER_H

/* What it prints. subject may be NULL. */
char *slurm_helper_ask(const char *question, const char *subject);

/* A node's NodeAddr. */
char *slurm_node_address(const char *node);

#endif
