/*
 * The tree that the grammar builds for expressions, queries and DML.  Names are already folded
 * (td_name_fold); locations are byte offsets in the request.  Translation never changes a tree.
 */
#ifndef TD_DIALECT_TREE_H
#define TD_DIALECT_TREE_H

#include "nodes/pg_list.h"

#include "src/dialect/datatype.h"

typedef struct TdExpr TdExpr;
typedef struct TdQuery TdQuery;

/* [database.]object */
typedef struct TdName
{
	const char *schema; /* or NULL */
	const char *name;
	const char *written_schema;
	const char *written_name;
	int location;
} TdName;

typedef enum TdExprKind
{
	TD_EXPR_NULL,
	TD_EXPR_LITERAL,	/* text, type; datetimes and intervals keep their quoted text */
	TD_EXPR_COLUMN,		/* names: one part or more; text: the last as written */
	TD_EXPR_STAR,		/* names: the qualifier, or NIL */
	TD_EXPR_VARIABLE,	/* :text, with further parts in names */
	TD_EXPR_PARAMETER,	/* number */
	TD_EXPR_DEFAULT,	/* DEFAULT, or DEFAULT(args[0]) */
	TD_EXPR_NEGATE,		/* args[0] */
	TD_EXPR_ARITHMETIC, /* text: + - * / MOD **; two args; type: (a - b) DAY */
	TD_EXPR_CONCAT,		/* two args or more */
	TD_EXPR_COMPARE,	/* text: = <> < <= > >=; two args */
	TD_EXPR_QUANTIFIED, /* args[0] text ANY|ALL (other args, or query); text may be LIKE */
	TD_EXPR_LIKE,		/* two args, escape */
	TD_EXPR_BETWEEN,	/* three args */
	TD_EXPR_IS_NULL,	/* args[0] */
	TD_EXPR_AND,		/* two args or more */
	TD_EXPR_OR,
	TD_EXPR_NOT,
	TD_EXPR_EXISTS,	  /* query */
	TD_EXPR_SUBQUERY, /* query */
	TD_EXPR_ROW,	  /* (args) */
	TD_EXPR_CASE,	  /* operand or NULL; args: WHEN, THEN, ... [, ELSE] */
	TD_EXPR_CAST,	  /* args[0], type (maybe attributes only), style, text: NAMED or NULL */
	TD_EXPR_FUNCTION, /* text: the folded name; names: its schema; args; window */
	TD_EXPR_METHOD,	  /* args[0].text(other args) */
	TD_EXPR_RANGE_N,  /* operand; args: TdRangeSpec; unmatched */
	TD_EXPR_CASE_N,	  /* args; unmatched */
	TD_EXPR_GROUPING  /* text: ROLLUP, CUBE or GROUPING SETS; args */
} TdExprKind;

typedef enum TdCastStyle
{
	TD_CAST_EXPLICIT, /* CAST(x AS type) */
	TD_CAST_TERADATA, /* x (type) */
	TD_CAST_IMPLICIT, /* an operand or argument */
	TD_CAST_ASSIGN,	  /* into a column, parameter or variable */
	TD_CAST_TRY		  /* TRYCAST */
} TdCastStyle;

/* The trailing options of RANGE_N and CASE_N. */
typedef enum TdUnmatched
{
	TD_UNMATCHED_NONE,
	TD_UNMATCHED_NO_MATCH, /* NO RANGE */
	TD_UNMATCHED_UNKNOWN,  /* UNKNOWN */
	TD_UNMATCHED_TOGETHER, /* NO RANGE OR UNKNOWN */
	TD_UNMATCHED_APART	   /* NO RANGE, UNKNOWN */
} TdUnmatched;

/* start [AND end] [EACH size]; an asterisk is a TD_EXPR_STAR */
typedef struct TdRangeSpec
{
	TdExpr *start;
	TdExpr *end;
	TdExpr *size;
} TdRangeSpec;

typedef enum TdNullsOrder
{
	TD_NULLS_LOWEST,
	TD_NULLS_FIRST,
	TD_NULLS_LAST
} TdNullsOrder;

typedef struct TdSortKey
{
	TdExpr *expr;
	bool descending;
	bool direction_written;
	TdNullsOrder nulls;
} TdSortKey;

typedef struct TdWindow
{
	List *partition;	/* TdExpr */
	List *order;		/* TdSortKey */
	TdExpr *reset_when; /* or NULL */
	const char *frame;	/* "ROWS BETWEEN ... AND ...", or NULL */
} TdWindow;

