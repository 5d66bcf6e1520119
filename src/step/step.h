/*
 * The step plan: what the planner hands to the AMPs.
 *
 * A step is a pipeline, source -> operators -> spool.  A spool is whatever a step fills: plain
 * rows, a join table, groups, sorted rows.  Several steps may fill one spool of any kind
 * (UNION ALL); it is complete when the last of them ends.  A step starts once every spool that it
 * reads, probes or names in a filter or Param is complete, so independent steps overlap.
 *
 * Steps, spools, columns and keys are numbered from 1.  Expressions are PostgreSQL Expr trees, with
 * operator functions filled in, over the columns that enter the operator:
 *
 *	Var					column varattno; varno is ignored
 *	Param, PARAM_EXTERN	the paramid-th value given when the run starts
 *	Param, PARAM_EXEC	the value of spool paramid, a TdScalarSpool
 *
 * In a distributed plan each step runs either on the PE or on every node of the plan.  A spool is
 * filled and used at one of these two sites, and each node has an instance of its own; only a
 * TdExchangeSpool joins them.  src/dispatch/run.h runs such a plan.
 *
 * Every struct here is an ExtensibleNode, so copyObject, equal and nodeToString work on plans.
 * Running a plan never changes it.
 */
#ifndef TD_STEP_STEP_H
#define TD_STEP_STEP_H

#include "nodes/extensible.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

typedef enum TdNodeKind
{
	TD_TdPlan,
	TD_TdStep,
	TD_TdHashKey,
	TD_TdSortKey,
	TD_TdJoinFilter,

	/* Sources */
	TD_TdTableScan,
	TD_TdSpoolScan,
	TD_TdValues,
	TD_TdFeed,

	/* Operators */
	TD_TdSelect,
	TD_TdProject,
	TD_TdProbe,
	TD_TdExpand,
	TD_TdRepeat,
	TD_TdNumber,

	/* Spools */
	TD_TdRowSpool,
	TD_TdScalarSpool,
	TD_TdJoinSpool,
	TD_TdGroupSpool,
	TD_TdSortSpool,
	TD_TdWindowSpool,
	TD_TdExchangeSpool,
	TD_TdInboxSpool,
	TD_TdSieveSpool
} TdNodeKind;

#define TD_NODE_KINDS (TD_TdSieveSpool + 1)

typedef struct TdNode
{
	ExtensibleNode node;
	TdNodeKind kind;
	double rows; /* estimate of the rows that a source, operator or spool gives */
} TdNode;

#define td_step_make(type) ((type *) td_step_make_node(TD_##type))
#define td_step_is(pointer, type) (((const TdNode *) (pointer))->kind == TD_##type)

/* A key of a join or of groups. */
typedef struct TdHashKey
{
	TdNode base;
	Expr *expr;
	Oid equality; /* a hashable operator whose two inputs have one type */
	Oid collation;
	bool nulls_equal; /* joins only: IS NOT DISTINCT FROM.  NULLs always group together */
} TdHashKey;

typedef struct TdSortKey
{
	TdNode base;
	int column;
	Oid sort_operator;
	Oid equality;
	Oid collation;
	bool nulls_first;
} TdSortKey;

/* Lets a scan drop rows whose value cannot be among the values of one key of a join spool. */
typedef struct TdJoinFilter
{
	TdNode base;
	int spool;
	int key;
	Expr *expr; /* over the scan's columns; it must not be able to raise an error */

	/*
	 * The scan is on the nodes, and needs the keys of all instances of the spool, or of the PE's.
	 * That costs as much as duplicating the key's column.
	 */
	bool global;
} TdJoinFilter;

/* Reads a tdext or heap table.  The caller holds the lock and has checked privileges. */
typedef struct TdTableScan
{
	TdNode base;
	Oid relid;
	double table_rows;	/* estimate, before quals */
	List *columns;		/* Vars whose varattno is the table's attribute number */
	List *quals;		/* implicitly ANDed, over positions in columns */
	List *join_filters; /* TdJoinFilter */
	List *outputs;		/* integers: the positions in columns that leave the scan */

	/*
	 * On the nodes, relid is the shell, and only gives the value of tableoid; ctids are global.  A
	 * node reads the slices that it serves, which may be none.
	 */
	int64 storage;
	List *slices;  /* integers */
	List *servers; /* integers: the node that serves each */
	List *shards;  /* in a node's own part: the relation of each slice */
} TdTableScan;

/*
 * Reads a row, group, sort, window or exchange spool.  Only a row spool, or an exchange that is no
 * gather, may be read by several steps.  Rows keep the order of a sort spool through filters,
 * projections and row spools, but not through joins.
 */
