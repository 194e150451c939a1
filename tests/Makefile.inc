# The tests' Python tools are installed into ./venv, and older versions of some into ./venv-old, unless
# these two name Pythons that have them.
PYTHON_FOR_TESTS = venv/bin/python
OLD_PYTHON_FOR_TESTS = venv-old/bin/python
TEST_ENVIRONMENT = ONNXVIEW=$(abs_builddir)/onnxview$(EXEEXT) PYTHONDONTWRITEBYTECODE=1 \
	ONNXVIEW_OLD_PYTHON=$(abspath $(OLD_PYTHON_FOR_TESTS)) ORT_DISABLE_TELEMETRY=1 OPENVINO_TELEMETRY_OPTOUT=1
TEST_PYTHONS = $(filter venv/% venv-old/%,$(PYTHON_FOR_TESTS) $(OLD_PYTHON_FOR_TESTS))
PYTEST_FLAGS = -q -n auto
PYTEST_MARKS =

venv/bin/python: $(srcdir)/%D%/requirements.txt
venv-old/bin/python: $(srcdir)/%D%/requirements-old.txt

# The onnx package makes its test cases in code, which takes a while on one core.
test-tools: $(TEST_PYTHONS)
	$(AM_V_at)$(TEST_ENVIRONMENT) PYTHONPATH=$(srcdir)/%D% $(PYTHON_FOR_TESTS) -c 'import onnx_cases'

check_PROGRAMS =

if HAVE_CMOCKA
check_PROGRAMS += %D%/unit/unit
%C%_unit_unit_SOURCES = %D%/unit/main.c %D%/unit/unit.h %D%/unit/test_convert.c \
	%D%/unit/test_store.c %D%/unit/test_team.c %D%/unit/test_text.c
%C%_unit_unit_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
%C%_unit_unit_LDADD = $(ENGINE_LIBS) $(CMOCKA_LIBS)
%C%_unit_unit_DEPENDENCIES = libengine.a
TESTS = %D%/unit/unit
endif

check-local: all $(check_DATA) $(check_PROGRAMS) $(TEST_PYTHONS)
	$(TEST_ENVIRONMENT) $(PYTHON_FOR_TESTS) -m pytest $(PYTEST_FLAGS) -m '$(PYTEST_MARKS)' \
	--junitxml=pytest.xml $(srcdir)/%D%

# These two install PyTorch into ./models-env, and download and export models into $(MODELS).
MODELS = models
PYTHON_FOR_MODELS = models-env/bin/python
NAMES =

models-env/bin/python:
	$(srcdir)/%D%/models/environment.sh models-env

obtain-models: $(filter models-env/%,$(PYTHON_FOR_MODELS))
	$(TEST_ENVIRONMENT) $(PYTHON_FOR_MODELS) $(srcdir)/%D%/models/obtain.py $(MODELS) $(NAMES)

check-models: all $(SIMULATED_PLUGIN) obtain-models $(TEST_PYTHONS)
	$(TEST_ENVIRONMENT) ONNXVIEW_MODELS=$(MODELS) ONNXVIEW_MODEL_NAMES='$(NAMES)' ONNXVIEW_TORCH=$(PYTHON_FOR_MODELS) \
	$(PYTHON_FOR_TESTS) -m pytest -v $(srcdir)/%D%/models/check_models.py $(srcdir)/%D%/models/check_jobs.py

# It builds five times, and installs into temporary folders only.
check-install: NAMES = minilm
check-install: dist deb wheel obtain-models $(TEST_PYTHONS)
	$(TEST_ENVIRONMENT) ONNXVIEW_MODEL=$(MODELS)/$(firstword $(NAMES)) ONNXVIEW_VERSION=$(VERSION) CC='$(CC)' \
	$(PYTHON_FOR_TESTS) -m pytest -v $(srcdir)/%D%/check_install.py $(srcdir)/%D%/check_wheel.py

installcheck-local:
	$(DESTDIR)$(bindir)/onnxview$(EXEEXT) --demo -c 'assert argmax(probabilities) == 7'

bench: all obtain-models $(TEST_PYTHONS)
	$(TEST_ENVIRONMENT) $(PYTHON_FOR_TESTS) $(srcdir)/%D%/bench/bench.py --program ./onnxview --models $(MODELS) $(or $(CASES),$(NAMES))
	$(TEST_ENVIRONMENT) $(PYTHON_FOR_TESTS) $(srcdir)/%D%/bench/screen.py --program ./onnxview

# It builds for aarch64 in ./arm, and runs these tests on that program under qemu-user.
ARM_TESTS = conformance/test_conformance.py

arm/sysroot:
	$(srcdir)/%D%/arm/sysroot.sh $@

check-arm: arm/sysroot $(TEST_PYTHONS)
	MAKE='$(MAKE)' $(srcdir)/%D%/arm/build.sh $(abs_srcdir) arm
	$(TEST_ENVIRONMENT) ONNXVIEW=$(abs_builddir)/arm/onnxview \
	$(PYTHON_FOR_TESTS) -m pytest $(PYTEST_FLAGS) $(addprefix $(srcdir)/%D%/,$(ARM_TESTS))

.PHONY: test-tools obtain-models check-models check-install check-arm bench
