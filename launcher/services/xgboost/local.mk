rankrun_SOURCES += \
	launcher/services/xgboost/address.c launcher/services/xgboost/address.h \
	launcher/services/xgboost/frame.c launcher/services/xgboost/frame.h \
	launcher/services/xgboost/service.c \
	launcher/services/xgboost/tracker.c launcher/services/xgboost/tracker.h
