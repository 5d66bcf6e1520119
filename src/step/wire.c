/*
 * Writing and reading plans and expressions, driven by one table of the fields that travel.
 *
 * A node is its place in the table and then its fields; a list is its length and then its items.
 * Changing the table changes the format, so WIRE_VERSION must rise with it.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"

#include "src/catalog/portable.h"
#include "src/step/typing.h"
#include "src/step/wire.h"

#define WIRE_VERSION 1
#define MAX_FIELDS 12
#define NO_NODE 0xff

typedef enum FieldType
{
	FIELD_END,
	FIELD_BOOL,
	FIELD_SMALLINT,
	FIELD_INT,
	FIELD_BIGINT,
	FIELD_ESTIMATE,
	FIELD_TYPE,
	FIELD_COLLATION,
	FIELD_FUNCTION,
	FIELD_OPERATOR,
	FIELD_COLUMN, /* the type, modifier and collation of an Expr, which comes back as a Var */
	FIELD_NODE,
	FIELD_OPTIONAL /* a node or NULL */
} FieldType;

/* The classes of nodes, of which a field takes one. */
typedef enum Class
{
	ANY_EXPR,
	WHEN,
	TARGET,
	AGGREGATE,
	WINDOW_FUNCTION,
	WINDOW_CLAUSE,
	PLAN,
	STEP,
	HASH_KEY,
	SORT_KEY,
	JOIN_FILTER,
	SOURCE,
	OPERATOR_NODE,
	SPOOL
} Class;

typedef struct Field
{
	FieldType type;
	size_t offset;
	int depth; /* of lists around the value */
	Class class;
} Field;

typedef struct Shape
{
	NodeTag tag;
	TdNodeKind kind; /* of an ExtensibleNode */
	size_t size;
	Class class;
	Field fields[MAX_FIELDS];
} Shape;

