#include "tests/unit/devices_fixture.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/util/file.h"
#include "src/util/xalloc.h"

#define FIRST_RENDER_MINOR 128

char *root;

static void set_up(void)
{
    root = xstrdup("/tmp/rankrun-devices-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(root));
}

static void tear_down(void)
{
    dir_remove(root);
    free(root);
}

void fixture_attach(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
}

void put(const char *content, const char *path, ...)
{
    va_list args;

    va_start(args, path);
    char *rest = xvasprintf(path, args);
    va_end(args);

    char *file = xasprintf("%s%s", root, rest);
    char *folder = xstrndup(file, strrchr(file, '/') - file);
    ck_assert_int_eq(dir_make(folder), 0);
    ck_assert_int_eq(file_replace(file, content, strlen(content)), 0);
    free(folder);
    free(file);
    free(rest);
}

void remove_path(const char *path)
{
    char *whole = xasprintf("%s%s", root, path);

    ck_assert_int_eq(dir_remove(whole), 0);
    free(whole);
}

void put_nvidia(int bus, int minor, const char *uuid)
{
    char *properties = xasprintf("Model: \t\t NVIDIA H100 80GB HBM3\n"
                                 "GPU UUID: \t %s\n"
                                 "Device Minor: \t %d\n"
                                 "GPU Excluded:\t No\n",
                                 uuid, minor);

    put(properties, "/proc/driver/nvidia/gpus/0000:%02x:00.0/information", bus);
    put("", "/dev/nvidia%d", minor);
    put("", "/dev/nvidiactl");
    free(properties);
}

void put_amd(int bus, int node, int unique_id)
{
    char *properties =
        xasprintf("cpu_cores_count 0\nsimd_count 440\n"
                  "location_id %d\ndomain 0\n"
                  "drm_render_minor %d\nunique_id %d\n",
                  bus << 8, FIRST_RENDER_MINOR + node, unique_id);

    put(properties, "/sys/class/kfd/kfd/topology/nodes/%d/properties", node);
    put("", "/dev/dri/renderD%d", FIRST_RENDER_MINOR + node);
    put("", "/dev/kfd");
    free(properties);
}

void put_intel_at(const char *address, int minor)
{
    char *properties =
        xasprintf("PCI_ID=8086:0BD5\nPCI_SLOT_NAME=%s\n", address);

    put(properties, "/sys/class/drm/renderD%d/device/uevent", minor);
    put("", "/dev/dri/renderD%d", minor);
    free(properties);
}

void put_intel(int bus, int minor)
{
    char *address = xasprintf("0000:%02x:00.0", bus);

    put_intel_at(address, minor);
    free(address);
}
