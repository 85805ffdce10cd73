EXTRA_DIST += tools/lib.sh tools/testhost tools/testhost.d tests/system .gitignore