/* clang-format off */
#define ONE(what, type, field) {FIELD_##what, offsetof(type, field)}
#define MANY(what, type, field) {FIELD_##what, offsetof(type, field), 1}
#define NODE(type, field, class) {FIELD_NODE, offsetof(type, field), 0, class}
#define MAYBE(type, field) {FIELD_OPTIONAL, offsetof(type, field), 0, ANY_EXPR}
#define NODES(type, field, class) {FIELD_NODE, offsetof(type, field), 1, class}
#define EXPR(type, field) NODE(type, field, ANY_EXPR)
#define EXPRS(type, field) NODES(type, field, ANY_EXPR)
#define ROWS(type, field) {FIELD_NODE, offsetof(type, field), 2, ANY_EXPR}
#define CORE(type, class, ...) {T_##type, 0, sizeof(type), class, {__VA_ARGS__}}
#define OWN(type, class, ...) \
	{T_ExtensibleNode, TD_##type, sizeof(type), class, {ONE(ESTIMATE, TdNode, rows), __VA_ARGS__}}
#define KEY(type, class, ...) {T_ExtensibleNode, TD_##type, sizeof(type), class, {__VA_ARGS__}}
#define INPUTS MANY(COLUMN, TdSpool, inputs)
#define OPERATION(type) \
	CORE(type, ANY_EXPR, ONE(OPERATOR, OpExpr, opno), ONE(TYPE, OpExpr, opresulttype), \
		 ONE(COLLATION, OpExpr, opcollid), ONE(COLLATION, OpExpr, inputcollid), EXPRS(OpExpr, args))

static const Shape shapes[] = {
	CORE(Var, ANY_EXPR, ONE(SMALLINT, Var, varattno), ONE(TYPE, Var, vartype),
		 ONE(INT, Var, vartypmod), ONE(COLLATION, Var, varcollid)),
	CORE(Const, ANY_EXPR, ONE(TYPE, Const, consttype), ONE(INT, Const, consttypmod),
		 ONE(COLLATION, Const, constcollid), ONE(BOOL, Const, constisnull)),
	CORE(Param, ANY_EXPR, ONE(INT, Param, paramkind), ONE(INT, Param, paramid),
		 ONE(TYPE, Param, paramtype), ONE(INT, Param, paramtypmod),
		 ONE(COLLATION, Param, paramcollid)),
	OPERATION(OpExpr),
	OPERATION(DistinctExpr),
	OPERATION(NullIfExpr),
	CORE(FuncExpr, ANY_EXPR, ONE(FUNCTION, FuncExpr, funcid), ONE(TYPE, FuncExpr, funcresulttype),
		 ONE(BOOL, FuncExpr, funcvariadic), ONE(INT, FuncExpr, funcformat),
		 ONE(COLLATION, FuncExpr, funccollid), ONE(COLLATION, FuncExpr, inputcollid),
		 EXPRS(FuncExpr, args)),
	CORE(ScalarArrayOpExpr, ANY_EXPR, ONE(OPERATOR, ScalarArrayOpExpr, opno),
		 ONE(BOOL, ScalarArrayOpExpr, useOr), ONE(COLLATION, ScalarArrayOpExpr, inputcollid),
		 EXPRS(ScalarArrayOpExpr, args)),
	CORE(BoolExpr, ANY_EXPR, ONE(INT, BoolExpr, boolop), EXPRS(BoolExpr, args)),
	CORE(RelabelType, ANY_EXPR, EXPR(RelabelType, arg), ONE(TYPE, RelabelType, resulttype),
		 ONE(INT, RelabelType, resulttypmod), ONE(COLLATION, RelabelType, resultcollid)),
	CORE(CoerceViaIO, ANY_EXPR, EXPR(CoerceViaIO, arg), ONE(TYPE, CoerceViaIO, resulttype),
		 ONE(COLLATION, CoerceViaIO, resultcollid)),
	CORE(ArrayCoerceExpr, ANY_EXPR, EXPR(ArrayCoerceExpr, arg), EXPR(ArrayCoerceExpr, elemexpr),
		 ONE(TYPE, ArrayCoerceExpr, resulttype), ONE(INT, ArrayCoerceExpr, resulttypmod),
		 ONE(COLLATION, ArrayCoerceExpr, resultcollid)),
	CORE(CaseExpr, ANY_EXPR, ONE(TYPE, CaseExpr, casetype), ONE(COLLATION, CaseExpr, casecollid),
		 MAYBE(CaseExpr, arg), NODES(CaseExpr, args, WHEN), EXPR(CaseExpr, defresult)),
	CORE(CaseWhen, WHEN, EXPR(CaseWhen, expr), EXPR(CaseWhen, result)),
	CORE(CaseTestExpr, ANY_EXPR, ONE(TYPE, CaseTestExpr, typeId), ONE(INT, CaseTestExpr, typeMod),
		 ONE(COLLATION, CaseTestExpr, collation)),
	CORE(ArrayExpr, ANY_EXPR, ONE(TYPE, ArrayExpr, array_typeid),
		 ONE(COLLATION, ArrayExpr, array_collid), ONE(TYPE, ArrayExpr, element_typeid),
		 EXPRS(ArrayExpr, elements), ONE(BOOL, ArrayExpr, multidims)),
	CORE(CoalesceExpr, ANY_EXPR, ONE(TYPE, CoalesceExpr, coalescetype),
		 ONE(COLLATION, CoalesceExpr, coalescecollid), EXPRS(CoalesceExpr, args)),
	CORE(MinMaxExpr, ANY_EXPR, ONE(TYPE, MinMaxExpr, minmaxtype),
		 ONE(COLLATION, MinMaxExpr, minmaxcollid), ONE(COLLATION, MinMaxExpr, inputcollid),
		 ONE(INT, MinMaxExpr, op), EXPRS(MinMaxExpr, args)),
	CORE(NullTest, ANY_EXPR, EXPR(NullTest, arg), ONE(INT, NullTest, nulltesttype),
		 ONE(BOOL, NullTest, argisrow)),
	CORE(BooleanTest, ANY_EXPR, EXPR(BooleanTest, arg), ONE(INT, BooleanTest, booltesttype)),
	CORE(FieldSelect, ANY_EXPR, EXPR(FieldSelect, arg), ONE(SMALLINT, FieldSelect, fieldnum),
		 ONE(TYPE, FieldSelect, resulttype), ONE(INT, FieldSelect, resulttypmod),
		 ONE(COLLATION, FieldSelect, resultcollid)),
	CORE(SubscriptingRef, ANY_EXPR, ONE(TYPE, SubscriptingRef, refcontainertype),
		 ONE(TYPE, SubscriptingRef, refelemtype), ONE(TYPE, SubscriptingRef, refrestype),
		 ONE(INT, SubscriptingRef, reftypmod), ONE(COLLATION, SubscriptingRef, refcollid),
		 EXPRS(SubscriptingRef, refupperindexpr), EXPR(SubscriptingRef, refexpr)),
	CORE(TargetEntry, TARGET, EXPR(TargetEntry, expr)),
	CORE(Aggref, AGGREGATE, ONE(FUNCTION, Aggref, aggfnoid), ONE(TYPE, Aggref, aggtype),
		 ONE(COLLATION, Aggref, aggcollid), ONE(COLLATION, Aggref, inputcollid),
		 ONE(TYPE, Aggref, aggtranstype), MANY(TYPE, Aggref, aggargtypes),
		 EXPRS(Aggref, aggdirectargs), NODES(Aggref, args, TARGET), MAYBE(Aggref, aggfilter),
		 ONE(BOOL, Aggref, aggvariadic), ONE(INT, Aggref, aggsplit)),
	CORE(WindowFunc, WINDOW_FUNCTION, ONE(FUNCTION, WindowFunc, winfnoid),
		 ONE(TYPE, WindowFunc, wintype), ONE(COLLATION, WindowFunc, wincollid),
		 ONE(COLLATION, WindowFunc, inputcollid), EXPRS(WindowFunc, args),
		 MAYBE(WindowFunc, aggfilter), ONE(BOOL, WindowFunc, winagg)),
	CORE(WindowClause, WINDOW_CLAUSE, ONE(INT, WindowClause, frameOptions),
		 MAYBE(WindowClause, startOffset), MAYBE(WindowClause, endOffset),
		 ONE(FUNCTION, WindowClause, startInRangeFunc), ONE(FUNCTION, WindowClause, endInRangeFunc),
		 ONE(COLLATION, WindowClause, inRangeColl), ONE(BOOL, WindowClause, inRangeAsc),
		 ONE(BOOL, WindowClause, inRangeNullsFirst)),

	KEY(TdPlan, PLAN, NODES(TdPlan, steps, STEP), NODES(TdPlan, spools, SPOOL),
		ONE(INT, TdPlan, result), ONE(BOOL, TdPlan, serial), ONE(BOOL, TdPlan, partial),
		MANY(INT, TdPlan, nodes), MANY(INT, TdPlan, gathers)),
	OWN(TdStep, STEP, NODE(TdStep, source, SOURCE), NODES(TdStep, operators, OPERATOR_NODE),
		ONE(INT, TdStep, spool)),
	KEY(TdHashKey, HASH_KEY, EXPR(TdHashKey, expr), ONE(OPERATOR, TdHashKey, equality),
		ONE(COLLATION, TdHashKey, collation), ONE(BOOL, TdHashKey, nulls_equal)),
	KEY(TdSortKey, SORT_KEY, ONE(INT, TdSortKey, column), ONE(OPERATOR, TdSortKey, sort_operator),
		ONE(COLLATION, TdSortKey, collation), ONE(BOOL, TdSortKey, nulls_first)),
	KEY(TdJoinFilter, JOIN_FILTER, ONE(INT, TdJoinFilter, spool), ONE(INT, TdJoinFilter, key),
		EXPR(TdJoinFilter, expr)),
	OWN(TdTableScan, SOURCE, ONE(INT, TdTableScan, relid), ONE(ESTIMATE, TdTableScan, table_rows),
		EXPRS(TdTableScan, columns), EXPRS(TdTableScan, quals),
		NODES(TdTableScan, join_filters, JOIN_FILTER), MANY(INT, TdTableScan, outputs),
		ONE(BIGINT, TdTableScan, storage), MANY(INT, TdTableScan, slices),
		MANY(INT, TdTableScan, servers)),
	OWN(TdSpoolScan, SOURCE, ONE(INT, TdSpoolScan, spool)),
	OWN(TdValues, SOURCE, ROWS(TdValues, rows)),
	OWN(TdSelect, OPERATOR_NODE, EXPRS(TdSelect, quals)),
	OWN(TdProject, OPERATOR_NODE, EXPRS(TdProject, exprs)),
	OWN(TdProbe, OPERATOR_NODE, ONE(INT, TdProbe, join), ONE(INT, TdProbe, spool),
		EXPRS(TdProbe, keys), EXPRS(TdProbe, residual), MANY(INT, TdProbe, outputs),
		ONE(BOOL, TdProbe, null_aware)),
	OWN(TdExpand, OPERATOR_NODE, ROWS(TdExpand, projections)),
	OWN(TdRepeat, OPERATOR_NODE, EXPR(TdRepeat, count)),
	OWN(TdNumber, OPERATOR_NODE, {0}),
	KEY(TdRowSpool, SPOOL, INPUTS),
	KEY(TdScalarSpool, SPOOL, INPUTS),
	OWN(TdJoinSpool, SPOOL, INPUTS, NODES(TdJoinSpool, keys, HASH_KEY)),
	OWN(TdGroupSpool, SPOOL, INPUTS, NODES(TdGroupSpool, keys, HASH_KEY),
		NODES(TdGroupSpool, aggregates, AGGREGATE)),
	OWN(TdSortSpool, SPOOL, INPUTS, NODES(TdSortSpool, keys, SORT_KEY), MAYBE(TdSortSpool, offset),
		MAYBE(TdSortSpool, count)),
	OWN(TdWindowSpool, SPOOL, INPUTS, NODES(TdWindowSpool, partition_keys, SORT_KEY),
		NODES(TdWindowSpool, order_keys, SORT_KEY), NODE(TdWindowSpool, clause, WINDOW_CLAUSE),
		NODES(TdWindowSpool, functions, WINDOW_FUNCTION)),
	KEY(TdExchangeSpool, SPOOL, INPUTS, ONE(INT, TdExchangeSpool, movement),
		MANY(INT, TdExchangeSpool, keys), MANY(INT, TdExchangeSpool, owners),
		ONE(INT, TdExchangeSpool, inbox), ONE(INT, TdExchangeSpool, hot_inbox)),
	KEY(TdInboxSpool, SPOOL, INPUTS, ONE(INT, TdSpool, phase), ONE(INT, TdInboxSpool, exchange),
		ONE(BOOL, TdInboxSpool, from_pe)),
	KEY(TdSieveSpool, SPOOL, INPUTS, ONE(OPERATOR, TdSieveSpool, equality),
		ONE(COLLATION, TdSieveSpool, collation)),
};
/* clang-format on */

static int
find_shape(const Node *node)
{
	for (int i = 0; i < (int) lengthof(shapes); i++)
		if (shapes[i].tag == nodeTag(node) &&
			(!IsA(node, ExtensibleNode) || shapes[i].kind == ((const TdNode *) node)->kind))
			return i;
	return NO_NODE;
}

/* Of subscripts, only those that fetch one element of an array travel. */
static bool
cannot_travel(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubscriptingRef))
	{
		const SubscriptingRef *ref = (SubscriptingRef *) node;

		if (ref->reflowerindexpr != NIL || ref->refassgnexpr != NULL ||
			!OidIsValid(get_element_type(ref->refcontainertype)))
			return true;
	}
	if (IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber)
		return true;
	if (!IsA(node, List) && !IsA(node, CollateExpr) && find_shape(node) == NO_NODE)
		return true;
	return expression_tree_walker(node, cannot_travel, context);
}

