noinst_LIBRARIES += libdevices.a
libdevices_a_SOURCES = \
	src/devices/amd.c \
	src/devices/devices.c src/devices/devices.h \
	src/devices/gpus.c src/devices/gpus.h \
	src/devices/intel.c \
	src/devices/numa.c src/devices/numa.h \
	src/devices/nvidia.c \
	src/devices/placement.c src/devices/placement.h \
	src/devices/sysfs.c src/devices/sysfs.h \
	src/devices/topology.c src/devices/topology.h \
	src/devices/vendors.h

# What a program that links libdevices.a adds, besides libutil.a.
if HAVE_HWLOC
DEVICES_LIBS = -ldl
endif
