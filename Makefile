PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DATA ?= $(or $(RBQE_DATA),data)
PROFILE ?= paper
OUT ?= outputs
REFEREES ?= yolo,segformer,unetpp,dinov2$(if $(filter cpu,$(PROFILE)),,$(COMMA)medsam)
COMMA := ,
SETTINGS = profile=$(PROFILE) "data_dir=$(DATA)" "output_dir=$(OUT)"
# glibc would hand each training step's memory back to the system, which costs a CPU up to a quarter of its time.
KEEP_MEMORY := GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000
MODELS ?= $(DATA)/../models
BENCHMARKS ?= descriptors statistics score gate monitor parity sweep

.PHONY: demo test lint study bench check-install

demo: $(VENV)/installed
	$(BIN)/rbqe demo --out "$(OUT)"

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run it again after a kill: finished models are kept, training resumes, and predictions are cached.
# With PARALLEL=1 the models train at the same time, on one thread each, which keeps a CPU's cores busier.
# With QUICK=1 their early epochs train on smaller frames, which halves the time and costs some validation Dice.
study: $(VENV)/installed$(if $(PARALLEL),-slurm)
	$(KEEP_MEMORY) $(BIN)/rbqe train -m model=yolo_primary,yolo,segformer,unetpp,dinov2 $(SETTINGS) \
		$(if $(PARALLEL),hydra/launcher=processes trainer.threads=1) $(if $(QUICK),model.progressive_resizing=true)
	$(BIN)/rbqe evaluate -m referee=$(REFEREES) threshold=0.3,0.4,0.5,0.6,0.7 $(SETTINGS) \
		"hydra.sweep.dir=$(OUT)/study/$(PROFILE)"

bench: $(VENV)/installed-bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name --data "$(DATA)" --models "$(MODELS)"; done

check-install:
	PYTHON=$(PYTHON) bash .ci/check-install

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	@# Ultralytics brings OpenCV's GUI build, which needs libGL. Where that is absent, the headless one goes on top.
	$(BIN)/python -c "import cv2" 2>/dev/null || $(BIN)/python -m pip install --force-reinstall --no-deps opencv-python-headless
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
