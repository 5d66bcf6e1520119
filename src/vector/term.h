/*
 * The compiled form of an expression; for the files of this folder.
 *
 * An expression is a graph of terms, in which equal parts are one term.  A term is evaluated for
 * all the rows of a frame: the batch, or the subset of it that a conditional lets through.
 */
#ifndef TD_VECTOR_TERM_H
#define TD_VECTOR_TERM_H

#include "fmgr.h"
#include "nodes/primnodes.h"

#include "src/vector/comparison.h"
#include "src/vector/datum.h"

#define TD_NO_COLUMN (-1)
#define TD_MANY_COLUMNS (-2)

/* Rough costs per row, in units of one integer operation. */
#define TD_COST_TEXT 8
#define TD_COST_CALENDAR 12
#define TD_COST_SEARCH 30
#define TD_COST_FMGR 100

typedef struct TdTerm TdTerm;
typedef struct TdCall TdCall;

typedef struct TdFrame
{
	int count; /* at least 1 */
	TdArena *arena;
	const TdBatch *batch;
	const struct TdFrame *parent; /* NULL when the frame is the whole batch */
	const TdRow *rows;			  /* which of the parent's rows */
	uint64 serial;
	bool is_distinct; /* the batch holds each value once, so a memo would not help */
} TdFrame;

typedef const TdVector *(*TdTermRun)(TdTerm *term, const TdFrame *frame);

/*
 * Computes a strict function.  The caller adds the nulls.  A kernel never raises an error: when a
 * row is out of its reach it returns NULL, and the real function runs for the batch.
 */
typedef TdVector *(*TdKernel)(const TdCall *call);

/* A result, and the frame that it is for. */
typedef struct TdResult
{
	uint64 frame;
	const TdVector *vector;
} TdResult;

struct TdTerm
{
	/* Terms that agree in these are the same term. */
	TdTermRun run;
	Expr *expr;
	bool compares_expr; /* the fields below do not say enough, so expr counts too */
	int variant;		/* what run or the kernel is to do, in their own terms */
	Oid function;		/* of a call */
	Oid collation;
	TdType type;
	int arg_count;
	TdTerm **args;

	TdKernel kernel;
	void *state;			  /* of run or the kernel, in `home` */
	FunctionCallInfo fcinfo;  /* of a call */
	bool takes_wide_numerics; /* the kernel's numeric arguments may be of TD_KIND_DATUM */
	MemoryContext home;
	MemoryContext scratch;

	/* Of the term with everything under it. */
	int column;			 /* the one input column that it reads, TD_NO_COLUMN or TD_MANY_COLUMNS */
	TdTerm *column_term; /* that column */
	bool is_volatile;
	bool can_fail;
	double cost;

	const TdVector *constant; /* of a term without columns, once it has been computed */
	struct TdMemo *memo;
	int window_debt; /* what a memo of integers has cost and not yet earned */
	TdResult computed;
	TdResult narrowed; /* `computed` for the last smaller frame that asked */

	uint32 hash;
	TdTerm *next_in_bucket;
};

#define TD_KERNEL_ARGS 3

struct TdCall
{
	TdTerm *term;
	int count;
	const TdVector *args[TD_KERNEL_ARGS]; /* flat or constant, and of their types' kinds */
	const bool *nulls;					  /* rows with a null argument, or NULL */
	TdArena *arena;
};

/* A function that has a kernel.  Tables of these end with InvalidOid. */
typedef struct TdKernelEntry
{
	Oid function;
	TdKernel kernel;
	int variant;
	int cost;
	bool can_fail;
} TdKernelEntry;

/* compile.c */
typedef struct TdCompiler TdCompiler;

extern TdCompiler *td_compiler_create(void);
extern TdTerm *td_compile(TdCompiler *compiler, Expr *expr);

extern List *td_compile_list(TdCompiler *compiler, List *exprs);

/* A term to be filled in and passed to td_term_finish(). */
extern TdTerm *td_term_begin(TdTermRun run, Expr *expr, List *args);

