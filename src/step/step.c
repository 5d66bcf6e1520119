/*
 * Copying, comparing, writing and reading step plan nodes, all driven by one table of fields.
 *
 * The text form is nodeToString's and only travels to workers of the same server.
 */
#include "postgres.h"

#include "nodes/readfuncs.h"

#include "src/step/step.h"

#define MAX_FIELDS 14

typedef enum FieldType
{
	FIELD_END,
	FIELD_BOOL,
	FIELD_INT, /* also enums and OIDs */
	FIELD_BIGINT,
	FIELD_ESTIMATE, /* a double, which does not count in comparisons */
	FIELD_NODE		/* any node or list */
} FieldType;

typedef struct Field
{
	FieldType type;
	size_t offset;
} Field;

typedef struct NodeLayout
{
	const char *name;
	size_t size;
	Field fields[MAX_FIELDS];
} NodeLayout;

/* clang-format off */
#define BOOL(type, field) {FIELD_BOOL, offsetof(type, field)}
#define INT(type, field) {FIELD_INT, offsetof(type, field)}
#define BIGINT(type, field) {FIELD_BIGINT, offsetof(type, field)}
#define ESTIMATE(type, field) {FIELD_ESTIMATE, offsetof(type, field)}
#define NODE(type, field) {FIELD_NODE, offsetof(type, field)}
#define INPUTS NODE(TdSpool, inputs), INT(TdSpool, first_phase), INT(TdSpool, phase)
#define LAYOUT(type, ...) [TD_##type] = {"tdext." #type, sizeof(type), {__VA_ARGS__}}
/* clang-format on */

#define FIELD_OF(type, node, field) (*(type *) ((char *) (node) + (field)->offset))

static const NodeLayout layouts[TD_NODE_KINDS] = {
	LAYOUT(TdPlan, NODE(TdPlan, steps), NODE(TdPlan, spools), INT(TdPlan, result),
		   BOOL(TdPlan, serial), BOOL(TdPlan, partial), NODE(TdPlan, nodes), INT(TdPlan, site),
		   NODE(TdPlan, gathers)),
	LAYOUT(TdStep, NODE(TdStep, source), NODE(TdStep, operators), INT(TdStep, spool),
		   BOOL(TdStep, on_nodes), INT(TdStep, phase)),
	LAYOUT(TdHashKey, NODE(TdHashKey, expr), INT(TdHashKey, equality), INT(TdHashKey, collation),
		   BOOL(TdHashKey, nulls_equal)),
	LAYOUT(TdSortKey, INT(TdSortKey, column), INT(TdSortKey, sort_operator),
		   INT(TdSortKey, equality), INT(TdSortKey, collation), BOOL(TdSortKey, nulls_first)),
	LAYOUT(TdJoinFilter, INT(TdJoinFilter, spool), INT(TdJoinFilter, key), NODE(TdJoinFilter, expr),
		   BOOL(TdJoinFilter, global)),
	LAYOUT(TdTableScan, INT(TdTableScan, relid), ESTIMATE(TdTableScan, table_rows),
		   NODE(TdTableScan, columns), NODE(TdTableScan, quals), NODE(TdTableScan, join_filters),
		   NODE(TdTableScan, outputs), BIGINT(TdTableScan, storage), NODE(TdTableScan, slices),
		   NODE(TdTableScan, servers), NODE(TdTableScan, shards)),
	LAYOUT(TdSpoolScan, INT(TdSpoolScan, spool)),
	LAYOUT(TdValues, NODE(TdValues, rows)),
	LAYOUT(TdFeed, INT(TdFeed, feed), NODE(TdFeed, columns)),
	LAYOUT(TdSelect, NODE(TdSelect, quals)),
	LAYOUT(TdProject, NODE(TdProject, exprs)),
	LAYOUT(TdProbe, INT(TdProbe, join), INT(TdProbe, spool), NODE(TdProbe, keys),
		   NODE(TdProbe, residual), NODE(TdProbe, outputs), BOOL(TdProbe, null_aware)),
	LAYOUT(TdExpand, NODE(TdExpand, projections)),
	LAYOUT(TdRepeat, NODE(TdRepeat, count)),
	LAYOUT(TdNumber, {FIELD_END}),
	LAYOUT(TdRowSpool, INPUTS),
	LAYOUT(TdScalarSpool, INPUTS),
	LAYOUT(TdJoinSpool, INPUTS, NODE(TdJoinSpool, keys)),
	LAYOUT(TdGroupSpool, INPUTS, NODE(TdGroupSpool, keys), NODE(TdGroupSpool, aggregates)),
	LAYOUT(TdSortSpool, INPUTS, NODE(TdSortSpool, keys), NODE(TdSortSpool, offset),
		   NODE(TdSortSpool, count)),
	LAYOUT(TdWindowSpool, INPUTS, NODE(TdWindowSpool, partition_keys),
		   NODE(TdWindowSpool, order_keys), NODE(TdWindowSpool, clause),
		   NODE(TdWindowSpool, functions)),
	LAYOUT(TdExchangeSpool, INPUTS, INT(TdExchangeSpool, movement), NODE(TdExchangeSpool, keys),
		   INT(TdExchangeSpool, layout), NODE(TdExchangeSpool, servers),
		   NODE(TdExchangeSpool, order), INT(TdExchangeSpool, hot_join),
		   NODE(TdExchangeSpool, hot_keys), NODE(TdExchangeSpool, owners),
		   INT(TdExchangeSpool, inbox), INT(TdExchangeSpool, hot_inbox)),
	LAYOUT(TdInboxSpool, INPUTS, INT(TdInboxSpool, exchange), INT(TdInboxSpool, movement),
		   BOOL(TdInboxSpool, from_pe), NODE(TdInboxSpool, order), NODE(TdInboxSpool, after)),
	LAYOUT(TdSieveSpool, INPUTS, INT(TdSieveSpool, equality), INT(TdSieveSpool, collation)),
};

