pkglibexec_PROGRAMS += croft-link
croft_link_SOURCES = src/link/caller.c src/link/channel.c src/link/link.c src/link/link.h \
	src/link/main.c
croft_link_LDADD = libcroft-channel.a $(LIBINTL)

unit_DATA += units/croft-link@.service units/croft-link@.socket
