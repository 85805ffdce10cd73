check_PROGRAMS += tests/unit/test-json
tests_unit_test_json_LDADD = $(TEST_LIBS)
