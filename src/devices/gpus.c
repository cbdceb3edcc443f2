#include "src/devices/gpus.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

void gpus_add(struct gpus *gpus, struct gpu gpu)
{
    if (gpus->count < GPUS_MAX)
        gpus->items[gpus->count++] = gpu;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct gpu *a = left, *b = right;

    int order = strcmp(a->pci_address.text, b->pci_address.text);

    return order ? order : strverscmp(a->device_file.text, b->device_file.text);
}

void gpus_sort_by_address(struct gpus *gpus)
{
    qsort(gpus->items, gpus->count, sizeof(struct gpu), compare_addresses);
}

int gpus_find(const struct gpus *gpus, const char *name)
{
    int found = -1;

    if (!str_skip_prefix(name, "GPU-"))
        return parse_int(name, 0, gpus->count - 1, &found) ? found : -1;
    for (int i = 0; i < gpus->count; i++) {
        if (strncasecmp(gpus->items[i].uuid.text, name, strlen(name)) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = i;
    }
    return found;
}

/*
 * Counts the GPUs whose UUID we cannot read. A UUID that matches no GPU may
 * belong to one of these.
 */
static int count_unidentified(const struct gpus *gpus)
{
    int count = 0;

    for (int i = 0; i < gpus->count; i++)
        count += !gpus->items[i].uuid.text[0];
    return count;
}

void gpus_select(struct gpus *gpus, const char *list)
{
    if (!list)
        return;

    const struct gpus all = *gpus;
    bool taken[GPUS_MAX] = {false};
    int unidentified = count_unidentified(&all);
    char *names = xstrdup(list);

    gpus->count = 0;
    for (char *rest = names; rest;) {
        const char *name = str_trim(strsep(&rest, ","));
        int index = gpus_find(&all, name);

        if (index >= 0 && taken[index]) {
            gpus->count = 0;
            break;
        }
        if (index >= 0) {
            taken[index] = true;
            gpus_add(gpus, all.items[index]);
        } else if (str_skip_prefix(name, "GPU-") && unidentified-- > 0) {
            gpus_add(gpus, (struct gpu){0});
        } else {
            break;
        }
    }
    free(names);
}
