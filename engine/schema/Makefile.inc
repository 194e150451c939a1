libengine_a_SOURCES += %D%/explain.c %D%/explain.h
libengine_a_SOURCES += %D%/ir_version.c
libengine_a_SOURCES += %D%/schema.c %D%/schema.h %D%/table.inc
EXTRA_DIST += %D%/make_table.py

schema-table: $(TEST_PYTHONS)
	$(PYTHON_FOR_TESTS) $(srcdir)/%D%/make_table.py

.PHONY: schema-table