/* Returns the term, or an equal one that exists already. */
extern TdTerm *td_term_finish(TdCompiler *compiler, TdTerm *term);

/* Makes CaseTestExpr stand for the term, which may be NULL, and returns what it stood for. */
extern TdTerm *td_compiler_set_case_value(TdCompiler *compiler, TdTerm *value);

/* frame.c */
extern TdFrame td_frame_begin(const TdBatch *batch, TdArena *arena);

/* The parent must outlive the result. */
extern TdFrame td_frame_narrow(const TdFrame *parent, const TdRow *rows, int count);
extern const TdVector *td_term_eval(TdTerm *term, const TdFrame *frame);
extern const TdVector *td_term_run_column(TdTerm *term, const TdFrame *frame);
extern const TdVector *td_term_run_constant(TdTerm *term, const TdFrame *frame);

/* Whether the term has one value for the whole run, so that work on it can be kept. */
static inline bool
td_term_is_constant(const TdTerm *term)
{
	return term->column == TD_NO_COLUMN && !term->is_volatile;
}

/* memo.c: NULL if the term is better evaluated row by row. */
extern const TdVector *td_memo_eval(TdTerm *term, const TdFrame *frame);

/* call.c */
extern TdTerm *td_compile_function(TdCompiler *compiler, FuncExpr *expr);
extern TdTerm *td_compile_operator(TdCompiler *compiler, OpExpr *expr, List *args);
extern void td_check_function_access(Oid function);

/* Gives a call its kernel, and returns true. */
extern bool td_term_bind(TdTerm *term, const TdKernelEntry *entry);

/* Copies a non-null result of the term into the arena. */
extern Datum td_term_keep_datum(const TdTerm *term, Datum value, TdArena *arena);

/* The real function's result for one row, in the arena; it must not be null. */
extern Datum td_call_row(const TdCall *call, int row);

/* Whether a row that is not null has its flag set. */
extern bool td_call_any_flagged(const TdCall *call, const bool *flags);

/* A flat result of the call's kind, whose values the kernel fills in. */
extern TdVector *td_call_result(const TdCall *call);

static inline void *
td_call_values(TdVector *result)
{
	return unconstify(void *, result->values);
}

/* logic.c and conditional.c */
extern TdTerm *td_compile_junction(TdCompiler *compiler, Expr *expr, bool is_or, List *args);
extern TdTerm *td_compile_bool(TdCompiler *compiler, BoolExpr *expr);
extern TdTerm *td_compile_null_test(TdCompiler *compiler, NullTest *expr);
extern TdTerm *td_compile_boolean_test(TdCompiler *compiler, BooleanTest *expr);
extern TdTerm *td_compile_distinct(TdCompiler *compiler, OpExpr *expr);
extern TdTerm *td_compile_case(TdCompiler *compiler, CaseExpr *expr);
extern TdTerm *td_compile_coalesce(TdCompiler *compiler, CoalesceExpr *expr);
extern TdTerm *td_compile_min_max(TdCompiler *compiler, MinMaxExpr *expr);

/* Flags the rows in which a boolean vector is not null and has the wanted value. */
extern const bool *td_flags_where(const TdVector *vector, bool wanted, TdArena *arena);

/*
 * Evaluates a boolean term for the wanted rows, or returns NULL if there are none.  Other rows
 * raise no error, and their values in the result are arbitrary.
 */
extern const TdVector *td_term_eval_where(TdTerm *term, const TdFrame *frame, const bool *wanted);

/* in_list.c: NULL if core must evaluate it. */
extern TdTerm *td_compile_in_list(TdCompiler *compiler, ScalarArrayOpExpr *expr);

/* Each gives the call a kernel if it has one for it. */
extern bool td_compare_bind(TdTerm *term, Oid opno);
extern bool td_like_bind(TdTerm *term);
extern bool td_teradata_bind(TdTerm *term);

