# Seeded property tests of the codecs and the container format, which run outside a server.
#
#   check      runs them, with the vector kernels and with the portable ones
#   fuzz       builds the libFuzzer program; needs CC=clang

REPO ?= ../..
PG_CONFIG ?= pg_config
HERE := $(REPO)/test/property

PRODUCT := $(wildcard $(REPO)/src/codec/*.c $(REPO)/src/store/column*.c) $(REPO)/src/base/decimal.c \
	$(REPO)/src/store/container.c $(REPO)/src/store/container_encode.c
SUPPORT := $(addprefix $(HERE)/,server.c paged.c samples.c decoders.c)
TESTS := $(addprefix $(HERE)/,main.c test_codecs.c test_containers.c test_decimals.c)
objects = $(addprefix $(1)/,$(notdir $(patsubst %.c,%.o,$(PRODUCT) $(SUPPORT) $(2))))
vpath %.c $(sort $(dir $(PRODUCT) $(SUPPORT)))

CPPFLAGS := -D_GNU_SOURCE -I$(REPO) -isystem $(shell $(PG_CONFIG) --includedir-server) \
	-idirafter $(REPO)/src/compat/stub -MMD -MP
CFLAGS := -O1 -g -Wall -Werror -fno-strict-aliasing -fwrapv
LDLIBS := -lzstd -L$(shell $(PG_CONFIG) --pkglibdir) -L$(shell $(PG_CONFIG) --libdir) \
	-l:libpgcommon.a -l:libpgport.a -lm
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: check
check: native/property portable/property
	native/property $(HERE)/fixtures
	portable/property $(HERE)/fixtures

native/property: $(call objects,native,$(TESTS))
portable/property: $(call objects,portable,$(TESTS))
native/property portable/property:
	$(CC) -o $@ $^ $(LDLIBS)

fuzz: $(call objects,sanitized,fuzz.c)
	$(CC) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

define compile
@mkdir -p $(@D)
$(CC) $(CPPFLAGS) $(CFLAGS) $(1) -c -o $@ $<
endef

native/%.o: %.c
	$(call compile)
portable/%.o: %.c
	$(call compile,-DTD_PORTABLE)
sanitized/%.o: %.c
	$(call compile,$(SANITIZERS) -fsanitize=fuzzer-no-link)

-include $(wildcard */*.d)
