EXTRA_DIST += examples sdk/build sdk/generate sdk/generator \
	sdk/python/MANIFEST.in sdk/python/README.md sdk/python/pyproject.toml sdk/python/setup.py \
	sdk/python/requirements.txt sdk/python/src sdk/python/unasync.py \
	sdk/typescript/.npmrc sdk/typescript/README.md sdk/typescript/package-lock.json \
	sdk/typescript/package.json sdk/typescript/src sdk/typescript/tsconfig.json \
	tools/eslint/.npmrc tools/eslint/eslint.config.mjs tools/eslint/package-lock.json \
	tools/eslint/package.json tools/ruff.toml

TESTS += tests/manual/test-sdk-generator.py
EXTRA_DIST += tests/manual/test-sdk-generator.py

# Not a part of "all", because it fetches TypeScript from npm.
.PHONY: sdk-packages
sdk-packages:
	$(top_srcdir)/sdk/build sdk-packages
