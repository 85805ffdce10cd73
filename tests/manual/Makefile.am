# What holds the man pages, completion, the journal catalogue and the translations to the code.
manual_tests = tests/manual/test-pages.py tests/manual/test-shells.py \
	tests/manual/test-structure.py tests/manual/test-translations.py
TESTS += $(manual_tests)
EXTRA_DIST += $(manual_tests) tests/manual/tap.py tests/manual/tree.py

AM_TESTS_ENVIRONMENT += export CROFT_INSTALLED_PAGES='$(man_MANS) $(nodist_man_MANS)' \
	CROFT_INSTALLED_PROGRAMS='$(bin_PROGRAMS) $(pkglibexec_PROGRAMS) $(dist_bin_SCRIPTS)' \
	CROFT_INSTALLED_UNITS='$(unit_DATA)';
