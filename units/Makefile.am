units/%: units/%.in Makefile
	$(substitute)

unit_DATA += units/croft.target
dist_sysusers_DATA = units/sysusers/croft.conf
dist_tmpfiles_DATA = units/tmpfiles/croft.conf

EXTRA_DIST += $(unit_DATA:=.in)
CLEANFILES += $(unit_DATA)
