sbin_PROGRAMS += rendezvousd/rendezvousd
rendezvousd_rendezvousd_SOURCES = \
	rendezvousd/http_port.c rendezvousd/http_port.h \
	rendezvousd/main.c \
	rendezvousd/metrics.c rendezvousd/metrics.h \
	rendezvousd/reload.c rendezvousd/reload.h \
	rendezvousd/run_metrics.c rendezvousd/run_metrics.h \
	rendezvousd/settings.c rendezvousd/settings.h
rendezvousd_rendezvousd_LDADD = libconfig.a $(CONTROL_LIBS) $(YAML_LIBS) \
	$(HTTP_LIBS)
