# The stand-in device (docs/contributing/stand-in.md). Targets: all, libraries, preloads, conformance, tidy, print-cuda-include.
OUT := ../../build/device
CFLAGS ?= -O2 -g
WERROR ?=

ENVIRONMENT := $(shell ../../scripts/setup-torch)
NVIDIA := $(firstword $(wildcard $(ENVIRONMENT)/lib/python3*/site-packages/nvidia))
ifeq ($(NVIDIA),)
$(error scripts/setup-torch did not install NVIDIA's headers)
endif
CUDA_INCLUDE := -isystem $(NVIDIA)/cu13/include -isystem $(NVIDIA)/nccl/include -isystem $(NVIDIA)/cudnn/include
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -Icommon -I$(OUT)/generated $(CUDA_INCLUDE)

# The libraries above the driver take their versions, exports and runtime headers from the environment that they serve.
SERVED := $(ENVIRONMENT)
THEIRS := $(firstword $(wildcard $(SERVED)/lib/python3*/site-packages/nvidia))
THEIR_RUNTIME := $(firstword $(wildcard $(THEIRS)/*/lib/libcudart.so.1?))
ifeq ($(THEIR_RUNTIME),)
$(error $(SERVED) is not a virtual environment that holds NVIDIA's CUDA runtime)
endif
MAJOR := $(subst .,,$(suffix $(THEIR_RUNTIME)))
THEIR_INCLUDE := $(dir $(THEIR_RUNTIME))../include

PRELOADS := libcudart.so.$(MAJOR) libcublas.so.$(MAJOR) libcublasLt.so.$(MAJOR) libnccl.so.2
PRELOADS += $(if $(wildcard $(THEIRS)/cudnn/lib/libcudnn.so.9),libcudnn.so.9)
LIBRARIES := libnvidia-ml.so.1 libcuda.so.1 libcuda.so old/libcuda.so.1 $(PRELOADS)
SOURCES := $(wildcard */*.c)
ERROR_NAMES := $(OUT)/generated/driver_errors.def $(OUT)/generated/runtime_errors.def
objects = $(patsubst %.c,$(OUT)/objects/%.o,$(wildcard $1))

# Programs may be running on the stand-in while it is rebuilt, so files are replaced whole.
publish = mv -f $@.new $@

.PHONY: all libraries preloads conformance tidy print-cuda-include
.SECONDARY:
.SUFFIXES:
all: libraries conformance
libraries: $(addprefix $(OUT)/,$(LIBRARIES))
conformance: $(OUT)/conformance

preloads: $(addprefix $(OUT)/,$(PRELOADS))
	@echo $(PRELOADS)

print-cuda-include:
	@echo $(CUDA_INCLUDE)

tidy: $(SOURCES:%=$(OUT)/tidy/%.passed)

$(OUT)/tidy/%.passed: % $(wildcard */*.h common/*.def) .clang-tidy ../../.clang-tidy $(ERROR_NAMES) $(OUT)/generated/libcuda.def
	clang-tidy --quiet $< -- $(LANGUAGE) -DEXPORTS='"libcuda.def"' -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@

# ---- Lists derived from NVIDIA's headers and libraries

$(OUT)/generated $(OUT)/objects:
	mkdir -p $@

INPUTS := Makefile $(ENVIRONMENT)/requirements.txt $(THEIR_RUNTIME)

$(OUT)/generated/driver_errors.def: $(INPUTS) | $(OUT)/generated
	sed -nE 's/^ *(CUDA_(SUCCESS|ERROR_\w+)) *=.*/ERROR(\1)/p' $(NVIDIA)/cu13/include/cuda.h >$@.new && $(publish)

$(OUT)/generated/runtime_errors.def: $(INPUTS) | $(OUT)/generated
	sed -nE 's/^[ ,]*(cuda(Success|Error\w+)) *=.*/ERROR(\1)/p' $(THEIR_INCLUDE)/driver_types.h >$@.new && $(publish)

$(OUT)/generated/libcuda.def: common/driver_api.h $(INPUTS) | $(OUT)/generated
	$(CC) -E -P $(CUDA_INCLUDE) -include $< -xc /dev/null | \
	    tr '\n;' ' \n' | sed -nE 's/^ *CUresult +(cu\w+) *\(.*/EXPORT(\1)/p' | sort -u >$@.new && $(publish)

$(OUT)/generated/lib%.def: $(INPUTS) | $(OUT)/generated
	nm -D --defined-only $(THEIRS)/*/lib/lib$*.so.* | \
	    sed -nE 's/.* [TW] ((__cuda|cuda|cublas|cudnn|nccl)\w+).*/EXPORT(\1)/p' | sort -u >$@.new && $(publish)

# ---- Objects and libraries

$(OUT)/objects/%.o: %.c $(INPUTS) | $(ERROR_NAMES)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CFLAGS) -fPIC -MMD -MP -c $< -o $@

# Whatever the runtime's version, the driver under it is the same.
$(OUT)/objects/runtime/%.o: LANGUAGE := -isystem $(THEIR_INCLUDE) -DDRIVER_HEADER='"$(NVIDIA)/cu13/include/cuda.h"' $(LANGUAGE)

$(OUT)/objects/%.unmodelled.o: common/unmodelled.c $(OUT)/generated/%.def | $(OUT)/objects
	$(CC) $(LANGUAGE) $(CFLAGS) -g0 -O0 -fPIC -DEXPORTS='"$*.def"' -c $< -o $@

$(OUT)/objects/cudnn/%.o: LANGUAGE := -isystem $(THEIRS)/cudnn/include $(LANGUAGE)

# NCCL alone calls itself through symbols that a preload can take over.
$(OUT)/objects/nccl/%.o: LANGUAGE += -fsemantic-interposition
SYMBOLIC := -Wl,-Bsymbolic
# The runtime, cuBLAS and cuDNN version their symbols with their sonames, and PyTorch asks for those versions.
VERSIONED := -Wl,--default-symver
link = $(CC) -shared $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) -o $@.new -Wl,-soname,$(@F) -Wl,-z,defs \
    -Wl,--version-script,$(filter %.map,$^) -pthread -ldl $1 && $(publish)
CLIENT := $(call objects,common/client.c) common/exports.map

DRIVER := $(call objects,driver/*.c images/*.c data/*.c) $(OUT)/objects/libcuda.unmodelled.o
$(OUT)/libcuda.so.1: $(DRIVER) common/exports.map
	$(call link,$(SYMBOLIC) -lzstd)

$(OUT)/old/libcuda.so.1: $(DRIVER) driver/old_exports.map
	@mkdir -p $(@D)
	$(call link,$(SYMBOLIC) -lzstd)

$(OUT)/libcuda.so: | $(OUT)/libcuda.so.1
	ln -sf libcuda.so.1 $@

$(OUT)/libcudart.so.$(MAJOR): $(call objects,runtime/*.c) $(CLIENT) $(OUT)/objects/libcudart.unmodelled.o
	$(call link,$(SYMBOLIC) $(VERSIONED))

$(OUT)/libcublas.so.$(MAJOR): $(call objects,cublas/cublas.c cublas/product.c) $(CLIENT) $(OUT)/objects/libcublas.unmodelled.o
	$(call link,$(SYMBOLIC) $(VERSIONED))

$(OUT)/libcublasLt.so.$(MAJOR): $(call objects,cublas/cublas_lt.c cublas/product.c) $(CLIENT) \
    $(OUT)/objects/libcublasLt.unmodelled.o
	$(call link,$(SYMBOLIC) $(VERSIONED))

$(OUT)/libcudnn.so.9: $(call objects,cudnn/*.c) $(CLIENT) $(OUT)/objects/libcudnn.unmodelled.o
	$(call link,$(SYMBOLIC) $(VERSIONED))

$(OUT)/libnccl.so.2: $(call objects,nccl/*.c) $(CLIENT) $(OUT)/objects/libnccl.unmodelled.o
	$(call link)

$(OUT)/libnvidia-ml.so.1: $(call objects,nvml/*.c) common/exports.map
	$(call link)

# No run path: the program takes whichever libcuda.so.1 the machine offers.
$(OUT)/conformance: $(call objects,conformance/*.c) | $(OUT)/libcuda.so
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@.new -L$(OUT) -lcuda -pthread -ldl && $(publish)

-include $(wildcard $(OUT)/objects/*/*.d)
