noinst_LIBRARIES += libconfig.a
libconfig_a_SOURCES = \
	src/config/argument_values.c src/config/argument_values.h \
	src/config/command_line.c src/config/command_line.h \
	src/config/config_accelerate.c src/config/config_accelerate.h \
	src/config/config_file.c src/config/config_file.h \
	src/config/config_models.c src/config/config_models.h \
	src/config/config_sbatch.c src/config/config_sbatch.h \
	src/config/env_names.h \
	src/config/expansion.c src/config/expansion.h \
	src/config/options.c src/config/options.h \
	src/config/plan.c src/config/plan.h \
	src/config/plan_accelerate.c \
	src/config/plan_check.c \
	src/config/plan_internal.h \
	src/config/plan_rendezvous.c \
	src/config/plan_site.c \
	src/config/plan_size.c \
	src/config/plan_workers.c \
	src/config/settings.c src/config/settings.h \
	src/config/site_config.c src/config/site_config.h \
	src/config/spank_handoff.c src/config/spank_handoff.h \
	src/config/usage.c src/config/usage.h \
	src/config/values.c src/config/values.h \
	src/config/yaml_file.c src/config/yaml_file.h

check_PROGRAMS += tests/unit/plan
tests_unit_plan_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/plan.c
tests_unit_plan_LDADD = \
	libconfig.a libslurmjob.a libnet.a libutil.a $(YAML_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/config_file
tests_unit_config_file_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) $(UNIT_SCRATCH) tests/unit/config_file.c
tests_unit_config_file_LDADD = \
	libconfig.a libslurmjob.a libnet.a libutil.a $(YAML_LIBS) $(CHECK_LIBS)
