# Each target installs what it lacks, and says so: uv, the Python environment in .venv, and the lab's system parts.
UV := tests/tools/uv
BIN := .venv/bin
VM_TESTS := $(addprefix tests/modules/test_vm_,faults.py finding.py hardware.py power.py)

# cryptography 51 warns about an import in ansible-core on every start.
export PYTHONWARNINGS := ignore:DSA is deprecated
# The tests start Python a thousand times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: specs demo test test-parts test-paths test-manual test-guest bench acceptance sanity lint release environment

demo:
	@ANSIBLE_CALLBACK_RESULT_FORMAT=yaml ANSIBLE_DISPLAY_SKIPPED_HOSTS=false tests/lab/run --windows -- \
		ansible-playbook -i examples/demo/inventory.yml drawbridge.proxmox.up examples/demo/log-in.yml

# The downloads mostly wait, so the linters run beside them.
test:
	@$(MAKE) --no-print-directory --jobs 2 --output-sync test-parts lint
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder -ra

test-parts: environment
	@tests/tools/install-lab --windows || [ "$$CI" != true ]
	@tests/tools/fetch-cloud-init-schemas || [ "$$CI" != true ]
	@tests/tools/fetch-cloudbase-init || [ "$$CI" != true ]

# The tests of the vm module again, with the module in its own process and then under async. About 40 minutes.
test-paths: environment
	MODULE_PATH=process $(BIN)/pytest -n 2 $(VM_TESTS)
	MODULE_PATH=async $(BIN)/pytest -n 2 $(VM_TESTS)

# The manual's commands against the output that it shows. PAGES='resize or patch' picks some.
test-manual: test-parts
	MANUAL=1 $(BIN)/pytest -n 3 tests/manual -k '$(PAGES)'

# A real Debian guest under QEMU.
test-guest: environment
	tests/guest/run

# BENCH='--rounds 1 up' picks rounds and cases, and CORE=2.19 the ansible-core. Python and the peer are the same for each.
CORE ?= 2.22
bench:
	@tests/tools/install-lab
	@UV_PROJECT_ENVIRONMENT=.tools/bench $(UV) sync --quiet --python '>=3.13' --compile-bytecode
	@$(UV) pip install --quiet --python .tools/bench/bin/python --compile-bytecode 'ansible-core~=$(CORE).0'
	@PYTHONPATH=tests .tools/bench/bin/python -m bench $(BENCH)

# Against your own cluster. See docs/how-to/acceptance.md.
acceptance: environment
	@PYTHONPATH=tests $(BIN)/python -m acceptance

# Galaxy's checks. The first run builds their environments, which takes minutes.
sanity: environment
	tests/tools/sanity
	PATH="$(CURDIR)/$(BIN):$$PATH" antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck .

# The roles' meta/argument_specs.yml and the tables in docs/reference, from the option rows.
specs: environment
	$(BIN)/python tests/tools/write_role_specs.py
	PYTHONPATH=tests $(BIN)/python -m tools.write_reference

# The manual as a web site, in dist/site.
.PHONY: site
site: environment
	@$(UV) sync --quiet --inexact --group site
	PATH="$(CURDIR)/$(BIN):$$PATH" PYTHONPATH=tests $(BIN)/python -m tools.site

# See docs/contribute/release.md.
release: environment
	PATH="$(CURDIR)/$(BIN):$$PATH" python tests/tools/release.py '$(VERSION)'

lint: environment
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/antsibull-changelog lint
	PATH="$(CURDIR)/tests/support/quickstart/bin:$(CURDIR)/$(BIN):$$PATH" ansible-lint --offline

# --inexact keeps the extra `kerberos`, which tests/tools/install-lab adds once it has the headers.
environment:
	@echo "Installing the Python packages of pyproject.toml into .venv"
	@tests/tools/create-environment
	@$(UV) sync --quiet --inexact
