/* Counting CPUs and GPUs, on the fake machines of devices_fixture.h. */
#include "tests/unit/devices_fixture.h"

#include <sched.h>

#include "src/devices/devices.h"

#define CUDA "CUDA_VISIBLE_DEVICES="
#define HIP "HIP_VISIBLE_DEVICES="
#define ROCR "ROCR_VISIBLE_DEVICES="
#define MASK "ZE_AFFINITY_MASK="
#define COMPOSITE "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"

#define assert_gpus(count, ...) \
    ck_assert_int_eq(devices_count_gpus(root, ENV(__VA_ARGS__)), count)
#define assert_xpus(count, ...) \
    ck_assert_int_eq(devices_count_xpus(root, ENV(__VA_ARGS__)), count)

static void put_four_nvidia(void)
{
    put_nvidia(0x1b, 2, "GPU-aa11");
    put_nvidia(0x43, 3, "GPU-aa22");
    put_nvidia(0x9d, 0, "GPU-bb33");
    put_nvidia(0xc3, 1, "GPU-cc44");
}

START_TEST(cpus_follow_the_affinity_mask)
{
    cpu_set_t all, one;

    ck_assert_int_eq(sched_getaffinity(0, sizeof(all), &all), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof(one), &one), 0);
    ck_assert_int_eq(devices_count_cpus(), 1);
    ck_assert_int_eq(sched_setaffinity(0, sizeof(all), &all), 0);
    ck_assert_int_eq(devices_count_cpus(), CPU_COUNT(&all));
}

START_TEST(a_variable_alone_makes_no_device)
{
    assert_gpus(0, CUDA "0,1");
    assert_gpus(0, CUDA "GPU-aa11");
    assert_gpus(0, CUDA "MIG-1234");
    assert_xpus(0, MASK "0");
}

START_TEST(cuda_lists_end_at_the_first_bad_entry)
{
    put_four_nvidia();
    assert_gpus(4, NULL);
    assert_gpus(0, CUDA);
    assert_gpus(2, CUDA "3, 1");
    assert_gpus(2, CUDA "0,2,-1,1");
    assert_gpus(1, CUDA "0,4,1");
    assert_gpus(1, CUDA "0,,1");
    assert_gpus(0, CUDA "NoDevFiles");
    assert_gpus(0, CUDA "0,1,0");
}

START_TEST(a_uuid_may_be_cut_while_it_is_unique)
{
    put_four_nvidia();
    assert_gpus(3, CUDA "GPU-cc44,GPU-b,GPU-aa1");
    assert_gpus(1, CUDA "GPU-cc44,GPU-aa,GPU-b");
    assert_gpus(0, CUDA "GPU-dd55");
    put_nvidia(0xd0, 4, "GPU-?\?\?\?");
    assert_gpus(2, CUDA "GPU-dd55,GPU-b,GPU-ee66");
}

START_TEST(mig_instances_count_as_one)
{
    put_four_nvidia();
    assert_gpus(1, CUDA "MIG-1234,MIG-5678");
    assert_gpus(1, CUDA "MIG-GPU-bb33/1/0");
}

START_TEST(indices_skip_gpus_that_are_out_of_reach)
{
    put_four_nvidia();
    remove_path("/dev/nvidia2");
    put("Device Minor: \t 1\nGPU Excluded:\t Yes\n",
        "/proc/driver/nvidia/gpus/0000:c3:00.0/information");
    assert_gpus(2, NULL);
    assert_gpus(2, CUDA "0,1,2");
    assert_gpus(0, CUDA "GPU-aa11");
}

START_TEST(device_files_are_enough_in_a_sandbox)
{
    put_four_nvidia();
    remove_path("/proc");
    assert_gpus(4, NULL);
    assert_gpus(2, CUDA "GPU-aa11,GPU-bb33");
}

START_TEST(hip_chooses_among_what_rocr_shows)
{
    for (int node = 0; node <= 4; node++)
        put_amd(0x10 * node, node, 0xab0 + node);
    put("simd_count 0\ndrm_render_minor 128\n",
        "/sys/class/kfd/kfd/topology/nodes/0/properties");
    assert_gpus(4, NULL);
    assert_gpus(3, ROCR "1,2,GPU-0000000000000AB4");
    assert_gpus(2, ROCR "2,3", HIP "0,1,2");
    assert_gpus(1, CUDA "3");
    assert_gpus(2, CUDA "3", HIP "0,1");
    remove_path("/dev/dri/renderD130");
    assert_gpus(3, NULL);
    remove_path("/dev/kfd");
    assert_gpus(0, NULL);
}

START_TEST(each_intel_tile_is_a_device)
{
    put_intel(0x18, 128);
    put_intel(0x42, 129);
    for (int tile = 0; tile < 2; tile++) {
        put("", "/sys/bus/pci/devices/0000:18:00.0/tile%d/id", tile);
        put("", "/sys/bus/pci/devices/0000:42:00.0/drm/card1/gt/gt%d/id", tile);
    }
    assert_gpus(0, NULL);
    assert_xpus(4, NULL);
    assert_xpus(2, MASK "3,0,7");
    assert_xpus(2, COMPOSITE);
    assert_xpus(1, COMPOSITE, MASK "1.0,1.1");
    remove_path("/dev/dri/renderD128");
    assert_xpus(2, NULL);
}

START_TEST(an_integrated_gpu_counts_only_alone)
{
    put("PCI_ID=1002:740F\n", "/sys/class/drm/renderD130/device/uevent");
    put("", "/dev/dri/renderD130");
    put_intel_at("0000:00:02.0", 128);
    assert_xpus(1, NULL);
    put_intel(0x03, 129);
    assert_xpus(1, NULL);
    assert_xpus(1, MASK "1");
}

void unit_add_tests(TCase *tests)
{
    fixture_attach(tests);
    tcase_add_test(tests, cpus_follow_the_affinity_mask);
    tcase_add_test(tests, a_variable_alone_makes_no_device);
    tcase_add_test(tests, cuda_lists_end_at_the_first_bad_entry);
    tcase_add_test(tests, a_uuid_may_be_cut_while_it_is_unique);
    tcase_add_test(tests, mig_instances_count_as_one);
    tcase_add_test(tests, indices_skip_gpus_that_are_out_of_reach);
    tcase_add_test(tests, device_files_are_enough_in_a_sandbox);
    tcase_add_test(tests, hip_chooses_among_what_rocr_shows);
    tcase_add_test(tests, each_intel_tile_is_a_device);
    tcase_add_test(tests, an_integrated_gpu_counts_only_alone);
}
