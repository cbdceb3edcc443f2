if HAVE_SLURM
pkglibexec_PROGRAMS += rankrun-slurm
rankrun_slurm_SOURCES = \
	src/cmd/rankrun-slurm/job_calls.c src/cmd/rankrun-slurm/job_calls.h \
	src/cmd/rankrun-slurm/main.c
rankrun_slurm_LDADD = libslurmjob.a libutil.a $(SLURM_LIBS)
endif