struct TdExpr
{
	TdExprKind kind;
	int location; /* where errors point */
	int start;	  /* the expression's bytes in the request */
	int end;
	int height; /* levels of the tree below and including this node */
	const char *text;
	List *names;		 /* char * */
	List *written_names; /* COLUMN: the same as written, since JSON keys keep their case */
	List *args;			 /* TdExpr */
	TdExpr *operand;
	TdExpr *escape;
	TdQuery *query;
	TdType type;
	TdCastStyle style;
	TdUnmatched unmatched;
	int number;
	bool negated; /* NOT LIKE, NOT BETWEEN, IS NOT NULL */
	bool all;	  /* ALL, not ANY */
	bool distinct;
	bool ignore_nulls;
	bool quoted; /* COLUMN: never a built-in value such as DATE */
	List *order; /* TdSortKey: WITHIN GROUP, XMLAGG, and the old OLAP functions */
	TdWindow *window;
};

typedef struct TdSelectItem
{
	TdExpr *expr;
	const char *alias; /* or NULL */
	const char *written_alias;
} TdSelectItem;

typedef enum TdFromKind
{
	TD_FROM_TABLE,
	TD_FROM_QUERY,
	TD_FROM_JOIN,
	TD_FROM_FUNCTION,
	TD_FROM_OPERATOR,
	TD_FROM_PIVOT,
	TD_FROM_UNPIVOT
} TdFromKind;

typedef struct TdFrom
{
	TdFromKind kind;
	int location;
	TdName table;
	TdQuery *query;
	TdExpr *function;
	List *options; /* OPERATOR, whose name is in table: its USING clauses, as calls (TdExpr) */
	const char *alias;
	List *columns;		 /* char *: names given to the columns */
	List *column_types;	 /* TdType *: RETURNS of a table function */
	const char *join;	 /* INNER, LEFT, RIGHT, FULL or CROSS */
	struct TdFrom *left; /* also the input of an operator, PIVOT or UNPIVOT */
	struct TdFrom *right;
	TdExpr *condition;
	List *measures;		 /* PIVOT: aggregates; UNPIVOT: value columns; TdSelectItem */
	List *pivot_columns; /* TdExpr: after FOR */
	List *pivot_values;	 /* TdSelectItem: after IN */
	bool include_nulls;
} TdFrom;

typedef struct TdCommonTable
{
	const char *name;
	List *columns; /* char * */
	TdQuery *query;
	bool recursive; /* it may name itself */
	int location;
} TdCommonTable;

/* WHEN condition THEN sizes; the plain form and ELSE have no condition */
typedef struct TdSampleStratum
{
	TdExpr *condition;
	List *sizes; /* TdExpr */
} TdSampleStratum;

/* EXPAND ON period AS name [BY step | BY ANCHOR [PERIOD] anchor] [FOR within] */
typedef struct TdExpand
{
	TdExpr *period;
	const char *name;
	TdExpr *step;
	const char *anchor;
	bool anchor_period;
	TdExpr *within;
} TdExpand;

struct TdQuery
{
	int location;
	List *with;	 /* TdCommonTable */
	List *order; /* TdSortKey */

	/* A set operation, when there are branches. */
	List *branches;	 /* TdQuery */
	List *operators; /* char *: "UNION ALL" and the like, one between each two branches */

	bool distinct;
	TdExpr *top;
	bool top_percent;
	bool top_ties;
	bool normalize;
	bool overlaps_only; /* NORMALIZE leaves periods apart that only meet */
	List *items;		/* TdSelectItem */
	List *into;			/* TdExpr, COLUMN or VARIABLE; translation leaves it to the caller */
	List *from;			/* TdFrom */
	TdExpr *where;
	List *group; /* TdExpr */
	TdExpr *having;
	TdExpr *qualify;
	List *sample; /* TdSampleStratum */
	bool sample_replacement;
	TdExpand *expand;
};

/* column = value, in SET */
typedef struct TdAssignment
{
	const char *column;
	TdExpr *value;
	int location;
} TdAssignment;

typedef enum TdChangeKind
{
	TD_CHANGE_INSERT,
	TD_CHANGE_UPDATE,
	TD_CHANGE_DELETE,
	TD_CHANGE_MERGE
} TdChangeKind;

/* INSERT, UPDATE, DELETE or MERGE, or one WHEN of a MERGE, which has no target. */
typedef struct TdChange
{
	TdChangeKind kind;
	int location;
	List *with;			/* TdCommonTable */
	TdFrom *target;		/* a TD_FROM_TABLE */
	List *from;			/* TdFrom: the other tables; MERGE: the source */
	TdExpr *where;		/* MERGE: ON; a WHEN: its AND */
	const char *cursor; /* WHERE CURRENT OF */
	List *columns;		/* INSERT: TdExpr of kind COLUMN */
	List *rows;			/* INSERT: lists of TdExpr; NIL with no query is DEFAULT VALUES */
	TdQuery *query;
	List *assignments; /* TdAssignment */
	List *actions;	   /* TdChange: the WHENs of a MERGE, or the INSERT after an UPDATE's ELSE */
} TdChange;

#endif
