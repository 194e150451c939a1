# One non-recursive build; each folder lists its own files in a Makefile.inc.

AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(PROTOBUF_C_CFLAGS) $(ZIP_CFLAGS) $(PNG_CFLAGS) \
	$(PCRE2_CFLAGS) $(JPEG_CFLAGS) $(JANSSON_CFLAGS) $(SNDFILE_CFLAGS) \
	$(filter -I%,$(NCURSES_CFLAGS) $(READLINE_CFLAGS))
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(MATH_CFLAGS) -pthread
ENGINE_LIBS = libengine.a $(PROTOBUF_C_LIBS) $(ZIP_LIBS) $(PNG_LIBS) $(JPEG_LIBS) $(JANSSON_LIBS) \
	$(PCRE2_LIBS)

bin_PROGRAMS = onnxview
onnxview_SOURCES =
onnxview_LDADD = $(ENGINE_LIBS) $(READLINE_LIBS) $(NCURSES_LIBS)
onnxview_DEPENDENCIES = libengine.a

noinst_LIBRARIES = libengine.a
libengine_a_SOURCES =

BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = bootstrap python tests
ARFLAGS = cr

include proto/Makefile.inc
include engine/base/Makefile.inc
include engine/tensor/Makefile.inc
include engine/report/Makefile.inc
include engine/kernels/Makefile.inc
include engine/formats/Makefile.inc
include engine/model/Makefile.inc
include engine/schema/Makefile.inc
include engine/ops/Makefile.inc
include engine/runtimes/Makefile.inc
include engine/devices/Makefile.inc
include engine/cuda/Makefile.inc
include engine/infer/Makefile.inc
include engine/expr/Makefile.inc
include engine/edit/Makefile.inc
include engine/exec/Makefile.inc
include engine/debugger/Makefile.inc
include engine/analysis/Makefile.inc
include views/Makefile.inc
include src/Makefile.inc
include src/commands/Makefile.inc
include src/demo/Makefile.inc
include src/packaging/Makefile.inc
include docs/Makefile.inc
include tests/cuda/Makefile.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc

# Each of these environments has its list of packages as its one prerequisite.
venv/bin/python venv-old/bin/python wheel-env/bin/python:
	@echo "Installing Python tools into $(abspath $(@:/bin/python=)):" $$(grep -v '^#' $<)
	$(AM_V_at)$(PYTHON) -m venv --copies $(@:/bin/python=) && $@ -m pip install -q -r $< && touch $@ || \
	{ rm -f $@; exit 1; }

distclean-local:
	rm -rf venv venv-old wheel-env models-env models arm fuzzing pytest.xml

# The folders of EXTRA_DIST go in whole, less what building and testing leave in them.
dist-hook:
	chmod -R u+w $(distdir) && find $(distdir) \( -name __pycache__ -o -name '*.egg-info' -o \
	-name '.*_cache' -o -name build -o -name .deps -o -name .dirstamp -o -name '*.o' -o \
	-path '*/unit/unit' -o -name replay -o -name fail_alloc -o -name sim -o -name '*.so' \) \
	-prune -exec rm -rf {} +
