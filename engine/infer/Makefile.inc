libengine_a_SOURCES += %D%/conversion.c %D%/conversion.h
libengine_a_SOURCES += %D%/facts.c %D%/facts.h
libengine_a_SOURCES += %D%/fold.c %D%/fold.h
libengine_a_SOURCES += %D%/trail.c %D%/trail.h