bool
td_wire_supported(Node *expr)
{
	return !cannot_travel(expr, NULL) && td_portable_can_evaluate(expr);
}

/* Seven bits a byte, with the sign in the lowest. */
static void
put_number(StringInfo message, int64 value)
{
	uint64 bits = (uint64) value << 1 ^ (uint64) (value >> 63);

	for (; bits >= 0x80; bits >>= 7)
		pq_sendbyte(message, bits | 0x80);
	pq_sendbyte(message, bits);
}

static int64
get_number(StringInfo message, int64 least, int64 greatest)
{
	uint64 bits = 0;
	int byte = 0x80;

	for (int shift = 0; shift < 64 && byte >= 0x80; shift += 7)
	{
		byte = pq_getmsgbyte(message);
		bits |= (uint64) (byte & 0x7f) << shift;
	}

	int64 value = (int64) (bits >> 1 ^ -(bits & 1));

	td_typing_require(byte < 0x80 && value >= least && value <= greatest,
					  "A number is out of range.");
	return value;
}

static void put_field(StringInfo message, const Field *field, int depth, const void *place);
static void get_field(StringInfo message, const Field *field, int depth, void *place);

static void
put_node(StringInfo message, const Node *node)
{
	check_stack_depth();

	/* Those above it have taken its collation into their own fields. */
	while (node != NULL && IsA(node, CollateExpr))
		node = (const Node *) ((const CollateExpr *) node)->arg;

	int index = node != NULL ? find_shape(node) : NO_NODE;

	if (node != NULL && index == NO_NODE)
		elog(ERROR, "a node of type %d cannot be sent to another instance", nodeTag(node));
	pq_sendbyte(message, index);
	if (node == NULL)
		return;
	for (const Field *field = shapes[index].fields; field->type != FIELD_END; field++)
		put_field(message, field, field->depth, (const char *) node + field->offset);
	if (IsA(node, Const) && !((const Const *) node)->constisnull)
	{
		TdPortableType type = td_portable_type(((const Const *) node)->consttype);

		td_portable_put_datum(message, &type, ((const Const *) node)->constvalue);
	}
}