typedef struct TdSpoolScan
{
	TdNode base;
	int spool;
} TdSpoolScan;

typedef struct TdValues
{
	TdNode base;
	List *rows; /* for each row, a list of Expr without Vars; NIL is a row without columns */
} TdValues;

/*
 * Rows that the leader takes from a core plan.  Such steps run first, before parallel mode; one
 * that needs another spool makes the whole plan serial.
 */
typedef struct TdFeed
{
	TdNode base;
	int feed;	   /* passed to TdRunInput.fetch */
	List *columns; /* Vars whose varattno is the position in the fetched slot */
} TdFeed;

typedef struct TdSelect
{
	TdNode base;
	List *quals; /* implicitly ANDed */
} TdSelect;

typedef struct TdProject
{
	TdNode base;
	List *exprs;
} TdProject;

/* The left side is the stream of rows that probes; the right side is the join spool. */
typedef enum TdJoinKind
{
	TD_JOIN_INNER,
	TD_JOIN_LEFT,
	TD_JOIN_RIGHT,
	TD_JOIN_FULL,
	TD_JOIN_SEMI,		/* left rows that have a match */
	TD_JOIN_ANTI,		/* left rows that have none */
	TD_JOIN_RIGHT_SEMI, /* right rows that have a match */
	TD_JOIN_RIGHT_ANTI, /* right rows that have none */
	TD_JOIN_MARK,		/* every left row, and a boolean that says whether it has a match */
	TD_JOIN_SINGLE		/* as LEFT, but a second match raises a cardinality violation */
} TdJoinKind;

/*
 * Joins the stream to a join spool, which no other probe uses.  The residual and outputs see the
 * left columns, then the spool's columns, then (outputs only) the mark.
 */
typedef struct TdProbe
{
	TdNode base;
	TdJoinKind join;
	int spool;

	/*
	 * One Expr for each key of the spool, of that key's type; integers of different widths may
	 * meet without a cast.  With no keys, every pair of rows is tested.
	 */
	List *keys;
	List *residual; /* implicitly ANDed; part of the join condition */
	List *outputs;	/* integers: the columns that leave the join */

	/*
	 * For ANTI and MARK with one key and no residual: NULLs count as in NOT IN and IN.  Other
	 * NOT IN joins put "(a = b) IS NOT FALSE" in the residual.
	 */
	bool null_aware;
} TdProbe;

/* Gives each row once for each projection: grouping sets, and several DISTINCT aggregates. */
typedef struct TdExpand
{
	TdNode base;
	List *projections; /* lists of Expr, alike in length and types */
} TdExpand;

/* Gives each row as many times as a bigint says: INTERSECT ALL and EXCEPT ALL, above counts. */
typedef struct TdRepeat
{
	TdNode base;
	Expr *count;
} TdRepeat;

/* Adds a bigint column with a value that no other row of the run gets, on any instance. */
typedef struct TdNumber
{
	TdNode base;
} TdNumber;

/* What all spools have. */
typedef struct TdSpool
{
	TdNode base;
	List *inputs; /* an Expr, usually a Var, with the type of each column that enters */

	/* Set by part.h: when it can be created, and when it is complete. */
	int first_phase;
	int phase;
} TdSpool;

typedef struct TdRowSpool
{
	TdSpool spool;
} TdRowSpool;

/* One column.  Its value is NULL without rows; with several, using it is an error. */
typedef struct TdScalarSpool
{
	TdSpool spool;
} TdScalarSpool;

typedef struct TdJoinSpool
{
	TdSpool spool; /* its columns are those that enter; it stores only those that the probe uses */
	List *keys;	   /* TdHashKey */
} TdJoinSpool;

/* Gives the keys, then the aggregates.  Without keys it gives exactly one row. */
typedef struct TdGroupSpool
{
	TdSpool spool;
	List *keys;		  /* TdHashKey */
	List *aggregates; /* Aggref as parsed, each accepted by td_aggregate_supported() */
} TdGroupSpool;

/* Gives its input in order.  With a count it is a top-N, and with no keys a plain limit. */
typedef struct TdSortSpool
{
	TdSpool spool;
	List *keys;	  /* TdSortKey */
	Expr *offset; /* bigint expressions without Vars, or NULL */
	Expr *count;
} TdSortSpool;

/* Gives its input columns, then the functions, which share one window. */
typedef struct TdWindowSpool
{
	TdSpool spool;
	List *partition_keys; /* TdSortKey */
	List *order_keys;	  /* TdSortKey */
	Node *clause;		  /* the WindowClause, for its frame; offsets hold no Vars */
	List *functions;	  /* WindowFunc */
} TdWindowSpool;