static ExtensibleNodeMethods methods[TD_NODE_KINDS];

static const Field *
fields_of(const void *node)
{
	return layouts[((const TdNode *) node)->kind].fields;
}

TdNode *
td_step_make_node(TdNodeKind kind)
{
	TdNode *node = palloc0(layouts[kind].size);

	node->node.type = T_ExtensibleNode;
	node->node.extnodename = layouts[kind].name;
	node->kind = kind;
	return node;
}

static void
copy_node(ExtensibleNode *to, const ExtensibleNode *from)
{
	memcpy(to + 1, from + 1, layouts[((const TdNode *) from)->kind].size - sizeof(ExtensibleNode));
	for (const Field *field = fields_of(from); field->type != FIELD_END; field++)
		if (field->type == FIELD_NODE)
			FIELD_OF(void *, to, field) = copyObjectImpl(FIELD_OF(void *, from, field));
}

static bool
equal_field(const void *a, const void *b, const Field *field)
{
	if (field->type == FIELD_BOOL)
		return FIELD_OF(bool, a, field) == FIELD_OF(bool, b, field);
	if (field->type == FIELD_INT)
		return FIELD_OF(int, a, field) == FIELD_OF(int, b, field);
	if (field->type == FIELD_BIGINT)
		return FIELD_OF(int64, a, field) == FIELD_OF(int64, b, field);
	return field->type == FIELD_ESTIMATE ||
		   equal(FIELD_OF(void *, a, field), FIELD_OF(void *, b, field));
}

static bool
equal_nodes(const ExtensibleNode *a, const ExtensibleNode *b)
{
	for (const Field *field = fields_of(a); field->type != FIELD_END; field++)
		if (!equal_field(a, b, field))
			return false;
	return true;
}

static void
write_node(StringInfo out, const ExtensibleNode *node)
{
	appendStringInfo(out, " %d %.17g", ((const TdNode *) node)->kind,
					 ((const TdNode *) node)->rows);
	for (const Field *field = fields_of(node); field->type != FIELD_END; field++)
	{
		appendStringInfoChar(out, ' ');
		if (field->type == FIELD_BOOL)
			appendStringInfo(out, "%d", FIELD_OF(bool, node, field));
		else if (field->type == FIELD_INT)
			appendStringInfo(out, "%d", FIELD_OF(int, node, field));
		else if (field->type == FIELD_BIGINT)
			appendStringInfo(out, INT64_FORMAT, FIELD_OF(int64, node, field));
		else if (field->type == FIELD_ESTIMATE)
			appendStringInfo(out, "%.17g", FIELD_OF(double, node, field));
		else
			outNode(out, FIELD_OF(void *, node, field));
	}
}

static double
read_number(void)
{
	int length;

	return strtod(pg_strtok(&length), NULL);
}

static void
read_node(ExtensibleNode *node)
{
	((TdNode *) node)->kind = (TdNodeKind) read_number();
	((TdNode *) node)->rows = read_number();
	for (const Field *field = fields_of(node); field->type != FIELD_END; field++)
	{
		if (field->type == FIELD_BOOL)
			FIELD_OF(bool, node, field) = read_number() != 0;
		else if (field->type == FIELD_INT)
			FIELD_OF(int, node, field) = (int) read_number();
		else if (field->type == FIELD_BIGINT)
			FIELD_OF(int64, node, field) = strtoi64(pg_strtok(&(int){0}), NULL, 10);
		else if (field->type == FIELD_ESTIMATE)
			FIELD_OF(double, node, field) = read_number();
		else
			FIELD_OF(void *, node, field) = nodeRead(NULL, 0);
	}
}

static Node *
mutate_field(Node *value, Node *(*mutator)(Node *, void *), void *context)
{
	if (value == NULL || IsA(value, IntList) || IsA(value, OidList))
		return value;
	if (IsA(value, ExtensibleNode))
		return (Node *) td_step_mutate((TdNode *) value, mutator, context);
	if (IsA(value, List))
	{
		List *result = NIL;
		ListCell *cell;

		foreach(cell, (List *) value)
			result = lappend(result, mutate_field(lfirst(cell), mutator, context));
		return (Node *) result;
	}
	return mutator(value, context);
}

TdNode *
td_step_mutate(const TdNode *node, Node *(*mutator)(Node *, void *), void *context)
{
	TdNode *result = palloc(layouts[node->kind].size);

	memcpy(result, node, layouts[node->kind].size);
	for (const Field *field = fields_of(node); field->type != FIELD_END; field++)
		if (field->type == FIELD_NODE)
			FIELD_OF(Node *, result, field) =
				mutate_field(FIELD_OF(Node *, node, field), mutator, context);
	return result;
}

void
td_step_init(void)
{
	for (int kind = 0; kind < TD_NODE_KINDS; kind++)
	{
		methods[kind] = (ExtensibleNodeMethods){.extnodename = layouts[kind].name,
												.node_size = layouts[kind].size,
												.nodeCopy = copy_node,
												.nodeEqual = equal_nodes,
												.nodeOut = write_node,
												.nodeRead = read_node};
		RegisterExtensibleNodeMethods(&methods[kind]);
	}
}
