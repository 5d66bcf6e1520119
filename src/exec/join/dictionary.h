/*
 * Dictionaries for the string columns of a join table.
 */
#ifndef TD_EXEC_JOIN_DICTIONARY_H
#define TD_EXEC_JOIN_DICTIONARY_H

#include "src/exec/join/shape.h"

/* Gives the rows a field for each code, if the join is expected to repeat them often. */
extern void td_join_dictionary_plan(TdJoinShape *shape, const TdJoinSpool *spool);

/* For a table in memory: one process creates them, and all add rows.  One that fills up is not
 * used. */
extern void td_join_dictionary_create(const TdJoinShape *shape);
extern void td_join_dictionary_add(const TdJoinShape *shape, char *rows, int count);

/* A stored column of the given rows, in dictionary form if it has been encoded. */
extern const TdVector *td_join_dictionary_vector(const TdJoinShape *shape, int place,
												 char *const *rows, int count, TdArena *arena);

#endif
