/*
 * The logical tree that the planner's passes work on.
 *
 * Every value has a column number that is unique in its TdPlanning, and expressions name it by a
 * Var whose varno is that number.  So expressions move between operators unchanged, and a subtree
 * is correlated exactly when it uses a column that it does not make.
 */
#ifndef TD_PLANNER_TREE_H
#define TD_PLANNER_TREE_H

#include "nodes/params.h"
#include "nodes/pathnodes.h"

#include "src/step/step.h"

/* A table that the engine scans, or anything else in FROM, which core's executor feeds to it. */
typedef struct TdOrigin
{
	Oid relid;
	bool is_tdext;
	bool is_shell;	/* its rows are on the nodes of a cluster */
	bool unsampled; /* a sample would call nodes that the scan does not need */
	Query *feed;	/* a query with the one range table entry to read; NULL for a scanned table */

	/* Core's view of a scanned table, made when an estimate first needs it. */
	PlannerInfo *root;
	RelOptInfo *info;
} TdOrigin;

typedef struct TdTreeColumn
{
	Oid type;
	int32 typmod;
	Oid collation;
	char *alias; /* of its table, or NULL */
	char *name;
	Expr *definition; /* for estimates and EXPLAIN: what it is computed from, or NULL */
	TdOrigin *origin;
	AttrNumber attno;
	bool not_null;	 /* in its table */
	double fraction; /* of its distinct values, those that pass its scan's conditions on it */
	struct TdDomain *domain; /* cached estimate */
} TdTreeColumn;

/* A tree that is computed once, and read by TD_REL_SHARED nodes or, if scalar, through a Param. */
typedef struct TdShared
{
	struct TdRel *rel;
	List *columns;
	bool scalar;
	int readers;

	/* Cached, since a tree may be reached by very many paths: 0 unknown, else 1 + the answer. */
	int may_fail;
	int restricted;

	List *conditions;  /* pushdown: for each reader, what it asks of the rows */
	bool unfiltered;   /* pushdown: some reader wants every row */
	bool used;		   /* pruning */
	Bitmapset *needed; /* pruning */
	int spool;		   /* lowering */
} TdShared;

typedef enum TdRelKind
{
	TD_REL_SCAN,	/* origin, columns, quals */
	TD_REL_VALUES,	/* exprs has a list for each row, with an expression for each column */
	TD_REL_SHARED,	/* shared; columns stand for its columns */
	TD_REL_FILTER,	/* quals */
	TD_REL_PROJECT, /* adds columns, computed by exprs */
	TD_REL_JOIN,	/* join, left, right, quals; columns holds the mark of a mark join */
	TD_REL_GROUP,	/* keys, which keep their numbers; columns, computed by Aggrefs in exprs */
	TD_REL_WINDOW,	/* keys partition, order orders; adds columns, computed by WindowFuncs */
	TD_REL_SORT,	/* order, offset, count; any may be missing */
	TD_REL_UNION,	/* branches; exprs has a list for each, with an expression for each column */
	TD_REL_EXPAND,	/* adds columns; gives a row for each list in exprs */
	TD_REL_REPEAT,	/* count */
	TD_REL_BARRIER	/* only leakproof conditions may move below it */
} TdRelKind;

typedef struct TdRel
{
	TdRelKind kind;
	struct TdRel *left; /* the input, if there is one */
	struct TdRel *right;
	List *branches;

	List *columns; /* integers: the columns that it makes */
	List *exprs;
	List *quals; /* implicitly ANDed, in the order in which they must be tested */
	List *keys;	 /* TdSortKey, holding a column number */
	List *order;

	TdOrigin *origin;
	TdShared *shared;
	bool follows; /* it wants only the rows that the tree's other reader does */

	TdJoinKind join; /* never one of the RIGHT kinds: those are build_left */
	bool null_aware; /* the one qual is "left = right", with the NULL rules of IN */
	bool build_left;

	List *sets;		/* grouping sets, as lists of column numbers, until they are expanded */
	int set_column; /* holds the number of a row's set */
	WindowClause *window;
	Expr *offset;
	Expr *count;

	Bitmapset *needed; /* pruning: the columns that are used above it */
	double rows;
	double fixed_cost;
	double stream_cost; /* the part that shrinks when a join filter drops rows in the scan */
} TdRel;

