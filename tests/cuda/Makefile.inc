# The plug-in's sources once more, built by the host's compiler against the simulator.
if HAVE_CUDA
SIMULATOR_OBJECTS = $(patsubst %,%D%/sim/%.o,blas launch math memory runtime threads)
SIMULATED_OBJECTS = $(CUDA_UNITS:engine/cuda/%.cu=%D%/sim/cuda-%.o)
SIMULATED_PLUGIN = tests/onnxview-cuda-sim.so
SIMULATED_MAINS = %D%/sim/division %D%/sim/planted
# CFLAGS carries the sanitizers, which the program and this library must share.
SIMULATOR_FLAGS = -std=c++17 -O2 $(filter -fsanitize% -fno-sanitize% -O1 -g1,$(CFLAGS)) -fPIC -pthread \
	-ftree-vectorize -ffp-contract=off -fno-strict-aliasing -fno-exceptions
SIMULATOR_COMPILE = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(CXX) $(SIMULATOR_FLAGS) -Wall -Wextra \
	-Wno-unknown-pragmas $(filter -Werror,$(WARNING_CFLAGS)) -I$(srcdir) $(CUDA_INCLUDES) -MMD -MP -c -o $@
AS_CUDA = -x c++ -include tests/cuda/simulator.h

$(SIMULATOR_OBJECTS): %D%/sim/%.o: %D%/%.cc
	$(SIMULATOR_COMPILE) $<

$(SIMULATED_OBJECTS): %D%/sim/cuda-%.o: engine/cuda/%.cu
	$(SIMULATOR_COMPILE) $(AS_CUDA) $<

$(addsuffix .o,$(SIMULATED_MAINS)): %D%/sim/%.o: %D%/%.cu
	$(SIMULATOR_COMPILE) $(AS_CUDA) $<

$(SIMULATED_PLUGIN): $(SIMULATED_OBJECTS) $(SIMULATOR_OBJECTS) $(CUDA_EXPORTS)
	$(AM_V_GEN)$(CXX) $(SIMULATOR_FLAGS) -shared -Wl,--version-script=$(CUDA_EXPORTS) -o $@ $(filter %.o,$^)

$(SIMULATED_MAINS): %: %.o $(SIMULATOR_OBJECTS)
	$(AM_V_GEN)$(CXX) $(SIMULATOR_FLAGS) -o $@ $^

check_DATA = $(SIMULATED_PLUGIN) $(SIMULATED_MAINS)
CLEANFILES += $(check_DATA) %D%/sim/*.o %D%/sim/*.d
-include $(wildcard %D%/sim/*.d)

gpu-kit: all $(TEST_PYTHONS)
	$(TEST_ENVIRONMENT) PYTHONPATH=$(srcdir)/tests $(PYTHON_FOR_TESTS) $(srcdir)/%D%/make_kit.py onnxview-cuda.so $@
	@echo "Copy $(abs_builddir)/$@ to a machine with a GPU, and start its run.sh."
else
gpu-kit:
	@echo "make gpu-kit needs the CUDA Toolkit: see ./configure --with-cuda" >&2; exit 1
endif

clean-local:
	rm -rf gpu-kit

.PHONY: gpu-kit
