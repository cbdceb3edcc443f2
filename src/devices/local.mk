noinst_LIBRARIES += libdevices.a
libdevices_a_SOURCES = \
	src/devices/amd.c \
	src/devices/cpu_binding.c src/devices/cpu_binding.h \
	src/devices/devices.c src/devices/devices.h \
	src/devices/gpus.c src/devices/gpus.h \
	src/devices/intel.c \
	src/devices/numa.c src/devices/numa.h \
	src/devices/nvidia.c \
	src/devices/sysfs.c src/devices/sysfs.h \
	src/devices/topology.c src/devices/topology.h \
	src/devices/topology_sysfs.c \
	src/devices/vendors.h

# What a program that links libdevices.a adds, besides libutil.a.
if HAVE_HWLOC
DEVICES_LIBS = -ldl
endif

DEVICES_TEST_SOURCES = \
	$(UNIT_MAIN) tests/unit/devices_fixture.c tests/unit/devices_fixture.h
DEVICES_TEST_LIBS = libdevices.a libutil.a $(DEVICES_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/devices
tests_unit_devices_SOURCES = $(DEVICES_TEST_SOURCES) tests/unit/devices.c
tests_unit_devices_LDADD = $(DEVICES_TEST_LIBS)

if HAVE_HWLOC
check_PROGRAMS += tests/unit/numa
tests_unit_numa_SOURCES = $(DEVICES_TEST_SOURCES) tests/unit/numa.c
tests_unit_numa_LDADD = $(DEVICES_TEST_LIBS)
endif
