libengine_a_SOURCES += %D%/clock.h
libengine_a_SOURCES += %D%/error.c %D%/error.h
libengine_a_SOURCES += %D%/memory.c %D%/memory.h
libengine_a_SOURCES += %D%/random.c %D%/random.h
libengine_a_SOURCES += %D%/sanitizer.h
libengine_a_SOURCES += %D%/simd.h
libengine_a_SOURCES += %D%/table.c %D%/table.h
libengine_a_SOURCES += %D%/text.c %D%/text.h
