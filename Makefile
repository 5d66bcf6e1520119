# PGXS build of the extension, and the entry points that set up a private instance.

srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
STANDALONE := demo demo-stop test test-assert test-core test-long bench lint format

ifneq (,$(filter $(STANDALONE),$(MAKECMDGOALS)))

# These run before any server header is installed, so they must not include PGXS.
.PHONY: $(STANDALONE)
demo:
	@$(srcdir)/scripts/demo.sh start
demo-stop:
	@$(srcdir)/scripts/demo.sh stop
test:
	@$(srcdir)/scripts/dev.sh test
test-assert:
	@TDEXT_PG=assert $(srcdir)/scripts/dev.sh test
test-core:
	@$(srcdir)/test/core/run.sh
test-long:
	@$(srcdir)/scripts/dev.sh long $(SUITES)
bench:
	@$(srcdir)/test/bench/run.sh $(SUITES)
lint:
	@$(srcdir)/scripts/lint.sh
format:
	@$(srcdir)/scripts/lint.sh format

else

PG_CONFIG ?= pg_config
relative = $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(srcdir)/$(1))))
names = $(basename $(notdir $(call relative,$(1))))

MODULE_big = tdext
SOURCES := src/tdext.c $(call relative,src/*/*.c) $(call relative,src/*/*/*.c)
OBJS = $(patsubst %.c,%.o,$(filter-out src/cli/%,$(SOURCES)))
EXTENSION = tdext
DATA_built = tdext--1.0.sql
INSTALL_PARTS = $(sort $(wildcard $(srcdir)/sql/install/*.sql))
CLI_OBJS = $(patsubst %.c,%.o,$(filter src/cli/%,$(SOURCES)))
SCRIPTS_built = tdext
EXTRA_CLEAN = $(OBJS:.o=.d) $(CLI_OBJS) $(CLI_OBJS:.o=.d)

REGRESS = setup $(filter-out setup,$(call names,sql/*.sql))
REGRESS_OPTS = --inputdir=$(srcdir) --load-extension=tdext --encoding=UTF8
ISOLATION = $(call names,test/isolation/specs/*.spec)
ISOLATION_OPTS = --inputdir=$(srcdir)/test/isolation --load-extension=tdext --encoding=UTF8

# pg_regress makes a database without nodes, so on a cluster the suites run in one that exists.
ifdef CLUSTER_DATABASE
REGRESS_OPTS += --use-existing
ISOLATION_OPTS += --use-existing
override CONTRIB_TESTDB = $(CLUSTER_DATABASE)
override ISOLATION_TESTDB = $(CLUSTER_DATABASE)
endif

PG_CPPFLAGS = -I$(srcdir) -idirafter $(includedir) -idirafter $(srcdir)/src/compat/stub $(if $(PORTABLE),-DTD_PORTABLE)
SHLIB_LINK = -L$(libdir) -lpq -lzstd -Wl,-Bsymbolic-functions
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A server built by conda-forge names a cross compiler that only its builders have, and a warning
# that gcc knows only from release 14.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
ifeq (,$(shell command -v $(firstword $(CC))))
CC = gcc
endif
override CFLAGS += -Wno-declaration-after-statement -fno-semantic-interposition \
	$(if $(WERROR),-Werror)
ifeq (,$(findstring --enable-cassert,$(configure_args)))
src/codec/%.o src/vector/%.o src/exec/%.o: override CFLAGS += -O3
endif

%.o: %.c
	@$(MKDIR_P) $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

$(DATA_built): $(INSTALL_PARTS) $(srcdir)/sql/install
	cat $(INSTALL_PARTS) >$@

# The program is a plain libpq client.  PGXS installs it as it would a script.
$(CLI_OBJS): override CPPFLAGS := -D_GNU_SOURCE -I$(srcdir) -I$(includedir)
tdext: $(CLI_OBJS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -L$(libdir) -lpq -ledit -lzstd -lm

ifdef CLUSTER_DATABASE
.PHONY: prepare-cluster
installcheck: prepare-cluster
prepare-cluster:
	'$(bindir)/psql' -Xq -v ON_ERROR_STOP=1 -d '$(CLUSTER_DATABASE)' <$(srcdir)/test/prepare_cluster.sql
endif

# Optional: links under the names of Teradata's utilities, so that "bteq < job.btq" works.
.PHONY: install-links
install-links:
	for name in bteq fastload mload tpump fexp arcmain; do ln -sf tdext '$(DESTDIR)$(bindir)'/$$name; done

-include $(OBJS:.o=.d) $(CLI_OBJS:.o=.d)

endif