/* A ListCell is a union, so its address is that of its value. */
static void
put_field(StringInfo message, const Field *field, int depth, const void *place)
{
	ListCell *cell;

	if (depth > 0)
	{
		put_number(message, list_length(*(List *const *) place));
		foreach(cell, *(List *const *) place)
			put_field(message, field, depth - 1, cell);
		return;
	}
	switch (field->type)
	{
		case FIELD_BOOL:
			put_number(message, *(const bool *) place);
			break;
		case FIELD_SMALLINT:
			put_number(message, *(const int16 *) place);
			break;
		case FIELD_INT:
			put_number(message, *(const int *) place);
			break;
		case FIELD_BIGINT:
			put_number(message, *(const int64 *) place);
			break;
		case FIELD_ESTIMATE:
			put_number(message, (int64) Min(Max(*(const double *) place, 0), PG_INT64_MAX / 2));
			break;
		case FIELD_TYPE:
			td_portable_put_type(message, *(const Oid *) place);
			break;
		case FIELD_COLLATION:
			td_portable_put_collation(message, *(const Oid *) place);
			break;
		case FIELD_FUNCTION:
			td_portable_put_function(message, *(const Oid *) place);
			break;
		case FIELD_OPERATOR:
			td_portable_put_operator(message, *(const Oid *) place);
			break;
		case FIELD_COLUMN:
			td_portable_put_type(message, exprType(*(Node *const *) place));
			put_number(message, exprTypmod(*(Node *const *) place));
			td_portable_put_collation(message, exprCollation(*(Node *const *) place));
			break;
		default:
			put_node(message, *(Node *const *) place);
	}
}

