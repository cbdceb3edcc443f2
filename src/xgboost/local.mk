rankrun_SOURCES += \
	src/xgboost/service.c
