# Programs that use NCCL.

$(addprefix $(BUILD)/programs/,ranks cluster one_of_many): private PROGRAM_LIBS += -l:libnccl.so.2

# The same program with NCCL linked in, where no preload can come between.
programs: $(BUILD)/programs/ranks_static
$(BUILD)/programs/ranks_static: ranks.c $(PROGRAM_HEADERS) $(wildcard tests/device/nccl/*) | device $(BUILD)/programs
	$(CC) $(PROJECT_CFLAGS) $(PROGRAM_FLAGS) $< $(DEVICE)/objects/nccl/*.o $(DEVICE)/objects/common/client.o -o $@ $(PROGRAM_LIBS)
