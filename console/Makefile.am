consoledir = $(pkgdatadir)/console
dist_console_DATA = console/api.js console/console.css console/dom.js console/format.js \
	console/icon.svg console/index.html console/lineage.js console/main.js console/ports.js \
	console/sandbox.js console/sandboxes.js console/terminal.js console/usage.js
