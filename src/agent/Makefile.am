agent_sources = \
	src/agent/account.c src/agent/account.h \
	src/agent/address.h \
	src/agent/agent.c src/agent/agent.h \
	src/agent/cache.c src/agent/cache.h \
	src/agent/cgroup.c src/agent/cgroup.h \
	src/agent/command.c src/agent/command.h \
	src/agent/connection.c src/agent/connection.h \
	src/agent/dial.c \
	src/agent/disk.c src/agent/disk.h \
	src/agent/download.c src/agent/download.h \
	src/agent/draft.c src/agent/draft.h \
	src/agent/entry.c src/agent/entry.h \
	src/agent/environment.c src/agent/environment.h \
	src/agent/errand.c src/agent/errand.h \
	src/agent/failure.c src/agent/failure.h \
	src/agent/file.c \
	src/agent/folder.c \
	src/agent/freezer.c src/agent/freezer.h \
	src/agent/hosts.c src/agent/hosts.h \
	src/agent/identity.c \
	src/agent/io.c src/agent/io.h \
	src/agent/job.c src/agent/job.h \
	src/agent/launcher.c src/agent/launcher.h \
	src/agent/listener.c \
	src/agent/login.c src/agent/login.h \
	src/agent/loop.c src/agent/loop.h \
	src/agent/netlink.c src/agent/netlink.h \
	src/agent/network.c src/agent/network.h \
	src/agent/operations.c src/agent/operations.h \
	src/agent/port.c src/agent/port.h \
	src/agent/precedence.c src/agent/precedence.h \
	src/agent/pressure.c src/agent/pressure.h \
	src/agent/spawn.c src/agent/spawn.h \
	src/agent/ssh.c \
	src/agent/stream.c src/agent/stream.h \
	src/agent/systemd.c src/agent/systemd.h \
	src/agent/tar-pack.c \
	src/agent/tar-reader.c \
	src/agent/tar-unpack.c \
	src/agent/transcript.c src/agent/transcript.h \
	src/agent/trust.c src/agent/trust.h \
	src/agent/version.c src/agent/version.h \
	src/agent/visits.c \
	src/agent/warm.c src/agent/warm.h \
	src/agent/watcher.c \
	src/agent/worker.c src/agent/worker.h \
	src/agent/tar.h

# Static, because it runs from the initrd and in any image; so it cannot carry a sanitizer.
pkglibexec_PROGRAMS += croft-agent
croft_agent_SOURCES = $(agent_sources) $(channel_plain_sources) \
	src/agent/init.c src/agent/init.h src/agent/main.c \
	src/agent/standalone.c src/agent/standalone.h
croft_agent_CFLAGS = $(WARN_CFLAGS) -fstack-protector-strong -ffunction-sections -fdata-sections
croft_agent_LDFLAGS = -static -Wl,--gc-sections
man_MANS += man/croft-agent.8

# What a guest fetches when it first runs croft.
guestbundledir = $(pkglibexecdir)
guestbundle_DATA = croft-for-guests.tar
croft-for-guests.tar: croft$(EXEEXT) src/agent/bundle-command
	$(AM_V_GEN)STRIP='$(STRIP)' $(srcdir)/src/agent/bundle-command ./croft$(EXEEXT) $@
CLEANFILES += $(guestbundle_DATA)
EXTRA_DIST += src/agent/bundle-command

# The same code with the sanitizers.
check_LIBRARIES += libcroft-agent-test.a
libcroft_agent_test_a_SOURCES = $(agent_sources) tests/support/agent.c tests/support/agent.h
AGENT_TEST_LIBS = libcroft-agent-test.a $(LINK_TEST_LIBS)

check_PROGRAMS += tests/unit/test-agent-commands tests/unit/test-agent-files \
	tests/unit/test-agent-tar tests/unit/test-agent-text tests/unit/test-agent-tunnels
tests_unit_test_agent_commands_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_agent_files_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_agent_tar_LDADD = $(AGENT_TEST_LIBS) $(ARCHIVE_LIBS)
tests_unit_test_agent_text_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_agent_tunnels_LDADD = $(AGENT_TEST_LIBS)

check_PROGRAMS += tests/unit/test-agent-version
tests_unit_test_agent_version_LDADD = $(AGENT_TEST_LIBS)
