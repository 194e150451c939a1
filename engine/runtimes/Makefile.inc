libengine_a_SOURCES += %D%/backend.c %D%/backend.h
libengine_a_SOURCES += %D%/child.c %D%/child.h
libengine_a_SOURCES += %D%/child_program.c
libengine_a_SOURCES += %D%/child_values.c

CHILD_FILES =
CHILD_FILES += %D%/child/__main__.py
CHILD_FILES += %D%/child/protocol.py
CHILD_FILES += %D%/child/sessions.py
CHILD_FILES += %D%/child/script_parts.py
CHILD_FILES += %D%/child/ort_optimizers.py
CHILD_FILES += %D%/child/ort_values.py
CHILD_FILES += %D%/child/use_onnxruntime.py
CHILD_FILES += %D%/child/use_tokenizers.py
CHILD_FILES += %D%/child/use_openvino.py
CHILD_FILES += %D%/child/use_reference.py
EXTRA_DIST += $(CHILD_FILES)
BUILT_SOURCES += generated/child.inc
%D%/child_program.$(OBJEXT): generated/child.inc

# Each file's name and text, as the rows of a C array.
generated/child.inc: $(CHILD_FILES) Makefile
	$(AM_V_GEN)$(MKDIR_P) generated && for file in $(filter %.py,$^); do \
	echo "{ \"$${file##*/}\", (const char[]){"; od -An -v -td1 $$file | sed 's/[0-9][0-9]*/&,/g'; \
	echo "0 } },"; done >$@
