/* Reads flags by torchrun's rules, which are those of Python's argparse. */
#ifndef RANKRUN_CONFIG_COMMAND_LINE_H
#define RANKRUN_CONFIG_COMMAND_LINE_H

#include "src/config/settings.h"
#include "src/util/strv.h"

/*
 * words are those after the program's name. The script and its arguments are
 * added to command.
 */
int command_line_parse(char *const *words, struct setting settings[OPT_COUNT],
                       struct strv *command, struct error *error);

#endif