typedef enum TdMovement
{
	TD_MOVE_REDISTRIBUTE, /* each row to one node, by the row hash of its keys */
	TD_MOVE_BY_SLICE, /* each row to the server of the slice in its one key, a global TID or NULL */
	TD_MOVE_DUPLICATE, /* each row to every node */
	TD_MOVE_GATHER,	   /* from the nodes to the PE, as that asks for rows */
	TD_MOVE_HOT		   /* see part.h */
} TdMovement;

/*
 * Moves rows.  The steps that fill it are all on the PE or all on the nodes; those that read it are
 * on the nodes, unless it gathers.  The types of its columns must be portable.
 */
typedef struct TdExchangeSpool
{
	TdSpool spool;
	TdMovement movement;

	/*
	 * Integers: columns, each hashed under the collation of its Expr in inputs.  Without any, a
	 * redistribution deals batches out in turn.
	 */
	List *keys;
	int layout;	   /* its id */
	List *servers; /* integers: the node for each of the layout's slices, in their order */

	/* TdSortKey: a gather merges.  One step fills it, and keeps that order from a sort spool. */
	List *order;

	/*
	 * For a redistribution between nodes whose rows only go on to probe the join spool hot_join,
	 * in a join that marks no right rows (INNER, LEFT, SEMI, ANTI, MARK, SINGLE).  The spool's rows
	 * must lie where this exchange would send them by the expressions hot_keys.  A node that meets
	 * a key very often then keeps those rows, and is sent the spool's rows for the key, so the
	 * join's result is not placed by any key.  It costs a copy of the spool's rows unless they come
	 * straight from an exchange.  The spool then depends on this exchange, so only global filters
	 * may name it in the steps that lead here.
	 */
	int hot_join;
	List *hot_keys;

	/* Set by part.h. */
	List *owners; /* integers in pairs: the end of a run of cells or slices, and its node */
	int inbox;
	int hot_inbox; /* of the hot row hashes, which a redistribution sends and TD_MOVE_HOT reads */
} TdExchangeSpool;

/* Made by part.h: the receiving half of an exchange, which no step fills. */
typedef struct TdInboxSpool
{
	TdSpool spool;
	int exchange;
	TdMovement movement;
	bool from_pe;
	List *order; /* on the PE: the gather's */
	List *after; /* on the PE, integers: the exchanges that must have been sent first */
} TdInboxSpool;

/* Made by part.h: its one column as a sieve, for a global TdJoinFilter. */
typedef struct TdSieveSpool
{
	TdSpool spool;
	Oid equality;
	Oid collation;
} TdSieveSpool;

typedef struct TdStep
{
	TdNode base;
	TdNode *source;
	List *operators;
	int spool; /* the spool that it fills */
	bool on_nodes;
	int phase; /* set by part.h */
} TdStep;

typedef struct TdPlan
{
	TdNode base;
	List *steps;  /* TdStep; each comes after the steps whose spools it needs */
	List *spools; /* TdSpool */
	int result;	  /* a row spool that no step reads; it is bypassed when streaming is faster */
	bool serial;  /* some expression or table is not for workers */
	bool partial; /* the caller may well stop early, as under LIMIT or EXISTS */
	List *nodes;  /* integers, ascending: the nodes that take part; NIL unless it is distributed */

	/* Set by part.h, which may also leave a part without a result. */
	int site;	   /* the node whose part this is; 0 on the PE */
	List *gathers; /* integers: row spools like the result, which the PE reads */
} TdPlan;

/* Registers the node types; called once, when the library is loaded. */
extern void td_step_init(void);

/* A zeroed node; use td_step_make(). */
extern TdNode *td_step_make_node(TdNodeKind kind);

/*
 * A copy of a step plan node and of the nodes under it, with each expression replaced by
 * what the mutator returns for it.
 */
extern TdNode *td_step_mutate(const TdNode *node, Node *(*mutator)(Node *, void *), void *context);

static inline TdSpool *
td_step_spool(const TdPlan *plan, int number)
{
	return (TdSpool *) list_nth(plan->spools, number - 1);
}

/* Whether a step of the PE's part takes its rows from the nodes. */
static inline bool
td_step_gathers(const TdPlan *plan, const TdStep *step)
{
	return plan->site == 0 && td_step_is(step->source, TdSpoolScan) &&
		   td_step_is(td_step_spool(plan, ((TdSpoolScan *) step->source)->spool), TdInboxSpool);
}

#endif
