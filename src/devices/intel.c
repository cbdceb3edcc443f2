/* Finds Intel GPUs, in PCI order, as Level Zero shows them to PyTorch. */
#include "src/devices/vendors.h"

#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

#define PCI_FOLDER "/sys/bus/pci/devices"
#define INTEGRATED_ADDRESS "0000:00:02.0"

static void add_cards(struct gpus *cards, const char *root)
{
    struct strv devices = {0};

    sysfs_list(&devices, "renderD*", root, "/sys/class/drm");
    for (size_t i = 0; i < devices.count; i++) {
        const char *name = devices.items[i];
        char *props = sysfs_read(root, "/sys/class/drm/%s/device/uevent", name);
        struct gpu card = {.pci_address = sysfs_field(props, "PCI_SLOT_NAME=")};

        snprintf(card.device_file.text, sizeof(card.device_file.text), "%s",
                 name);
        if (sysfs_field(props, "PCI_ID=8086:").text[0] &&
            sysfs_may_open(root, "/dev/dri/%s", name))
            gpus_add(cards, card);
        free(props);
    }
    strv_clear(&devices);
    gpus_sort_by_address(cards);
}

static bool is_integrated(const struct gpu *gpu)
{
    return streq(gpu->pci_address.text, INTEGRATED_ADDRESS);
}

/* The xe driver lists a card's tiles as tileN, and i915 lists them as gtN. */
static int count_tiles(const struct gpu *card, const char *root)
{
    const char *address = card->pci_address.text;
    struct strv tiles = {0}, nodes = {0};

    /* An integrated GPU's second GT is a media engine, and not a tile. */
    if (is_integrated(card))
        return 1;
    sysfs_list(&tiles, "tile[0-9]*", root, PCI_FOLDER "/%s", address);
    sysfs_list(&nodes, "card[0-9]*", root, PCI_FOLDER "/%s/drm", address);
    if (tiles.count == 0 && nodes.count > 0)
        sysfs_list(&tiles, "gt[0-9]*", root, PCI_FOLDER "/%s/drm/%s/gt",
                   address, nodes.items[0]);

    int count = MAX((int)tiles.count, 1);
    strv_clear(&tiles);
    strv_clear(&nodes);
    return count;
}

/*
 * The mask names a device as 1. Where a whole card is one device, the mask may
 * also name one of its tiles, as 1.0.
 */
static bool mask_has(const struct strv *mask, int device, int tiles)
{
    char *name = xasprintf("%d", device);
    bool found = mask->count == 0 || strv_contains(mask, name);

    free(name);
    for (int tile = 0; tile < tiles && !found; tile++) {
        name = xasprintf("%d.%d", device, tile);
        found = strv_contains(mask, name);
        free(name);
    }
    return found;
}

/* PyTorch uses the integrated GPU only where it sees no other. */
static void prefer_discrete(struct gpus *gpus)
{
    int kept = 0;

    for (int i = 0; i < gpus->count; i++)
        if (gpus->count == 1 || !is_integrated(&gpus->items[i]))
            gpus->items[kept++] = gpus->items[i];
    gpus->count = kept;
}

void intel_find_gpus(struct gpus *gpus, const char *root, char *const *env)
{
    const char *mask_text = env_get(env, "ZE_AFFINITY_MASK");
    bool whole_cards =
        streq(env_get(env, "ZE_FLAT_DEVICE_HIERARCHY"), "COMPOSITE");
    struct gpus cards = {0};
    struct strv mask = {0};
    int device = 0;

    add_cards(&cards, root);
    strv_split(&mask, mask_text ? mask_text : "", ",");
    /*
     * The integrated GPU has the first address, but Level Zero numbers it last.
     */
    int first = cards.count > 0 && is_integrated(&cards.items[0]);
    for (int i = 0; i < cards.count; i++) {
        const struct gpu *card = &cards.items[(first + i) % cards.count];
        int tiles = count_tiles(card, root);

        for (int left = whole_cards ? 1 : tiles; left > 0; left--) {
            struct gpu gpu = *card;

            gpu.tile = left;
            if (mask_has(&mask, device++, whole_cards ? tiles : 0))
                gpus_add(gpus, gpu);
        }
    }
    strv_clear(&mask);
    prefer_discrete(gpus);
}
