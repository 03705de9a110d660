BIN := .venv/bin
LAB := tools/lab
KUBECTL := $(LAB) run kubectl

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: bench demo docs check test test-full kill-sweep galaxy-check
.NOTPARALLEL:

demo:
	@tools/setup
	@$(LAB) run true 2>/dev/null || $(LAB) up
	$(LAB) run ansible-playbook site.yml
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

docs:
	@tools/setup
	PYTHONPATH=collections $(BIN)/python tools/variables_page.py > docs/variables.md

check:
	@tools/setup --tests
	$(BIN)/ruff check . $(LAB)
	$(BIN)/ruff format --check . $(LAB)
	$(BIN)/mypy -p ansible_collections.slipway.k8s.plugins
	MYPYPATH=tools $(BIN)/mypy tools $(LAB)
	ANSIBLE_COLLECTIONS_PATH=collections $(BIN)/ansible-lint --offline --profile production
	$(BIN)/pytest tests/unit

test: check
	$(BIN)/pytest tests/integration -m "not full"

test-full: check
	$(BIN)/pytest tests/integration

bench:
	@tools/setup
	env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=collections:tools $(BIN)/python -m benchkit $(PARTS)

kill-sweep:
	@tools/setup
	SLIPWAY_KILL_ROUNDS=10 $(BIN)/pytest tests/integration/test_kills.py --capture=no

# Outside the tree, so that the linters and the tarball never meet it.
galaxy-check: TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway/galaxy-check
galaxy-check:
	@tools/setup
	@test -x "$(TOOLS)/bin/pip" || $(BIN)/python -m venv "$(TOOLS)"
	@"$(TOOLS)/bin/pip" install --quiet --disable-pip-version-check --requirement tests/sanity/requirements.txt
	"$(TOOLS)/bin/python" tests/sanity/check.py $(CHECKS)
