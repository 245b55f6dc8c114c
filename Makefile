# Each target does its own set-up, in .venv.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)

# The extra that suits the NVIDIA driver, if there is one. CUDA 13 needs driver 580 and a card of
# compute capability 7.5; CUDA 12 needs driver 525. `make demo CUDA=` installs neither.
DRIVER_CUDA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader \
	2>/dev/null | awk -F, '$$1 + 0 >= 525 { found = 1; old += $$1 + 0 < 580 || $$2 + 0 < 7.5 } \
	END { if (found) print old ? "cuda12" : "cuda13" }')
# A Jetson names no driver, only its release: R36 is JetPack 6, and R38 is JetPack 7.
TEGRA_RELEASE ?= /etc/nv_tegra_release
JETSON_CUDA := $(shell awk 'NR == 1 { release = substr($$2, 2) + 0; \
	if (release >= 36) print release < 38 ? "cuda12" : "cuda13" }' $(TEGRA_RELEASE) 2>/dev/null)
CUDA := $(or $(DRIVER_CUDA),$(JETSON_CUDA))

ifeq ($(origin CUDA)$(CUDA),file)
ifneq ($(wildcard $(TEGRA_RELEASE) /dev/nvidiactl)$(shell command -v nvidia-smi),)
$(warning This machine has an NVIDIA GPU, but its driver is too old or of an unknown version, so \
	only the CPU is set up. To choose for yourself, add CUDA=cuda12 or CUDA=cuda13)
endif
endif

# .venv/extras/a+b records that the extras a and b are installed.
extras = .venv/extras/$(subst $() ,+,$(strip $(1)))
comma := ,
# CuPy's wheels for CUDA 12 and 13 fill the same folder, so one must go before the other comes.
without_cuda = .venv/bin/pip uninstall -qqy cupy-cuda$(1)x && rm -f .venv/extras/*cuda$(1)*

.PHONY: demo test lint gpu-check
.PRECIOUS: .venv/extras/%

demo: $(call extras,$(or $(CUDA),none))
	.venv/bin/gpuped demo

test: $(call extras,test site $(CUDA))
	.venv/bin/pytest -q -n 2

# A Python that already has CuPy is used as it is, with nothing to download.
gpu-check:
	@if $(PYTHON) -c 'import cupy, numba, safetensors, typer' 2>/dev/null; then \
		$(PYTHON) -m bench.gpu_check; \
	else \
		$(MAKE) $(call extras,test $(CUDA)) && .venv/bin/python -m bench.gpu_check; \
	fi

# NVRTC checks the kernels without a card, so a developer always gets a CUDA extra.
lint: $(call extras,test site dev $(or $(CUDA),cuda13))
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/clang-format --dry-run --Werror $$(git ls-files '*.cu' '*.cuh' '*.h' '*.cpp')

.venv/extras/%: pyproject.toml | .venv/bin/pip
	$(if $(findstring cuda12,$*),$(call without_cuda,13))
	$(if $(findstring cuda13,$*),$(call without_cuda,12))
	.venv/bin/pip install -q -e '.$(if $(filter-out none,$*),[$(subst +,$(comma),$*)])'
	@mkdir -p $(@D) && touch $@

.venv/bin/pip:
	$(or $(PYTHON),$(error gpuped needs Python 3.11 or later; name one with PYTHON=)) -m venv .venv
