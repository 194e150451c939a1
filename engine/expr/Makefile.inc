libengine_a_SOURCES += %D%/evaluator.h
libengine_a_SOURCES += %D%/expr.h
libengine_a_SOURCES += %D%/functions.c
libengine_a_SOURCES += %D%/operands.c
libengine_a_SOURCES += %D%/parser.c
libengine_a_SOURCES += %D%/selection.c %D%/selection.h
libengine_a_SOURCES += %D%/subscript.c
