# Builds the stand-ins into $(OUT), against NVIDIA's real headers in $(CUDA_INCLUDE).
# Each library has its own folder, so that a test can leave one out. See scripts/on-stand-in.

KERNELS := ../../cuda/kernels
CXXFLAGS := -std=c++17 -O2 -Wall -Wextra -fPIC -isystem "$(CUDA_INCLUDE)" \
	-DBUILD_DIR='"$(OUT)"' -DSOURCE_DIR='"$(CURDIR)"'
DRIVER := $(OUT)/driver/libcuda.so.1

all: $(DRIVER) $(OUT)/cufft/libcufft.so $(OUT)/nvrtc/libnvrtc.so $(OUT)/staging.so $(OUT)/cache/fresh

# What only `scripts/on-stand-in --machine-code` needs.
machine-code: all $(OUT)/real_nvrtc $(OUT)/staging.cubin

MACHINE := $(patsubst %.cpp,$(OUT)/%.o,$(wildcard machine/*.cpp))
$(MACHINE): CXXFLAGS += -fno-semantic-interposition -fvisibility-inlines-hidden -frounding-math
$(MACHINE) $(OUT)/modules.o: $(wildcard machine/*.hpp)

$(OUT)/%.o: %.cpp $(wildcard *.hpp)
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -c $< -o $@

$(DRIVER): $(addprefix $(OUT)/,device.o driver.o modules.o block.o) $(MACHINE)
	mkdir -p $(@D)
	$(CXX) -shared $^ -o $@ -Wl,-soname,libcuda.so.1,-z,nodelete

$(OUT)/cufft/libcufft.so: $(OUT)/cufft.o $(DRIVER)
	mkdir -p $(@D)
	$(CXX) -shared $^ -o $@

$(OUT)/nvrtc/libnvrtc.so: $(OUT)/nvrtc.o $(DRIVER)
	mkdir -p $(@D)
	$(CXX) -shared $^ -o $@

$(OUT)/staging.so: $(KERNELS)/staging.cu $(KERNELS)/storage.cuh compile prelude.hpp kernel.hpp | $(DRIVER)
	./compile $< 0 $@ $(DRIVER)

$(OUT)/staging.cubin: $(KERNELS)/staging.ptx
	"$(CUDA_INCLUDE)/../bin/ptxas" -arch=sm_90 $< -o $@

$(OUT)/real_nvrtc: $(OUT)/real_nvrtc.o
	$(CXX) $< -o $@

# The library's cache cannot tell that the stand-in compiler has changed.
$(OUT)/cache/fresh: compile prelude.hpp kernel.hpp
	rm -rf $(@D) && mkdir -p $(@D) && touch $@
