croft_gatewayd_SOURCES += \
	src/gateway/code/lines.c src/gateway/code/lines.h \
	src/gateway/code/site.c src/gateway/code/site.h
