bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/vendor-completions

# bash looks for a file that is named after the command.
bashcompletion_DATA = completion/bash/croft completion/bash/croftctl
dist_zshcompletion_DATA = completion/_croft

$(bashcompletion_DATA): completion/croft.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@

EXTRA_DIST += completion/croft.bash
CLEANFILES += $(bashcompletion_DATA)

check_PROGRAMS += tests/bus/test-completion
tests_bus_test_completion_LDADD = $(GATEWAY_TEST_LIBS)
