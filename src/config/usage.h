/* Help and shell completion, printed from the option table. */
#ifndef RANKRUN_CONFIG_USAGE_H
#define RANKRUN_CONFIG_USAGE_H

#include <stdio.h>

#include "src/config/options.h"

void usage_print_help(FILE *out);
void usage_print_completion(FILE *out, enum shell shell);

#endif
