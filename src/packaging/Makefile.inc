EXTRA_DIST += %D%/completion.sh %D%/deb.sh %D%/wheel.sh %D%/wheel-requirements.txt
CLEANFILES += generated/onnxview onnxview_*.deb onnxview-*.whl

# Bash loads a command's completion from a file of the command's name.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = generated/onnxview

generated/onnxview: %D%/completion.sh
	$(AM_V_GEN)$(MKDIR_P) generated && cp -f $< $@

deb: dist
	eval "set -- $$(./config.status --config)" && \
	MAKE='$(MAKE)' $(srcdir)/%D%/deb.sh $(distdir).tar.gz $(VERSION) "$$@"

wheel: all wheel-env/bin/python
	PATH="$(abs_builddir)/wheel-env/bin:$$PATH" $(srcdir)/%D%/wheel.sh $(srcdir)/python

wheel-env/bin/python: $(srcdir)/%D%/wheel-requirements.txt

.PHONY: deb wheel
