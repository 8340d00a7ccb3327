$(BUILD)/programs/libcalls.so: $(BUILD)/programs/libc10.so
$(BUILD)/programs/libcalls.so: private PROGRAM_FLAGS += -O2
$(BUILD)/programs/libcalls.so: private PROGRAM_LIBS += -L$(BUILD)/programs -lc10 -Wl,-rpath,'$$ORIGIN'
$(BUILD)/programs/libidle_driver.so: private PROGRAM_FLAGS += -O2
