/*
 * Objects and values in the form in which they travel between instances, whose OIDs differ.
 *
 * Nodes have PostgreSQL's and tdext's own objects, and mirrors of those that some shard needs.
 * Every reader raises an error for a malformed message or an object that it lacks.
 */
#ifndef TD_CATALOG_PORTABLE_H
#define TD_CATALOG_PORTABLE_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"
#include "nodes/nodes.h"

/* Raises the error for a malformed message; the problem is a sentence. */
extern void td_portable_reject(const char *problem) __attribute__((noreturn));

/* A built-in object or InvalidOid travels as its four bytes, any other by name. */
extern void td_portable_put_type(StringInfo message, Oid type);
extern Oid td_portable_get_type(StringInfo message);
extern void td_portable_put_collation(StringInfo message, Oid collation);
extern Oid td_portable_get_collation(StringInfo message);
extern void td_portable_put_function(StringInfo message, Oid function);
extern Oid td_portable_get_function(StringInfo message);
extern void td_portable_put_operator(StringInfo message, Oid operator_id);
extern Oid td_portable_get_operator(StringInfo message);

/*
 * On the PE: do nodes have it?  True for the type and collation of every column of a shell, and
 * false for record and the other pseudo-types but internal and unknown.
 */
extern bool td_portable_has_type(Oid type);
extern bool td_portable_has_collation(Oid collation);

/* On the PE: do nodes have this function, aggregate or operator, and give the same answer? */
extern bool td_portable_can_call(Oid function);
extern bool td_portable_can_apply(Oid operator_id);

/*
 * The same for a whole expression or list of them, with its types and collations.  Var, Param and
 * Aggref pass if their types and functions do; a subquery or a cast to a domain does not.
 */
extern bool td_portable_can_evaluate(Node *expression);

/*
 * A value travels as its bytes in memory.  The labels of an enum have the same OIDs on all
 * instances, so they travel, compare and hash as they are.  Arrays, rows and ranges hold the OID of
 * their type: the receiver checks their structure and puts in its own.
 */
typedef struct TdPortableType
{
	Oid type; /* without domains */
	int16 length;
	bool by_value;
	char align;
	bool nested; /* an array, row, range or multirange */
} TdPortableType;

extern TdPortableType td_portable_type(Oid type);

/* A value that is not NULL.  The writer detoasts it; the result is in the current context. */
extern void td_portable_put_datum(StringInfo message, const TdPortableType *type, Datum value);
extern Datum td_portable_get_datum(StringInfo message, const TdPortableType *type);

/*
 * For other formats: makes a value of a nested type from another instance fit for use here.  Its
 * length word must be checked already.  Returns a copy in the current context.
 */
extern Datum td_portable_adopt(const TdPortableType *type, Datum value);

/* The codec of rows, in the current context.  It keeps a pointer to the descriptor. */
typedef struct TdPortableRow TdPortableRow;

extern TdPortableRow *td_portable_row(TupleDesc desc);

/*
 * The arrays are indexed by attribute number - 1, and dropped columns travel as NULL.  The two
 * descriptors may differ in their number of columns: the reader drops those that it lacks, and
 * gives the others their missing values.  Values are copied to the current context.
 */
extern void td_portable_put_row(StringInfo message, const TdPortableRow *codec, const Datum *values,
								const bool *nulls);
extern void td_portable_get_row(StringInfo message, const TdPortableRow *codec, Datum *values,
								bool *nulls);

#endif
