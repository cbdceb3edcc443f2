sbin_PROGRAMS += rendezvousd/rendezvousd
rendezvousd_rendezvousd_SOURCES = rendezvousd/main.c
rendezvousd_rendezvousd_LDADD = $(CONTROL_LIBS)
