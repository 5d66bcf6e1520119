/*
 * A property is a function that draws its case from the seeded generator and returns whether the
 * property holds for it.
 */
#ifndef TD_TEST_PROPERTY_H
#define TD_TEST_PROPERTY_H

#define EXPECT(condition)                                                                          \
	do                                                                                             \
	{                                                                                              \
		if (!(condition))                                                                          \
		{                                                                                          \
			printf("%s:%d: %s\n", __FILE__, __LINE__, #condition);                                 \
			return false;                                                                          \
		}                                                                                          \
	} while (0)

/* Tries seeds 0 to cases - 1, and counts as one test. */
extern void check_property(const char *name, bool (*property)(void), int cases);

/* Of the case in hand. */
extern int property_seed;

extern void check_codecs(void);
extern void check_decimals(void);
extern void check_containers(const char *fixtures);

/* Writes the fixtures of the current format version, which are then never written again. */
extern void write_fixtures(const char *fixtures);

#endif
