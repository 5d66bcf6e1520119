/*
 * Runs the property tests:  property FIXTURES [--write-fixtures]
 */
#include "postgres.h"

#include "test/property/property.h"
#include "test/property/samples.h"
#include "test/property/server.h"

int property_seed;

static int passed;
static int failed;

void
check_property(const char *name, bool (*property)(void), int cases)
{
	bool holds = true;

	for (property_seed = 0; property_seed < cases && holds; property_seed++)
	{
		sample_seed(property_seed);
		holds = property();
		test_reset_memory();
		if (!holds)
			printf("FAILED: %s, with seed %d\n", name, property_seed);
	}
	passed += holds;
	failed += !holds;
}

int
main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[2], "--write-fixtures") == 0)
		write_fixtures(argv[1]);
	else if (argc != 2)
	{
		fprintf(stderr, "usage: %s FIXTURES [--write-fixtures]\n", argv[0]);
		return 2;
	}
	check_decimals();
	check_codecs();
	check_containers(argv[1]);
	printf("%d passed, %d failed\n", passed, failed);
	return failed > 0;
}
