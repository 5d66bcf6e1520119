/*
 * Facts about, and small constructors of, the expressions in a logical tree.
 */
#ifndef TD_PLANNER_EXPRS_H
#define TD_PLANNER_EXPRS_H

#include "src/planner/tree.h"

/* A condition that a hash table can test. */
typedef struct TdEquality
{
	Expr *left;
	Expr *right;
	Oid opno; /* its inputs have one type; for integers of any width it is that of bigint */
	Oid collation;
	bool nulls_equal;
} TdEquality;

extern Bitmapset *td_expr_columns(Node *expr);
extern bool td_expr_uses(Node *expr, const Bitmapset *columns);
extern bool td_expr_within(Node *expr, const Bitmapset *columns);
extern bool td_expr_has_params(Node *expr);
extern List *td_columns_list(const Bitmapset *columns);

/* The index of a column in a list of integers, or -1. */
extern int td_columns_position(const List *columns, int column);

/* A copy of `expr` with each of `columns` replaced by the matching one of `exprs`. */
extern Node *td_expr_substitute(Node *expr, const List *columns, const List *exprs);

extern Expr *td_expr_fold(TdPlanning *planning, Expr *expr);

/* Folds a condition, factors its ORs and splits it at its ANDs. */
extern List *td_expr_conjuncts(TdPlanning *planning, Expr *condition);

/* Whether one of the conditions is the constant false or NULL. */
extern bool td_expr_rejects_all(const List *quals);

/* What is under any relabelling. */
extern Expr *td_expr_strip(Expr *expr);

/* Relabels `expr`, if need be, to have exactly the type of a column. */
extern Expr *td_expr_as_column(const TdPlanning *planning, Expr *expr, int column);

/* Whether it raises no error, short of a numeric with more than 131,072 digits. */
extern bool td_expr_is_total(Node *expr);

/* Whether it may raise an error other than the overflow of a sum or product. */
extern bool td_expr_may_fail(Node *expr);

/* Whether an expression or Query divides by what may be zero, or reads a value from text. */
extern bool td_expr_is_hazardous(Node *expr);

extern bool td_type_is_integer(Oid type);

/* Whether values that are equal under the type's default equality cannot be told apart. */
extern bool td_type_equal_is_identical(Oid type, int32 typmod, Oid collation);

extern bool td_equality_hashes(Oid opno, Oid type);
extern bool td_equality_parse(Expr *qual, TdEquality *equality);

/* As above, and arranges that equality->right, and not equality->left, is over `right`. */
extern bool td_equality_across(Expr *qual, const Bitmapset *right, TdEquality *equality);
extern Expr *td_equality_make(const TdEquality *equality);

/* Whether the equality treats as equal just what a grouping key does. */
extern bool td_equality_matches_key(Oid opno, Oid collation, const TdSortKey *key);

/* The operator for a hash table on `expr`, which is one side of the equality. */
extern Oid td_equality_operator_for(const TdEquality *equality, Expr *expr);

extern Expr *td_make_not_distinct(const TdSortKey *key, Expr *left, Expr *right);
extern Expr *td_make_bigint(int64 value);
extern Expr *td_make_cast(Expr *expr, Oid type);
extern Expr *td_make_null(Expr *like);
extern Expr *td_make_null_test(Expr *expr, NullTestType test);
extern Expr *td_make_boolean_test(Expr *expr, BoolTestType test);
extern Expr *td_make_case(Expr *condition, Expr *then, Expr *otherwise);
extern Expr *td_make_coalesce(Expr *first, Expr *second);

/* An operator of pg_catalog, for operands of exactly its types. */
extern Expr *td_make_operator(const char *name, Expr *left, Expr *right);

/* The aggregate of pg_catalog for exactly this type, or InvalidOid. */
extern Oid td_aggregate_function(const char *name, Oid type);

/* An aggregate of pg_catalog; `argument` is NULL for count(*). */
extern Aggref *td_make_aggregate(const char *name, Expr *argument, Expr *filter);

#endif
