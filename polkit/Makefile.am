polkitactiondir = $(datadir)/polkit-1/actions
polkitruledir = $(datadir)/polkit-1/rules.d
dist_polkitaction_DATA = polkit/org.croft.policy
dist_polkitrule_DATA = polkit/50-croft.rules