static void
get_constant(StringInfo message, Const *constant)
{
	td_typing_require_type(constant->consttype);

	TdPortableType type = td_portable_type(constant->consttype);

	constant->constlen = type.length;
	constant->constbyval = type.by_value;
	if (!constant->constisnull)
		constant->constvalue = td_portable_get_datum(message, &type);
}

/* Sets what follows from the fields that travel. */
static void
complete_node(StringInfo message, Node *node)
{
	if (IsA(node, Var))
		((Var *) node)->varno = 1;
	else if (IsA(node, Const))
		get_constant(message, (Const *) node);
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		set_opfuncid((OpExpr *) node);
	else if (IsA(node, ScalarArrayOpExpr))
		set_sa_opfuncid((ScalarArrayOpExpr *) node);
	else if (IsA(node, Aggref))
	{
		((Aggref *) node)->aggkind = AGGKIND_NORMAL;
		((Aggref *) node)->aggstar = ((Aggref *) node)->args == NIL;
	}
	else if (IsA(node, WindowFunc))
		((WindowFunc *) node)->winstar =
			((WindowFunc *) node)->winagg && ((WindowFunc *) node)->args == NIL;
}

static Node *
get_node(StringInfo message, Class class, bool optional)
{
	int index = pq_getmsgbyte(message);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (index == NO_NODE && optional)
		return NULL;
	td_typing_require(index < (int) lengthof(shapes) && shapes[index].class == class,
					  "A node is of the wrong kind.");

	const Shape *shape = &shapes[index];
	Node *node = shape->tag == T_ExtensibleNode ? (Node *) td_step_make_node(shape->kind)
												: palloc0(shape->size);

	NodeSetTag(node, shape->tag);
	for (const Field *field = shape->fields; field->type != FIELD_END; field++)
		get_field(message, field, field->depth, (char *) node + field->offset);
	complete_node(message, node);
	return node;
}

