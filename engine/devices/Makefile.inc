libengine_a_SOURCES += %D%/cpu.c
libengine_a_SOURCES += %D%/device.h
libengine_a_SOURCES += %D%/devices.c %D%/devices.h
libengine_a_SOURCES += %D%/run.c
AM_CPPFLAGS += -DPKGLIBDIR='"$(pkglibdir)"'


# The path of the plug-in is compiled in, so another prefix needs another object.
%D%/devices.$(OBJEXT): Makefile
