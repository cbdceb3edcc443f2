rankrun_SOURCES += \
	launcher/services/pmi/keys.c launcher/services/pmi/keys.h \
	launcher/services/pmi/pmix_helper.c launcher/services/pmi/pmix_helper.h \
	launcher/services/pmi/pmix_hosts.c launcher/services/pmi/pmix_hosts.h \
	launcher/services/pmi/pmix_ranks.c launcher/services/pmi/pmix_ranks.h \
	launcher/services/pmi/pmix_variables.c launcher/services/pmi/pmix_variables.h \
	launcher/services/pmi/request.c launcher/services/pmi/request.h \
	launcher/services/pmi/service.c \
	launcher/services/pmi/session.c launcher/services/pmi/session.h