static List *
get_list(StringInfo message, const Field *field, int depth)
{
	List *list = NIL;

	for (int64 left = get_number(message, 0, message->len - message->cursor); left > 0; left--)
	{
		ListCell item;

		get_field(message, field, depth - 1, &item);
		if (field->type == FIELD_INT)
			list = lappend_int(list, item.int_value);
		else if (field->type == FIELD_TYPE)
			list = lappend_oid(list, item.oid_value);
		else
			list = lappend(list, item.ptr_value);
	}
	return list;
}

static Var *
get_column(StringInfo message)
{
	Oid type = td_portable_get_type(message);
	int32 typmod = (int32) get_number(message, PG_INT32_MIN, PG_INT32_MAX);

	td_typing_require_type(type);
	return makeVar(1, 1, type, typmod, td_portable_get_collation(message), 0);
}

static void
get_field(StringInfo message, const Field *field, int depth, void *place)
{
	if (depth > 0)
	{
		*(List **) place = get_list(message, field, depth);
		return;
	}
	switch (field->type)
	{
		case FIELD_BOOL:
			*(bool *) place = get_number(message, 0, 1);
			break;
		case FIELD_SMALLINT:
			*(int16 *) place = (int16) get_number(message, PG_INT16_MIN, PG_INT16_MAX);
			break;
		case FIELD_INT:
			*(int *) place = (int) get_number(message, PG_INT32_MIN, PG_INT32_MAX);
			break;
		case FIELD_BIGINT:
			*(int64 *) place = get_number(message, PG_INT64_MIN, PG_INT64_MAX);
			break;
		case FIELD_ESTIMATE:
			*(double *) place = (double) get_number(message, 0, PG_INT64_MAX);
			break;
		case FIELD_TYPE:
			*(Oid *) place = td_portable_get_type(message);
			break;
		case FIELD_COLLATION:
			*(Oid *) place = td_portable_get_collation(message);
			break;
		case FIELD_FUNCTION:
			*(Oid *) place = td_portable_get_function(message);
			break;
		case FIELD_OPERATOR:
			*(Oid *) place = td_portable_get_operator(message);
			break;
		case FIELD_COLUMN:
			*(Var **) place = get_column(message);
			break;
		default:
			*(Node **) place = get_node(message, field->class, field->type == FIELD_OPTIONAL);
	}
}

static void
get_version(StringInfo message)
{
	td_typing_require(pq_getmsgbyte(message) == WIRE_VERSION, "Its version is not known.");
}

void
td_wire_put_plan(StringInfo message, const TdPlan *plan)
{
	pq_sendbyte(message, WIRE_VERSION);
	put_node(message, (const Node *) plan);
}

TdPlan *
td_wire_get_plan(StringInfo message)
{
	get_version(message);
	return (TdPlan *) get_node(message, PLAN, false);
}

static const Field expression_list = {FIELD_NODE, 0, 1, ANY_EXPR};

void
td_wire_put_exprs(StringInfo message, List *exprs)
{
	pq_sendbyte(message, WIRE_VERSION);
	put_field(message, &expression_list, 1, &exprs);
}

List *
td_wire_get_exprs(StringInfo message, TupleDesc desc)
{
	TdScope scope = {.desc = desc};

	get_version(message);

	List *exprs = get_list(message, &expression_list, 1);

	td_typing_check_list(&scope, exprs, InvalidOid);
	return exprs;
}

List *
td_wire_get_conditions(StringInfo message, TupleDesc desc)
{
	List *conditions = td_wire_get_exprs(message, desc);
	ListCell *cell;

	foreach(cell, conditions)
		td_typing_require_match(exprType(lfirst(cell)), BOOLOID);
	return conditions;
}
