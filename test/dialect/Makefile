# The library for fuzzing: the dialect and the types with sanitizers, and the rest as already built.
# Needs REPO, BUILD (the directory of that build) and PG_CONFIG.

CC = clang-14
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=undefined
CFLAGS = -Wno-ignored-attributes -O1 -g -fPIC -fwrapv -fno-strict-aliasing -D_GNU_SOURCE $(SANITIZE) -fsanitize=fuzzer-no-link \
	-I$(REPO) -I$(shell $(PG_CONFIG) --includedir-server) -idirafter $(REPO)/src/compat/stub

ALL := $(patsubst $(REPO)/%.c,%.o,$(wildcard $(addprefix $(REPO)/src/,*.c */*.c */*/*.c)))
CHECKED := $(filter src/dialect/% src/types/%,$(ALL)) test/dialect/fuzz.o
PLAIN := $(addprefix $(BUILD)/,$(filter-out $(CHECKED) src/cli/%,$(ALL)))
FUZZER := $(shell $(CC) -print-file-name=libclang_rt.fuzzer_no_main-$(shell uname -m).a)

all: tdext.so early.so

# Starts the sanitizer before any other library's constructor; under one that holds the C library's
# locale lock, as p11-kit's does, it would deadlock.
early.so:
	$(CC) -shared -shared-libasan -fsanitize=address -fPIC -Wl,-z,initfirst -o $@ -x c /dev/null

tdext.so: $(CHECKED) $(PLAIN)
	$(CC) -shared -shared-libasan $(SANITIZE) -o $@ $^ $(FUZZER) -lstdc++ -lzstd -lm \
		-Wl,-Bsymbolic-functions,--wrap=palloc,--wrap=palloc0,--wrap=repalloc,--wrap=pfree

$(CHECKED): %.o: $(REPO)/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(CHECKED:.o=.d)
