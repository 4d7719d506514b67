# `make help` lists the goals and options. docs/experiments.md explains them.

PYTHON =
VENV = .venv
RUN =
FOLDS =
SEEDS =
ROWS =
EPOCHS =
SIZE =
KB =
CORPUS =
LORELEI =
LINKS =
PIVOT =
CANDIDATES =
ENCODING =
SPLIT_AFTER =
DROP_BROKEN =
REPLACE =

# LANG is also the locale. An inherited value counts only if it cannot be one, as in
# `LANG=sin make table2`, and no child process ever sees a language as its locale.
ifeq ($(origin LANG),command line)
LANGUAGES := $(LANG)
else ifeq ($(filter C POSIX,$(LANG))$(findstring _,$(LANG))$(findstring .,$(LANG))$(findstring -,$(LANG)),)
LANGUAGES := $(LANG)
endif
ifneq ($(filter demo,$(MAKECMDGOALS)),)
LANGUAGES := sample
EPOCHS = 15
endif
override LANG := C.UTF-8
MAKEOVERRIDES =
export LANG

# All cores, and one thread for each job.
# Before Make 4.3 this -j would overrule the user's, which only the command line then shows.
ifneq ($(filter 3.% 4.0 4.1 4.2%,$(MAKE_VERSION)),)
OWN_JOBS := $(filter -j% --jobs%,$(shell ps -ww -o args= -p $$PPID))
endif
ifeq ($(MAKELEVEL)$(OWN_JOBS),0)
MAKEFLAGS += -j$(shell getconf _NPROCESSORS_ONLN)
endif
# srun would otherwise start a job once for each task that the allocation has.
export SLURM_NTASKS = 1
MAKEFLAGS += --no-builtin-rules --no-print-directory
export OMP_NUM_THREADS = 1
export OPENBLAS_NUM_THREADS = 1
export PYTHONUTF8 = 1
export PYTHONPATH = src:experiments

quote = '$(subst ','\'',$1)'
option = $(if $(value $2),--$1=$(call quote,$(value $2)))
OPTIONS := $(strip $(call option,size,SIZE) $(call option,epochs,EPOCHS) $(call option,kb,KB) \
	$(call option,corpus,CORPUS) $(call option,lorelei,LORELEI) $(call option,encoding,ENCODING) \
	$(call option,links,LINKS) $(call option,pivot,PIVOT) $(call option,candidates,CANDIDATES) \
	$(call option,split-after,SPLIT_AFTER) $(call option,drop-broken,DROP_BROKEN))
SELECTION := $(call option,lang,LANGUAGES) $(call option,folds,FOLDS) $(call option,seeds,SEEDS) \
	$(call option,rows,ROWS) $(OPTIONS)
PY = $(VENV)/bin/python
JOB = $(RUN) $(PY)
STEP = --unless-current $(OPTIONS)
READY = $(VENV)/ready
FIND_PYTHON = sh experiments/find_python.sh
NO_PYTHON = softgaz needs Python $(shell cat .python-version), and \
	$(if $(PYTHON),PYTHON=$(PYTHON) is another,none was found. Install it or name it with PYTHON=)
# Searched for on first use, so that `make help` installs nothing.
INTERPRETER = $(eval INTERPRETER := $$(or $$(shell $$(FIND_PYTHON) $$(PYTHON)),$$(error $$(NO_PYTHON))))$(INTERPRETER)
VENV_PYTHON := $(shell $(FIND_PYTHON) $(PY))
STARTED := $(shell date +%s)

.DEFAULT_GOAL := help
.SECONDEXPANSION:
.PHONY: FORCE help test lint features bench publish report links label-studio
.PHONY: base base-calibration base-plain base-encoder

help: ## list the goals and options
	@awk -F ':.*## ' '/^[a-z0-9 -]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile
	@sed -n 's/^#> \{0,1\}//p' Makefile

demo: ## Tables 1-4 on the small model-written corpus in data/sample, with no downloads

# test_make.py takes longest, and has few tests, so xdist's own order would start it last.
test: | $(READY) ## run the tests
	$(PY) -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

lint: | $(READY) ## run ruff, mypy and import-linter
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	$(VENV)/bin/lint-imports --no-cache

features: $$(needs.$$@) ## precompute every method's features to data/features
table1: ## corpus sizes, NIL shares and gazetteer sizes
table2: ## F1 of the seven methods, by cross-validation
table3: ## recall of non-NIL and unseen mentions
table4: ## the effect of KB coverage
tables: ## Tables 1-4
unknown-word: ## the soft gain that is left if unknown words have a trained vector
released: ## the soft gain with the settings of the authors' released code
oracle: ## OracleEL and OracleGaz beside NoFeat
select: ## compare the feature families on the spare sentences
ablation: ## the autoencoder, the feature entry points and the KB, on the spare sentences
calibration: ## calibrated scores against NoFeat, on the spare sentences
plus: ## pbel-calibrated, the plus recipe and the crfsuite baseline, over the folds of Table 2
plus-ablation: ## what each part of plus is worth, on the spare sentences
masakhaner: ## plus, the encoders and the default student on MasakhaNER 1.0's ten languages
masakhaner2: ## plus and the encoder on nineteen languages of MasakhaNER 2.0
transfer: ## F1 against annotated sentences in a new language, and what suggest and check are worth
codemixed: ## train and score the Hindi-English paper's tagger
codemixed-table: ## compare it with other vectors, crfsuite and plus

