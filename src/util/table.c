#include "src/util/table.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"

#define MAX_COLUMNS 8

void table_print(struct strv *cells, size_t columns)
{
    int widths[MAX_COLUMNS] = {0};

    for (size_t i = 0; i < cells->count; i++) {
        char *safe = str_printable(cells->items[i]);

        free(cells->items[i]);
        cells->items[i] = safe;
        widths[i % columns] = MAX(widths[i % columns], (int)strlen(safe));
    }
    for (size_t i = 0; i < cells->count; i++) {
        if (i % columns == columns - 1)
            printf("%s\n", cells->items[i]);
        else
            printf("%-*s  ", widths[i % columns], cells->items[i]);
    }
    strv_clear(cells);
}

void table_print_line(const char *text)
{
    char *safe = str_printable(text);

    puts(safe);
    free(safe);
}