/* One attempt to turn a Query into a step plan. */
typedef struct TdPlanning
{
	ParamListInfo bound_params;
	PlannerInfo *root; /* for constant folding; collects the plan's dependencies */

	List *columns; /* TdTreeColumn, by number - 1 */
	List *shared;  /* TdShared; each after those that it uses.  A PARAM_EXEC is a position here */
	List *params;  /* what each PARAM_EXTERN stands for, as an expression of the replaced query */
	Query *checks; /* its range table has every relation that was read through */
	struct TdScope *replaced; /* binding: the level of the query being replaced */
	List *repeatable;		  /* binding: the subqueries and CTEs that have been made shared */
	bool regrouped;
	int nodes;		 /* the most that one of its tables is spread over; 0 if it reads no shell */
	List *functions; /* OIDs: those that the user must be allowed to execute */

	const char *refusal; /* why the engine cannot take the query; the tree is then meaningless */
	List *notes;		 /* String: why parts are fed by core's executor */

	TdRel *top;
	List *outputs;
} TdPlanning;

/* Records the first reason to give up.  Callers carry on, and must only avoid crashing. */
extern void td_refuse(TdPlanning *planning, const char *format, ...) pg_attribute_printf(2, 3);

extern int td_tree_add_column(TdPlanning *planning, Oid type, int32 typmod, Oid collation,
							  char *name);
extern int td_tree_column_for(TdPlanning *planning, Expr *definition);
extern Expr *td_tree_var(const TdPlanning *planning, int column);
extern List *td_tree_vars(const TdPlanning *planning, const List *columns);

static inline TdTreeColumn *
td_tree_column(const TdPlanning *planning, int column)
{
	return list_nth(planning->columns, column - 1);
}

/* The kind of a join that builds its table from the left side. */
extern TdJoinKind td_join_flipped(TdJoinKind kind);

extern TdRel *td_rel_make(TdRelKind kind, TdRel *input);
extern TdRel *td_rel_one_row(void);
extern TdRel *td_rel_filter(TdRel *input, List *quals);
extern TdRel *td_rel_join(TdJoinKind join, TdRel *left, TdRel *right, List *quals);

/* Returns a column that holds `expr`, putting a projection on *rel unless it is a column already.
 */
extern int td_rel_compute(TdPlanning *planning, TdRel **rel, Expr *expr);

/* Makes an existing column number hold `expr` above `input`. */
extern TdRel *td_rel_define(TdRel *input, int column, Expr *expr);

/* Computes `expr` as td_rel_compute() does, for a key with the given operators. */
extern TdSortKey *td_rel_key(TdPlanning *planning, TdRel **rel, Expr *expr,
							 const SortGroupClause *clause);

/* A key under the default equality of the column's type; refuses the query if there is none. */
extern TdSortKey *td_tree_key(TdPlanning *planning, int column);
extern TdSortKey *td_keys_find(const List *keys, int column);
extern Bitmapset *td_keys_columns(const List *keys);

/* Adds an aggregate or window function to a node, unless it has an equal one. */
extern Expr *td_rel_add_function(TdPlanning *planning, TdRel *rel, Expr *function);

/* Adds row_number() over a window, and returns it. */
extern Expr *td_rel_number_rows(TdPlanning *planning, TdRel **rel, List *keys, List *order);

extern TdShared *td_shared_add(TdPlanning *planning, TdRel *rel, List *columns);

/* A reader with new column numbers. */
extern TdRel *td_shared_read(TdPlanning *planning, TdShared *shared);

/* Shares *rel, and puts in its place a reader that keeps its column numbers. */
extern TdShared *td_rel_share(TdPlanning *planning, TdRel **rel);

extern List *td_rel_inputs(const TdRel *rel);

/* Replaces each input by what `pass` returns for it. */
extern void td_rel_map_inputs(TdPlanning *planning, TdRel *rel,
							  TdRel *(*pass)(TdPlanning *, TdRel *) );

/* The node's own expressions, in nested lists. */
extern List *td_rel_expressions(const TdRel *rel);
extern Bitmapset *td_rel_outputs(const TdRel *rel);

/* Whether any expression in the tree uses one of the columns. */
extern bool td_rel_uses(const TdRel *rel, const Bitmapset *columns);

/* Whether the tree uses a column that it does not make. */
extern bool td_rel_is_correlated(const TdRel *rel);
extern Bitmapset *td_rel_free_columns(const TdRel *rel);

extern bool td_rel_at_most_one_row(const TdRel *rel);

/* Whether `expr`, over the outputs of `rel`, is known never to be NULL. */
extern bool td_rel_never_null(const TdPlanning *planning, const TdRel *rel, Expr *expr);

#endif
