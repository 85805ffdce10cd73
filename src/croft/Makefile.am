bin_PROGRAMS += croft
croft_SOURCES = \
	src/croft/builds.c src/croft/builds.h \
	src/croft/call.c src/croft/call.h \
	src/croft/cli.c src/croft/cli.h \
	src/croft/command.c src/croft/command.h \
	src/croft/create.c src/croft/create.h \
	src/croft/flags.c src/croft/flags.h \
	src/croft/main.c \
	src/croft/names.c src/croft/names.h \
	src/croft/output.c src/croft/output.h \
	src/croft/progress.c src/croft/progress.h \
	src/croft/prompt-login.c src/croft/prompt-login.h \
	src/croft/prompt-output.c src/croft/prompt-output.h \
	src/croft/verb-build.c \
	src/croft/verb-code.c \
	src/croft/verb-cp.c \
	src/croft/verb-desktop.c \
	src/croft/verb-egress.c \
	src/croft/verb-env.c \
	src/croft/verb-events.c \
	src/croft/verb-exec.c \
	src/croft/verb-fork.c \
	src/croft/verb-forward.c \
	src/croft/verb-history.c \
	src/croft/verb-host.c \
	src/croft/verb-idle.c \
	src/croft/verb-image.c \
	src/croft/verb-key.c \
	src/croft/verb-list.c \
	src/croft/verb-login.c \
	src/croft/verb-logs.c \
	src/croft/verb-move.c \
	src/croft/verb-networks.c \
	src/croft/verb-new.c \
	src/croft/verb-prompt.c \
	src/croft/verb-reboot.c \
	src/croft/verb-registry.c \
	src/croft/verb-resume.c \
	src/croft/verb-rm.c \
	src/croft/verb-rollback.c \
	src/croft/verb-run.c \
	src/croft/verb-secret.c \
	src/croft/verb-show.c \
	src/croft/verb-snapshot.c \
	src/croft/verb-ssh.c \
	src/croft/verb-stop.c \
	src/croft/verb-suspend.c \
	src/croft/verb-ttl.c \
	src/croft/verb-usage.c \
	src/croft/verb-volume.c \
	src/croft/verbs.h
croft_LDADD = libcroft-client.a $(COMMON_LIBS) $(SMARTCOLS_LIBS)

man_MANS += man/croft.1

check_PROGRAMS += tests/bus/test-croft
tests_bus_test_croft_LDADD = $(GATEWAY_TEST_LIBS) $(ARCHIVE_LIBS)
