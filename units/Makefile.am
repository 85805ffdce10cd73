units/%: units/%.in Makefile
	$(substitute)

unit_DATA += units/croft.target
machined_dropindir = $(unitdir)/systemd-machined.service.d
dist_machined_dropin_DATA = units/systemd-machined.service.d/croft.conf
dist_sysusers_DATA = units/sysusers/croft.conf
dist_tmpfiles_DATA = units/tmpfiles/croft.conf

EXTRA_DIST += $(unit_DATA:=.in)
CLEANFILES += $(unit_DATA)
