#include "launcher/services/pmi/request.h"

#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

struct strv pmi_request_parse(const char *line)
{
    struct strv words = {0};

    while (*(line += strspn(line, " "))) {
        /* These two come last in a line, and may hold spaces. */
        bool is_last = str_skip_prefix(line, "value=") ||
                       str_skip_prefix(line, "message=");
        size_t length = is_last ? strlen(line) : strcspn(line, " ");

        strv_take(&words, xstrndup(line, length));
        line += length;
    }
    return words;
}