extern const TdKernelEntry td_integer_kernels[];
extern const TdKernelEntry td_decimal_kernels[];
extern const TdKernelEntry td_float_kernels[];
extern const TdKernelEntry td_calendar_kernels[];
extern const TdKernelEntry td_string_kernels[];

/*
 * integer.c: + - * (the operator's character) of the int64s of two vectors.  NULL if a result of a
 * non-null row lies outside min to max.
 */
extern TdVector *td_integer_arithmetic(const TdCall *call, char op, const TdVector *a,
									   const TdVector *b, int64 min, int64 max);

/* The argument's values as the result, or NULL if one lies outside min to max. */
extern TdVector *td_integer_confine(const TdCall *call, const TdVector *vector, int64 min,
									int64 max);

/* The least and greatest value of an integer type. */
extern void td_integer_limits(const TdType *type, int64 *min, int64 *max);

extern TdVector *td_integer_sign_kernel(const TdCall *call);

/* decimal.c */
typedef enum TdRounding
{
	TD_ROUND_HALF_AWAY,
	TD_ROUND_HALF_EVEN,
	TD_ROUND_TOWARD_ZERO,
	TD_ROUND_DOWN,
	TD_ROUND_UP
} TdRounding;

/* The same decimals at a scale that is no less, or NULL if they do not fit. */
extern const TdVector *td_decimal_upscale(const TdCall *call, const TdVector *vector, int scale);

/* The first argument with exactly `scale` decimals, or NULL. */
extern TdVector *td_decimal_rescale(const TdCall *call, int scale, TdRounding rounding);

/* The quotient of the first two arguments, rounded to the nearest at `scale`, or NULL. */
extern TdVector *td_decimal_quotient(const TdCall *call, int scale, TdRounding rounding);

/* If a call rounds a quotient, a term that does both at once; otherwise the call. */
extern TdTerm *td_decimal_fuse(TdCompiler *compiler, TdTerm *term);

/* The vector, unless it is NULL or has a value of more digits than `precision`. */
extern TdVector *td_decimal_confine(const TdCall *call, TdVector *vector, int precision);

/* strings.c */
extern bool td_bytes_are_ascii(const char *bytes, uint32 length);

/* like.c: the first place where the needle occurs, or NULL. */
extern const char *td_bytes_find(const char *bytes, uint32 length, const char *needle,
								 uint32 needle_length);

/* A loop over rows `i`, with `a` and `b` the values of two flat or constant vectors. */
#define TD_FOR_PAIRS(type, left, right, count, ...)                                                \
	do                                                                                             \
	{                                                                                              \
		const type *restrict lefts_ = (left)->values;                                              \
		const type *restrict rights_ = (right)->values;                                            \
		const int count_ = (count);                                                                \
		type a = lefts_[0];                                                                        \
		type b = rights_[0];                                                                       \
                                                                                                   \
		if ((left)->form == TD_FORM_CONSTANT && count_ > 1)                                        \
			for (int i = 0; i < count_; i++)                                                       \
			{                                                                                      \
				b = rights_[i];                                                                    \
				__VA_ARGS__;                                                                       \
			}                                                                                      \
		else if ((right)->form == TD_FORM_CONSTANT)                                                \
			for (int i = 0; i < count_; i++)                                                       \
			{                                                                                      \
				a = lefts_[i];                                                                     \
				__VA_ARGS__;                                                                       \
			}                                                                                      \
		else                                                                                       \
			for (int i = 0; i < count_; i++)                                                       \
			{                                                                                      \
				a = lefts_[i];                                                                     \
				b = rights_[i];                                                                    \
				__VA_ARGS__;                                                                       \
			}                                                                                      \
	} while (0)

/*
 * When all arguments are constant, a call has one row.  So the argument of a one-argument kernel
 * can always be indexed by row; for others there is this.
 */
static inline int
td_call_index(const TdCall *call, int arg, int row)
{
	return call->args[arg]->form == TD_FORM_FLAT ? row : 0;
}

static inline bool
td_call_is_null(const TdCall *call, int row)
{
	return call->nulls != NULL && call->nulls[row];
}

#endif
