BIN := .venv/bin
LAB := tools/lab
KUBECTL := $(LAB) run kubectl
# Outside the tree, so that the linters and the tarball never meet it.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway
NODE_PYTHON ?= python3.9

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: bench demo derive check test test-full kill-sweep galaxy-check node-check
.NOTPARALLEL:

demo:
	@tools/setup
	@$(LAB) run true 2>/dev/null || $(LAB) up
	ANSIBLE_STDOUT_CALLBACK=slipway.k8s.progress $(LAB) run ansible-playbook site.yml
	$(KUBECTL) apply --filename tools/demo.yml
	$(KUBECTL) --namespace demo rollout status deployment --timeout=180s
	$(KUBECTL) get nodes --output wide
	$(KUBECTL) --namespace demo get pods,services --output wide
	$(KUBECTL) --namespace demo exec deployment/client -- sh /demo/call-hello
	@printf '%s\n' '' 'The cluster is running. To go on:' \
		'  $(KUBECTL) get pods --all-namespaces' \
		'  $(LAB) run ansible-playbook site.yml --check --diff' \
		'  $(LAB) ssh cp1' \
		'To remove it:' \
		'  $(LAB) down'

derive:
	@tools/setup
	PYTHONPATH=collections $(BIN)/python tools/variables_page.py > docs/variables.md
	PYTHONPATH=collections $(BIN)/python tools/steps_page.py > docs/steps.md
	PYTHONPATH=collections $(BIN)/python tools/versions_page.py > docs/versions.md
	PYTHONPATH=collections $(BIN)/python tools/role_specs.py

check:
	@tools/setup --tests
	$(BIN)/ruff check . $(LAB)
	$(BIN)/ruff format --check . $(LAB)
	$(BIN)/mypy -p ansible_collections.slipway.k8s.plugins
	MYPYPATH=tools $(BIN)/mypy tools $(LAB)
	ANSIBLE_COLLECTIONS_PATH=collections $(BIN)/ansible-lint --offline --profile production
	$(BIN)/pytest tests/unit --numprocesses=auto --dist=loadfile

test: check
	$(BIN)/pytest tests/integration -m "not full"

test-full: check
	$(BIN)/pytest tests/integration

bench:
	@tools/setup
	env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=collections:tools $(BIN)/python -m benchkit $(PARTS) \
		$(ROUNDS:%=--rounds=%) $(SIDES:%=--side=%) $(WORKERS:%=--workers=%)

kill-sweep:
	@tools/setup
	SLIPWAY_KILLS=100 $(BIN)/pytest tests/integration/test_kills.py --capture=no

galaxy-check: TOOLS := $(CACHE)/galaxy-check
galaxy-check:
	@tools/setup
	@test -x "$(TOOLS)/bin/pip" || $(BIN)/python -m venv "$(TOOLS)"
	@"$(TOOLS)/bin/pip" install --quiet --disable-pip-version-check --requirement tests/sanity/requirements.txt
	"$(TOOLS)/bin/python" tests/sanity/check.py $(CHECKS)

# Tests of host code that themselves need the controller's Python or plugins.
node-check: LEFT_OUT := host/test_awaiting_a_node host/test_backup_archive host/test_issuers host/test_lease \
	host/test_probes host/test_renewal host/test_revocations components/test_by_version \
	kube/test_client kube/test_helm_hooks kube/test_keeping kube/test_manifests kube/test_reruns
node-check: TOOLS := $(CACHE)/node-check
node-check:
	@tools/setup
	@command -v "$(NODE_PYTHON)" >/dev/null || { echo "Name a Python 3.9: make node-check NODE_PYTHON=PATH"; exit 1; }
	@"$(NODE_PYTHON)" -m venv --clear "$(TOOLS)"
	@"$(TOOLS)/bin/pip" install --quiet --disable-pip-version-check --requirement tests/sanity/node-requirements.txt
	@# Of Ansible, a host gets only module_utils.
	@mkdir -p "$(TOOLS)/shipped/ansible" && touch "$(TOOLS)/shipped/ansible/__init__.py"
	@ln -s "$(CURDIR)"/.venv/lib/python*/site-packages/ansible/module_utils "$(TOOLS)/shipped/ansible"
	"$(TOOLS)/bin/mypy" --cache-dir /dev/null $(addprefix -p ansible_collections.slipway.k8s.plugins.,modules module_utils)
	PYTHONPATH="$(TOOLS)/shipped" "$(TOOLS)/bin/pytest" tests/sanity/node_python.py \
		$(addprefix tests/unit/,components host kube) $(LEFT_OUT:%=--ignore tests/unit/%.py)
