/* Starts rankrun-nvml for the NVIDIA GPUs that the workers can use. */
#include <stdlib.h>
#include <unistd.h>

#include "src/devices/vendors.h"
#include "src/health/checks.h"
#include "src/util/helper_program.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* Another job's broken GPU on a shared node is no reason to leave the node. */
static void add_visible_gpus(struct strv *argv, char *const *env)
{
    struct gpus *all = xcalloc(2, sizeof(*all)), *visible = all + 1;

    nvidia_find_gpus(all, "", NULL);
    nvidia_find_gpus(visible, "", env);
    for (int i = 0; i < all->count; i++)
        for (int j = 0; j < visible->count; j++)
            if (streq(all->items[i].device_file.text,
                      visible->items[j].device_file.text))
                strv_pushf(argv, "%d=%s", i, all->items[i].pci_address.text);
    free(all);
}

void check_gpus(char *const *env)
{
    struct strv argv = {0};

    strv_push(&argv, "rankrun-nvml");
    add_visible_gpus(&argv, env);
    if (argv.count > 1) {
        char *path = helper_program_find(argv.items[0]);

        execve(path, argv.items, env);
        check_print(LINE_GPU_NOTE, "the GPUs are not checked: %s: %m", path);
        free(path);
    }
    strv_clear(&argv);
}
