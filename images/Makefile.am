recipedir = $(pkgdatadir)/images
dist_recipe_DATA = images/base.recipe images/builder.recipe images/code.recipe \
	images/desktop.recipe images/docker.recipe images/full.recipe images/full-agents.recipe
dist_bin_SCRIPTS = images/croft-build-image
man_MANS += man/croft-build-image.8

TESTS += tests/unit/test-build-image.sh
EXTRA_DIST += tests/unit/test-build-image.sh