bench: $$(needs.$$@) | $(addprefix $(VENV)/has-,crfsuite encoder spacy) ## measure speed and memory on one core (keep the machine quiet)
	@$(PY) experiments/benchmark.py $(call option,rows,ROWS)

base: base-plain base-encoder ## retrain the weights that come with the package

base-calibration: | $(READY)
	@$(JOB) experiments/fit_calibration.py

base-plain: base-calibration
	@$(JOB) experiments/train_base.py plain

base-encoder: base-calibration
	@$(JOB) experiments/train_base.py encoder

links: | $(READY) ## measure the linker and the entity table, against model-made labels
	@$(JOB) experiments/measure_links.py

label-studio: | $(READY) $(VENV)/label-studio/ready ## send suggested sentences through a real Label Studio, and train on its export
	@$(PY) experiments/check_label_studio.py $(VENV)/label-studio/bin/label-studio

publish: | $(READY) ## record all finished rows in experiments/results, and redraw them in the docs
	@$(PY) experiments/publish.py $(if $(filter-out 0,$(REPLACE)),--replace)

report: | $(READY) ## redraw the published tables and plots, into experiments/runs/report
	@$(PY) experiments/make_tables.py report

#>
#>   LANG=sin         one language or several (default: all that have a corpus)
#>   FOLDS="0 3"      only these folds        EPOCHS=5         fewer epochs
#>   SEEDS="1 2 3"    repeat each run         ROWS=wikimen     only these rows
#>   SIZE=all         the whole corpus        KB=FILE          another knowledge base
#>   CORPUS=FILE      your own corpus         LORELEI=DIR      a LORELEI pack
#>   LINKS=FILE       your own name pairs     PIVOT=FILE       a related language's
#>   CANDIDATES=FILE  a row for your own retriever
#>   REPLACE=1        let `make publish` drop recorded seeds
#>   DATA_URL=URL     a copy of the data      RUN="srun -n1"   put before each job

# A virtual environment of another Python version is rebuilt.
$(READY): requirements.txt $(if $(VENV_PYTHON),,FORCE)
	$(if $(VENV_PYTHON),,"$(INTERPRETER)" -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV))
	$(PY) -m pip install --quiet --disable-pip-version-check -r requirements.txt
	@touch $@

# Optional dependencies, installed by the goals that need them.
$(VENV)/has-%: experiments/requirements-%.txt $(READY)
	$(PY) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# It pins its own versions of many libraries, so it has an environment of its own.
$(VENV)/label-studio/ready: $(READY)
	$(PY) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check label-studio==1.23.2
	@touch $@

# The plan names each goal's files (needs.GOAL), the steps before each, and the stale ones.
ifneq ($(filter-out help test lint publish report base base-% links label-studio $(VENV)/%,$(MAKECMDGOALS)),)
PLAN := $(shell PYTHONPATH=$(PYTHONPATH) PYTHONUTF8=1 "$(INTERPRETER)" -m study.plan $(SELECTION) $(MAKECMDGOALS))
ifeq ($(PLAN),)
$(error experiments/study/plan.py failed)
endif
include $(PLAN)
$(STALE): FORCE | $(READY)
TO_TRAIN := $(filter $(RUNS)/%.json,$(STALE))
part = $(word $1,$(subst /, ,$*))

.PHONY: $(TABLES)
$(TABLES): $$(needs.$$@) | $(READY)
	@$(PY) experiments/make_tables.py $@ $(SELECTION)

# experiments/study/steps.py says what each step depends on. File times play no part.
# The code-mixed paper's patterns are the narrower ones, so they come first.
$(PREPARED)/codemixed/official.jsonl:
	@$(JOB) experiments/run_codemixed.py tweets $(STEP)

$(RETRIEVERS)/codemixed/%/vectors.json:
	@$(JOB) experiments/run_codemixed.py vectors --method $* $(STEP)

$(FEATURES)/codemixed/%.npy:
	@$(JOB) experiments/run_codemixed.py features --method $* $(STEP)

$(RUNS)/codemixed/%.json:
	@$(JOB) experiments/run_codemixed.py run --method $(*D) --split $(*F) $(STEP)

# Sentences: the sample that the folds divide, the spare ones, or the official splits.
$(PREPARED)/%.jsonl:
	@$(JOB) experiments/prepare_data.py --lang $(*D) --part $(*F) $(STEP)

# Entity links, after the sample.
$(FEATURES)/%/linked.jsonl:
	@$(JOB) experiments/link_mentions.py --lang $* $(STEP)

$(RETRIEVERS)/%/gazetteer.json:
	@$(JOB) experiments/build_retriever.py --lang $(*D) --method $(*F) $(STEP)

# Features, after the sentences and the retriever. OracleEL and NIL augment also follow the links.
$(FEATURES)/%.npy:
	@$(JOB) experiments/precompute_features.py --lang $(call part,1) --method $(*F) \
		$(if $(call part,3),--part $(call part,2)) $(STEP)

# Runs, after the sentences and the features.
$(RUNS)/%.json:
	@$(JOB) experiments/run_fold.py --lang $(call part,1) --method $(call part,2) --split $(*F) $(STEP)
	@$(PY) -m study.progress $(STARTED) $(TO_TRAIN)
endif
