rankrun_SOURCES += \
	src/xgboost/frame.c src/xgboost/frame.h \
	src/xgboost/place.c src/xgboost/place.h \
	src/xgboost/service.c \
	src/xgboost/tracker.c src/xgboost/tracker.h
