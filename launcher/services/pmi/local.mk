rankrun_SOURCES += \
	launcher/services/pmi/keys.c launcher/services/pmi/keys.h \
	launcher/services/pmi/request.c launcher/services/pmi/request.h \
	launcher/services/pmi/service.c \
	launcher/services/pmi/session.c launcher/services/pmi/session.h
