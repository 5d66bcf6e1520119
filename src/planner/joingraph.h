/*
 * A tree of joins taken apart: its leaves, and the conditions between them.
 */
#ifndef TD_PLANNER_JOINGRAPH_H
#define TD_PLANNER_JOINGRAPH_H

#include "src/planner/estimate.h"
#include "src/planner/exprs.h"

#define TD_MAX_JOIN_LEAVES 64

typedef uint64 TdLeafSet;

#define TD_LEAF(index) (UINT64CONST(1) << (index))

/*
 * The right side of a left, semi, anti or mark join is a dependent leaf.  It joins only on its own,
 * to a set that holds the leaves that its condition mentions.
 */
typedef struct TdLeaf
{
	TdRel *rel;
	Bitmapset *columns;
	TdRel *join; /* of a dependent leaf */
	TdLeafSet requires;
	TdMatch match;
	bool hashed;	   /* its join has a key */
	double *composite; /* by earlier leaf: the correction for a key of several columns with it */
} TdLeaf;

typedef struct TdClassMember
{
	Expr *expr;
	int leaf;
	double values; /* over how many its rows are taken to be spread */
} TdClassMember;

/* Expressions that are all equal, at most one from each leaf. */
typedef struct TdClass
{
	Oid opno;
	Oid collation;
	List *members; /* TdClassMember */
	TdLeafSet leaves;
} TdClass;

typedef struct TdCondition
{
	Expr *qual;
	TdLeafSet leaves;
	double selectivity;
	bool hashed;
} TdCondition;

typedef struct TdJoinGraph
{
	TdPlanning *planning;
	int count;
	TdLeaf leaves[TD_MAX_JOIN_LEAVES];
	TdLeafSet dependent;
	List *classes;
	List *conditions;
} TdJoinGraph;

/* Whether td_join_graph() takes the node apart. */
extern bool td_join_graph_absorbs(const TdRel *rel);

/* Each leaf is replaced by what `prepare` returns for it, which must be estimated. */
extern TdJoinGraph *td_join_graph(TdPlanning *planning, TdRel *rel,
								  TdRel *(*prepare)(TdPlanning *, TdRel *) );

extern double td_join_graph_rows(const TdJoinGraph *graph, TdLeafSet set);

/* The conditions that are first decided when two sets meet; not a dependent leaf's own. */
extern List *td_join_graph_quals(const TdJoinGraph *graph, TdLeafSet left, TdLeafSet right);

#endif
