/* Help and shell completion, printed from the option table. */
#ifndef RANKRUN_CONFIG_USAGE_H
#define RANKRUN_CONFIG_USAGE_H

#include <stdio.h>

/* In the order of --print-completion's choices. */
enum shell {
    SHELL_BASH,
    SHELL_ZSH,
    SHELL_TCSH
};

void usage_print_help(FILE *out);
void usage_print_completion(FILE *out, enum shell shell);

#endif
