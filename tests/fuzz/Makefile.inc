ALL_BUT_MAIN = $(filter-out src/main.$(OBJEXT),$(onnxview_OBJECTS))
FUZZ_COMMON = %D%/entry.c %D%/jail.c %D%/jail.h %D%/mutate.c %D%/target.h %D%/targets.c
JAIL_WRAPS = -Wl,--wrap=access,--wrap=fopen64,--wrap=mkdir,--wrap=open64,--wrap=realpath \
	-Wl,--wrap=rename,--wrap=rmdir,--wrap=scandir64,--wrap=stat64,--wrap=unlink,--wrap=zip_open \
	-Wl,--wrap=posix_spawn,--wrap=posix_spawnp

# The targets without libFuzzer, for `make check`.
check_PROGRAMS += %D%/replay
%C%_replay_SOURCES = $(FUZZ_COMMON) %D%/replay.c
%C%_replay_LDFLAGS = $(JAIL_WRAPS)
%C%_replay_LDADD = $(ALL_BUT_MAIN) $(onnxview_LDADD)
%C%_replay_DEPENDENCIES = $(ALL_BUT_MAIN) libengine.a

# It fails allocations in turn.
check_PROGRAMS += %D%/fail_alloc
%C%_fail_alloc_SOURCES = %D%/allocator.c %D%/allocator.h %D%/fail_alloc.c
%C%_fail_alloc_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign \
	-Wl,--wrap=strdup,--wrap=strndup,--wrap=free,--wrap=arena_alloc \
	-Wl,--wrap=arena_copy,--wrap=arena_string,--wrap=arena_printf,--wrap=arena_vprintf \
	-Wl,--wrap=arena_defer
%C%_fail_alloc_LDADD = $(%C%_replay_LDADD)
%C%_fail_alloc_DEPENDENCIES = $(%C%_replay_DEPENDENCIES)

# `make fuzz` compiles everything again into ./fuzzing, whatever compiler was configured.
FUZZ_CC = clang
FUZZ_CFLAGS = -O1 -g1 -fno-omit-frame-pointer -fsanitize=fuzzer,address,undefined -DUNROLLED= \
	-Wno-pass-failed
FUZZ_SECONDS = 600
FUZZ_TARGETS =
FUZZ_INPUTS = $(libengine_a_SOURCES) $(nodist_libengine_a_SOURCES) \
	$(filter-out src/main.c,$(onnxview_SOURCES)) $(FUZZ_COMMON)
FUZZ_OBJECTS = $(patsubst %.c,fuzzing/%.o,$(filter %.c,$(FUZZ_INPUTS)))

# Tracing each comparison in their loops would take most of the time.
fuzzing/engine/kernels/%.o: FUZZ_UNTRACED = -fno-sanitize-coverage=trace-cmp

fuzzing/%.o: %.c | $(BUILT_SOURCES)
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(FUZZ_CC) $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
	-std=gnu11 -ffp-contract=off $(FUZZ_CFLAGS) $(FUZZ_UNTRACED) -MMD -MP -c -o $@ $<

fuzzing/fuzzer: $(FUZZ_OBJECTS)
	$(AM_V_CCLD)$(FUZZ_CC) $(FUZZ_CFLAGS) $(JAIL_WRAPS) $(LDFLAGS) -o $@ $(FUZZ_OBJECTS) \
	$(filter-out libengine.a,$(onnxview_LDADD)) $(LIBS)

-include $(wildcard $(FUZZ_OBJECTS:.o=.d))

fuzz: fuzzing/fuzzer onnxview$(EXEEXT) $(TEST_PYTHONS)
	$(TEST_ENVIRONMENT) PYTHONPATH=$(srcdir)/tests $(PYTHON_FOR_TESTS) $(srcdir)/%D%/campaign.py \
	fuzzing $(FUZZ_SECONDS) $(FUZZ_TARGETS)

.PHONY: fuzz
