noinst_LIBRARIES += libslurmjob.a
libslurmjob_a_SOURCES = \
	src/slurm/capture.c src/slurm/capture.h \
	src/slurm/exclude_nodes.c src/slurm/exclude_nodes.h \
	src/slurm/file_pattern.c src/slurm/file_pattern.h \
	src/slurm/hostlist.c src/slurm/hostlist.h \
	src/slurm/helper.c src/slurm/helper.h \
	src/slurm/job.c src/slurm/job.h \
	src/slurm/job_status.c src/slurm/job_status.h \
	src/slurm/lookup.c src/slurm/lookup.h \
	src/slurm/plugstack.c src/slurm/plugstack.h \
	src/slurm/ports.c src/slurm/ports.h \
	src/slurm/scontrol.c src/slurm/scontrol.h

check_PROGRAMS += tests/unit/hostlist
tests_unit_hostlist_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/hostlist.c
tests_unit_hostlist_LDADD = \
	libslurmjob.a libutil.a $(CHECK_LIBS)
