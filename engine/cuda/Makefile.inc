# Automake knows no CUDA, so these rules are written out. The tests build the same sources again.
CUDA_UNITS = %D%/convert.cu %D%/convolve.cu %D%/gemm.cu %D%/map.cu %D%/move.cu %D%/normalize.cu \
	%D%/plugin.cu %D%/pool.cu %D%/reduce.cu %D%/summary.cu
EXTRA_DIST += $(CUDA_UNITS) %D%/elements.cuh %D%/products.cuh %D%/task.cuh %D%/team.cuh \
	%D%/walk.cuh %D%/whole_power.cuh %D%/rows.cuh %D%/sliding.cuh %D%/exports.map

CUDA_UNITS += %D%/attention.cu %D%/tokens.cu
CUDA_UNITS += %D%/dynamic_scale.cu %D%/integer_product.cu %D%/packed_product.cu

if HAVE_CUDA
CUDA_OBJECTS = $(CUDA_UNITS:.cu=.o)
CUDA_CODE = $(foreach code,compute_75 $(filter sm_%,$(CUDA_ARCHS)),-gencode arch=compute_75,code=$(code))
CUDA_WARNINGS = $(if $(filter -Werror,$(WARNING_CFLAGS)),-Werror all-warnings)
CUDA_EXPORTS = $(srcdir)/%D%/exports.map

# It changes only with CUDA_ARCHS, and so rebuilds the objects that were made for other GPUs.
%D%/architectures: FORCE
	@$(MKDIR_P) $(@D) && echo '$(CUDA_CODE)' | cmp -s - $@ || echo '$(CUDA_CODE)' >$@
FORCE:

# Never --use_fast_math: it flushes small numbers to zero and rounds differently. As on the CPU,
# a product is rounded before it is added, unless the source says `fma`.
$(CUDA_OBJECTS): %.o: %.cu %D%/architectures
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(NVCC) -std=c++17 -O2 -fmad=false $(CUDA_CODE) $(CUDA_WARNINGS) $(NVCCFLAGS) -I$(srcdir) \
	-Xcompiler -fPIC,-Wall,-Wextra -Xfatbin -compress-all -MMD -MP -MF $(@:.o=.d) -c -o $@ $<

onnxview-cuda.so: $(CUDA_OBJECTS) $(CUDA_EXPORTS)
	$(AM_V_GEN)$(NVCC) -shared -o $@ $(CUDA_OBJECTS) $(CUDA_LIBS) -lcublas \
	-Xlinker --version-script=$(CUDA_EXPORTS) -Xlinker --as-needed

plugindir = $(pkglibdir)
plugin_DATA = onnxview-cuda.so
CLEANFILES += onnxview-cuda.so %D%/architectures $(CUDA_OBJECTS) $(CUDA_OBJECTS:.o=.d)
-include $(CUDA_OBJECTS:.o=.d)
endif
