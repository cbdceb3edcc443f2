/* Prints text that is safe for a terminal, whatever bytes it is given. */
#ifndef RANKRUN_UTIL_TABLE_H
#define RANKRUN_UTIL_TABLE_H

#include "src/util/parse.h"
#include "src/util/strv.h"

/* Prints the cells, which are listed row by row, and clears the list. */
void table_print(struct strv *cells, size_t columns);
void table_print_line(const char *text);

#endif
