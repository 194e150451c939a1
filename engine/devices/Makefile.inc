libengine_a_SOURCES += %D%/cpu.c
libengine_a_SOURCES += %D%/device.c %D%/device.h
libengine_a_SOURCES += %D%/devices.c %D%/devices.h
libengine_a_SOURCES += %D%/foreign.c %D%/foreign.h
libengine_a_SOURCES += %D%/gpu.c %D%/gpu.h
libengine_a_SOURCES += %D%/host.c %D%/host.h
libengine_a_SOURCES += %D%/roofline.c %D%/roofline.h
AM_CPPFLAGS += -DPKGLIBDIR='"$(pkglibdir)"'


# The path of the plug-in is compiled in, so another prefix needs another object.
%D%/gpu.$(OBJEXT): Makefile
