/*
 * Checks InfiniBand and RoCE ports. Healthy nodes have unused ports that are
 * down, so a port is bad only if it has been active earlier in the run.
 */
#include <stdlib.h>
#include <string.h>

#include "src/devices/sysfs.h"
#include "src/health/checks.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define DEVICES_FOLDER "/sys/class/infiniband"

/* The kernel's files hold texts like "4: ACTIVE" and "400 Gb/sec (4X NDR)". */
static void check_port(const char *device, const char *port,
                       const struct strv *were_active, struct strv *rates)
{
    char *name = xasprintf("%s:%s", device, port);
    char *state =
        sysfs_read("", DEVICES_FOLDER "/%s/ports/%s/state", device, port);
    char *rate =
        sysfs_read("", DEVICES_FOLDER "/%s/ports/%s/rate", device, port);
    const char *word = strchr(str_trim(state), ' ');

    if (word && str_skip_prefix(word + 1, "ACTIVE")) {
        check_print(LINE_ACTIVE_PORT, "%s", name);
        strv_pushf(rates, "%.*s Gb/s", (int)strcspn(rate, " \n"), rate);
    } else if (word && strv_contains(were_active, name)) {
        check_print(LINE_INFINIBAND,
                    "InfiniBand port %s was ACTIVE, and is now %s", name,
                    word + 1);
    }
    free(rate);
    free(state);
    free(name);
}

/* The driver removes a card that has failed for good. */
static void check_for_missing_devices(const struct strv *devices,
                                      const struct strv *were_active)
{
    for (size_t i = 0; i < were_active->count; i++) {
        const char *name = were_active->items[i];
        char *device = xstrndup(name, strrchr(name, ':') - name);

        if (!strv_contains(devices, device))
            check_print(LINE_INFINIBAND,
                        "InfiniBand port %s was ACTIVE, and is now gone", name);
        free(device);
    }
}

void check_infiniband(const struct strv *were_active)
{
    struct strv devices = {0}, rates = {0};

    sysfs_list(&devices, "[!.]*", "", DEVICES_FOLDER);
    for (size_t i = 0; i < devices.count; i++) {
        struct strv ports = {0};

        sysfs_list(&ports, "[0-9]*", "", DEVICES_FOLDER "/%s/ports",
                   devices.items[i]);
        for (size_t j = 0; j < ports.count; j++)
            check_port(devices.items[i], ports.items[j], were_active, &rates);
        strv_clear(&ports);
    }
    check_for_missing_devices(&devices, were_active);

    char *summary = strv_tally(&rates);
    if (devices.count > 0)
        check_print(LINE_PORTS, "%s", *summary ? summary : "none");
    free(summary);
    strv_clear(&rates);
    strv_clear(&devices);
}
