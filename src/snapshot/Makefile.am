pkglibexec_PROGRAMS += croft-snapshotd
croft_snapshotd_SOURCES = \
	src/snapshot/bus.c src/snapshot/bus.h \
	src/snapshot/collector.c src/snapshot/collector.h \
	src/snapshot/disk.c src/snapshot/disk.h \
	src/snapshot/image.c src/snapshot/image.h \
	src/snapshot/initrd.c src/snapshot/initrd.h \
	src/snapshot/item.c src/snapshot/item.h \
	src/snapshot/main.c \
	src/snapshot/memory.c src/snapshot/memory.h \
	src/snapshot/store.c src/snapshot/store.h \
	src/snapshot/task.c src/snapshot/task.h
croft_snapshotd_LDADD = libcroft-storage.a $(SERVICE_LIBS) $(NETTLE_LIBS)

unit_DATA += units/croft-snapshotd.service
