bin_PROGRAMS += croftctl
croftctl_SOURCES = \
	src/croftctl/call.c src/croftctl/call.h \
	src/croftctl/cluster.c \
	src/croftctl/doctor.c \
	src/croftctl/drain.c \
	src/croftctl/gc.c \
	src/croftctl/image-build.c \
	src/croftctl/image.c \
	src/croftctl/key.c \
	src/croftctl/main.c \
	src/croftctl/names.c src/croftctl/names.h \
	src/croftctl/output.c src/croftctl/output.h \
	src/croftctl/owner.c \
	src/croftctl/pool.c \
	src/croftctl/status.c \
	src/croftctl/verbs.h
croftctl_LDADD = $(SERVICE_LIBS) $(SMARTCOLS_LIBS)

unit_DATA += units/croft-gc.service units/croft-gc.timer
man_MANS += man/croftctl.1
