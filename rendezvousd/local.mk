sbin_PROGRAMS += rendezvousd/rendezvousd
rendezvousd_rendezvousd_SOURCES = \
	rendezvousd/http_port.c rendezvousd/http_port.h \
	rendezvousd/main.c \
	rendezvousd/metrics.c rendezvousd/metrics.h \
	rendezvousd/reload.c rendezvousd/reload.h \
	rendezvousd/run_metrics.c rendezvousd/run_metrics.h \
	rendezvousd/settings.c rendezvousd/settings.h
rendezvousd_rendezvousd_LDADD = libconfig.a $(HTTP_LIBS) $(CONTROL_LIBS) \
	$(YAML_LIBS)
rendezvousd_rendezvousd_LDFLAGS = $(AM_LDFLAGS) $(STATIC_COMMAND_FLAGS)
