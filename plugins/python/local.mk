noinst_LIBRARIES += libprobe.a
libprobe_a_SOURCES = \
	launcher/common/embedded.h \
	launcher/common/python_files.c launcher/common/python_files.h
nodist_libprobe_a_SOURCES = plugins/python/probe_files.c

PROBE_FILES = \
	plugins/python/sitecustomize.py \
	plugins/python/_rankrun_probe_bundle.py \
	plugins/python/_rankrun_probe/__init__.py \
	plugins/python/_rankrun_probe/failure.py \
	plugins/python/_rankrun_probe/caught_exception.py \
	plugins/python/_rankrun_probe/clocks.py \
	plugins/python/_rankrun_probe/debugger.py \
	plugins/python/_rankrun_probe/hooks.py \
	plugins/python/_rankrun_probe/link.py \
	plugins/python/_rankrun_probe/loaders.py \
	plugins/python/_rankrun_probe/activity_monitor.py \
	plugins/python/_rankrun_probe/step_timer.py \
	plugins/python/_rankrun_probe/methods.py \
	plugins/python/_rankrun_probe/gpu_spin.py \
	plugins/python/_rankrun_probe/process_usage.py \
	plugins/python/_rankrun_probe/stack_dump.py \
	plugins/python/_rankrun_probe/steps.py \
	plugins/python/_rankrun_probe/imports.py \
	plugins/python/_rankrun_probe/custom_store_port.py \
	plugins/python/_rankrun_probe/wait_detector.py \
	plugins/python/_rankrun_probe/xgboost.py \
	plugins/python/_rankrun_probe/collectives/__init__.py \
	plugins/python/_rankrun_probe/collectives/calls.py \
	plugins/python/_rankrun_probe/collectives/flight_recorder.py \
	plugins/python/_rankrun_probe/collectives/groups.py \
	plugins/python/_rankrun_probe/collectives/pre_hook.py \
	plugins/python/_rankrun_probe/collectives/record.py \
	plugins/python/_rankrun_probe/frameworks/__init__.py \
	plugins/python/_rankrun_probe/frameworks/accelerate.py \
	plugins/python/_rankrun_probe/frameworks/accelerate_config.py \
	plugins/python/_rankrun_probe/frameworks/gloo_disconnect.py \
	plugins/python/_rankrun_probe/frameworks/gloo_exit.py \
	plugins/python/_rankrun_probe/frameworks/hydra.py \
	plugins/python/_rankrun_probe/frameworks/jax.py \
	plugins/python/_rankrun_probe/frameworks/lightning.py \
	plugins/python/_rankrun_probe/frameworks/lightning_checkpoint.py \
	plugins/python/_rankrun_probe/frameworks/mpi4py.py \
	plugins/python/_rankrun_probe/frameworks/process_group.py \
	plugins/python/rankrun/__init__.py \
	plugins/python/rankrun/_call.py \
	plugins/python/rankrun/_shards.py
EXTRA_DIST += plugins/python/embed.sh $(PROBE_FILES)
# Only the module that pip installs has these.
EXTRA_DIST += plugins/python/rankrun/__main__.py plugins/python/rankrun/py.typed
CLEANFILES += plugins/python/probe_files.c

plugins/python/probe_files.c: Makefile plugins/python/embed.sh $(PROBE_FILES)
	$(AM_V_GEN)$(MKDIR_P) plugins/python && \
	$(SHELL) $(srcdir)/plugins/python/embed.sh probe_files \
	  $(srcdir)/plugins/python \
	  `echo $(PROBE_FILES) | sed 's|plugins/python/||g'` >$@.tmp && \
	mv $@.tmp $@

check_PROGRAMS += tests/unit/probe tests/unit/probe_torch
UNIT_PROBE = $(UNIT_MAIN) $(UNIT_SCRATCH) \
	tests/unit/probe_worker.c tests/unit/probe_worker.h
tests_unit_probe_SOURCES = $(UNIT_PROBE) tests/unit/probe.c
tests_unit_probe_LDADD = libprobe.a libpostmortem.a libutil.a \
	$(JANSSON_LIBS) $(EVENT_LIBS) $(CHECK_LIBS)
tests_unit_probe_torch_SOURCES = $(UNIT_PROBE) tests/unit/probe_torch.c
tests_unit_probe_torch_LDADD = $(tests_unit_probe_LDADD)
