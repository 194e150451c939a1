nodist_libengine_a_SOURCES = generated/onnx.pb-c.c
BUILT_SOURCES += generated/onnx.pb-c.c generated/onnx.pb-c.h
EXTRA_DIST += %D%/onnx.proto

# The empty recipe makes make look at the header again, once its source is made.
generated/onnx.pb-c.h: generated/onnx.pb-c.c ;
generated/onnx.pb-c.c: %D%/onnx.proto
	$(AM_V_GEN)$(MKDIR_P) generated && \
	$(PROTOC_C) --proto_path=$(srcdir)/%D% --c_out=generated $(srcdir)/%D%/onnx.proto

# BUILT_SOURCES serves only `make all` and `make check`; this serves `make onnxview` too.
$(libengine_a_OBJECTS) $(onnxview_OBJECTS): | $(BUILT_SOURCES)
