/*
 * The parts of descriptions that travel as text: expressions, definitions and storage options.
 */
#ifndef TD_DISPATCH_SHARD_TEXT_H
#define TD_DISPATCH_SHARD_TEXT_H

#include "utils/relcache.h"

#include "src/dispatch/mirror.h"

/*
 * Fixes the settings that SQL text depends on, until AtEOXact_GUC() is called with the result.
 * Both the PE and the node use the rest only in between.
 */
extern int td_shardtext_fix_settings(void);

/* An expression over the columns of a table.  It may be NULL. */
extern void td_shardtext_put_expression(StringInfo message, Relation rel, Node *expression,
										TdMirrorNeeds *needs);
extern Node *td_shardtext_get_expression(StringInfo message, Relation rel);

/* The markers that a shard has of a shell's definition. */
extern void td_shardtext_put_markers(StringInfo message, Relation rel, const List *markers,
									 TdMirrorNeeds *needs);
extern List *td_shardtext_get_markers(StringInfo message, Relation rel);

/* Options in their stored form, a text[] or 0, which are read as a list of DefElems. */
extern void td_shardtext_put_options(StringInfo message, Datum options);
extern List *td_shardtext_get_options(StringInfo message);

/* The storage options of a relation; and gives it those of a list, unless it has them. */
extern Datum td_shardtext_options_of(Oid relid);
extern void td_shardtext_set_options(Oid relid, List *options);

/* A name, which must fit a NameData. */
extern char *td_shardtext_get_name(StringInfo message);

#endif
