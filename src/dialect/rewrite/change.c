/*
 * INSERT, UPDATE, DELETE and MERGE.
 *
 * An UPDATE that joins becomes a MERGE, which fails as Teradata does when two source rows meet one
 * target row; PostgreSQL's UPDATE would pick either.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "src/base/errors.h"
#include "src/catalog/catalog.h"
#include "src/dialect/rewrite/rewrite.h"

typedef enum Identity
{
	IDENTITY_NONE,
	IDENTITY_BY_DEFAULT,
	IDENTITY_ALWAYS
} Identity;

/* A column that may be assigned. */
typedef struct Slot
{
	const TdColumn *column;
	const char *sql;
	Identity identity;
	const char *generator; /* an identity's next value */
} Slot;

typedef struct Target
{
	TdTranslator *translator;
	const char *item; /* "table AS alias" */
	TdSource *source;
	List *slots;
	bool can_merge;
	List *others;	  /* TdFrom: the other tables */
	List *conditions; /* TdExpr: ON of inner joins that held the target */
} Target;

/* A default that counts: nextval(), perhaps inside tdext.always_generated() and casts. */
static Identity
identity_of_default(Node *node)
{
	while (node != NULL && !IsA(node, Const))
	{
		if (IsA(node, CoerceToDomain))
			node = (Node *) ((CoerceToDomain *) node)->arg;
		else if (!IsA(node, FuncExpr) || ((FuncExpr *) node)->args == NIL)
			break;
		else if (td_catalog_is_function(((FuncExpr *) node)->funcid, "always_generated"))
			return IDENTITY_ALWAYS;
		else if (((FuncExpr *) node)->funcid == F_NEXTVAL)
			return IDENTITY_BY_DEFAULT;
		else
			node = linitial(((FuncExpr *) node)->args);
	}
	return IDENTITY_NONE;
}

static void
describe_slot(Slot *slot, Relation relation, Form_pg_attribute attribute)
{
	slot->sql = td_rewrite_catalog_name(NULL, NameStr(attribute->attname));
	if (!attribute->atthasdef && !attribute->attidentity)
		return;

	Node *fallback = build_column_default(relation, attribute->attnum);

	slot->identity = identity_of_default(fallback);
	if (attribute->attidentity)
		slot->identity = attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? IDENTITY_ALWAYS
																			 : IDENTITY_BY_DEFAULT;
	if (slot->identity == IDENTITY_BY_DEFAULT)
		slot->generator =
			attribute->attidentity
				? psprintf("tdext.next_identity(%s, %d)",
						   td_name_literal(td_name_qualify(
							   get_namespace_name_or_temp(RelationGetNamespace(relation)),
							   RelationGetRelationName(relation))),
						   attribute->attnum)
				: deparse_expression(fallback, NIL, false, false);
}

static void
open_target(Target *target, const TdFrom *from)
{
	TdTranslator *translator = target->translator;
	List *common_tables = translator->common_tables;

	translator->common_tables = NIL;
	target->item = td_from_table(translator, from, false);
	target->source = llast(translator->scope->sources);
	translator->common_tables = common_tables;

	Relation relation = relation_open(target->source->relid, NoLock);
	char kind = relation->rd_rel->relkind;

	target->can_merge = (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
						!relation->rd_rel->relhasrules;
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		Slot *slot = palloc0(sizeof(Slot));

		if (attribute->attisdropped)
			continue;
		slot->column = list_nth(target->source->columns, list_length(target->slots));
		describe_slot(slot, relation, attribute);
		target->slots = lappend(target->slots, slot);
	}
	relation_close(relation, NoLock);
}

static Slot *
find_slot(const Target *target, const char *name, int location)
{
	ListCell *cell;

	foreach(cell, target->slots)
		if (strcmp(((Slot *) lfirst(cell))->column->name, name) == 0)
			return lfirst(cell);
	td_rewrite_error(target->translator, location, ERRCODE_UNDEFINED_COLUMN, 5628,
					 "column \"%s\" does not exist in \"%s\"", name,
					 get_rel_name(target->source->relid));
}

static const char *
assign(const Target *target, const Slot *slot, TdValue value, int location)
{
	return td_cast(target->translator, value, slot->column->type, TD_CAST_ASSIGN, location).sql;
}

static const char *
assign_expr(const Target *target, const Slot *slot, const TdExpr *expr)
{
	if (expr->kind == TD_EXPR_DEFAULT && expr->args == NIL)
		return "DEFAULT";
	return assign(target, slot, td_translate_expr(target->translator, expr), expr->location);
}

static List *
insert_slots(const Target *target, const TdChange *insert, int values)
{
	List *slots = insert->columns == NIL ? target->slots : NIL;
	ListCell *cell;

	foreach(cell, insert->columns)
		slots = lappend(slots, find_slot(target, llast(((TdExpr *) lfirst(cell))->names),
										 ((TdExpr *) lfirst(cell))->location));
	if (values != list_length(slots))
		td_rewrite_error(target->translator, insert->location, ERRCODE_SYNTAX_ERROR,
						 values < list_length(slots) ? 3812 : 3813,
						 "INSERT has %d values for %d columns", values, list_length(slots));
	return slots;
}

static void
warn_of_replacement(const Slot *slot)
{
	ereport(WARNING,
			(errmsg("the value given for identity column \"%s\" is replaced by a generated one",
					slot->column->name),
			 td_errnumber(5789)));
}

/* An identity column counts for NULL too, and when it is ALWAYS for any value. */
static const char *
insert_value(const Target *target, const Slot *slot, const TdExpr *expr)
{
	if (slot->identity == IDENTITY_NONE)
		return assign_expr(target, slot, expr);
	if (expr->kind == TD_EXPR_NULL || expr->kind == TD_EXPR_DEFAULT)
		return "DEFAULT";
	if (slot->identity == IDENTITY_ALWAYS)
	{
		warn_of_replacement(slot);
		return "DEFAULT";
	}
	if (expr->kind == TD_EXPR_LITERAL)
		return assign_expr(target, slot, expr);
	return psprintf("COALESCE(%s, %s)", assign_expr(target, slot, expr), slot->generator);
}

/* "(columns) VALUES (...), ..." */
static char *
insert_values(const Target *target, const TdChange *insert)
{
	List *names = NIL;
	List *rows = NIL;
	ListCell *row;
	ListCell *slot;
	ListCell *value;

	if (insert->rows == NIL)
		return "DEFAULT VALUES";
	foreach(row, insert->rows)
	{
		List *values = NIL;

		forboth(slot, insert_slots(target, insert, list_length(lfirst(row))), value, lfirst(row))
		{
			values = lappend(values,
							 unconstify(char *, insert_value(target, lfirst(slot), lfirst(value))));
			if (rows == NIL)
				names = lappend(names, unconstify(char *, ((Slot *) lfirst(slot))->sql));
		}
		rows = lappend(rows, psprintf("(%s)", td_rewrite_join(values, ", ")));
	}
	return psprintf("(%s) VALUES %s", td_rewrite_join(names, ", "), td_rewrite_join(rows, ", "));
}

static char *
insert_query(const Target *target, const TdChange *insert)
{
	TdRows rows = td_query_rows(target->translator, insert->query, TD_OUTPUT_NESTED);
	const char *from;
	List *names = NIL;
	List *values = NIL;
	bool changed = false;
	ListCell *cell;
	ListCell *input;

	forboth(cell, insert_slots(target, insert, list_length(rows.columns)), input,
			td_query_open(target->translator, rows, &from))
	{
		const Slot *slot = lfirst(cell);
		const TdValue *value = lfirst(input);
		const char *sql = assign(target, slot, *value, insert->query->location);

		if (slot->identity == IDENTITY_BY_DEFAULT)
			sql = psprintf("COALESCE(%s, %s)", sql, slot->generator);
		changed |= slot->identity == IDENTITY_ALWAYS || strcmp(sql, value->sql) != 0;
		if (slot->identity == IDENTITY_ALWAYS && value->type.kind != TD_TYPE_UNKNOWN)
			warn_of_replacement(slot);
		if (slot->identity == IDENTITY_ALWAYS)
			continue;
		names = lappend(names, unconstify(char *, slot->sql));
		values = lappend(values, unconstify(char *, sql));
	}
	return psprintf(
		"%s%s%s %s", names != NIL ? "(" : "", td_rewrite_join(names, ", "), names != NIL ? ")" : "",
		changed ? psprintf("SELECT %s FROM %s", td_rewrite_join(values, ", "), from) : rows.sql);
}

/* What an INSERT stores cannot name the target's columns. */
static char *
insert_source(const Target *target, const TdChange *insert)
{
	TdScope *scope = target->translator->scope;
	List *sources = scope->sources;

	scope->sources = list_delete_ptr(list_copy(sources), target->source);
	scope->may_add = false;

	char *sql =
		insert->query != NULL ? insert_query(target, insert) : insert_values(target, insert);

	scope->sources = sources;
	return sql;
}

static char *
assignments(const Target *target, const TdChange *update)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, update->assignments)
	{
		const TdAssignment *assignment = lfirst(cell);
		const Slot *slot = find_slot(target, assignment->column, assignment->location);

		if (slot->identity == IDENTITY_ALWAYS)
			td_rewrite_error(target->translator, assignment->location, ERRCODE_GENERATED_ALWAYS,
							 5776, "identity column \"%s\" cannot be updated", assignment->column);
		parts = lappend(
			parts, psprintf("%s = %s", slot->sql, assign_expr(target, slot, assignment->value)));
	}
	return td_rewrite_join(parts, ", ");
}

static bool
is_target(const TdFrom *from, const TdFrom *named, bool by_alias)
{
	if (from->kind != TD_FROM_TABLE)
		return false;
	if (by_alias)
		return from->alias != NULL && named->table.schema == NULL &&
			   strcmp(from->alias, named->table.name) == 0;
	if (from->alias != NULL && (named->alias == NULL || strcmp(from->alias, named->alias) != 0))
		return false;
	return strcmp(from->table.name, named->table.name) == 0 &&
		   (from->alias == NULL) == (named->alias == NULL) &&
		   (from->table.schema == NULL || named->table.schema == NULL ||
			strcmp(from->table.schema, named->table.schema) == 0);
}

static bool
holds_target(const TdFrom *from, const TdFrom *named)
{
	if (from->kind == TD_FROM_JOIN)
		return holds_target(from->left, named) || holds_target(from->right, named);
	return is_target(from, named, true) || is_target(from, named, false);
}

/* FROM lists the target too.  Returns its entry there, if any, and notes the other tables. */
static const TdFrom *
split_from(Target *target, TdFrom *from, const TdFrom *named, const TdFrom *found)
{
	if (found != NULL || !holds_target(from, named))
	{
		target->others = lappend(target->others, from);
		return found;
	}
	if (from->kind != TD_FROM_JOIN)
		return from->table.schema == NULL && from->alias == NULL ? named : from;
	if (strcmp(from->join, "INNER") != 0 && strcmp(from->join, "CROSS") != 0)
		td_translate_unsupported(target->translator, from->location,
								 "an outer join with the table being changed");
	if (from->condition != NULL)
		target->conditions = lappend(target->conditions, from->condition);
	return split_from(target, from->right, named, split_from(target, from->left, named, NULL));
}

static const char *
where_clause(const Target *target, const TdChange *change)
{
	TdTranslator *translator = target->translator;
	List *parts = NIL;
	TdValue cursor = {0};
	ListCell *cell;

	if (change->cursor != NULL)
	{
		bool known =
			translator->find_variable != NULL &&
			translator->find_variable(translator, list_make1(unconstify(char *, change->cursor)),
									  false, &cursor);

		return psprintf("CURRENT OF %s", known ? cursor.sql : td_name_quote(change->cursor));
	}
	foreach(cell, target->conditions)
		parts =
			lappend(parts, unconstify(char *, td_translate_condition(translator, lfirst(cell))));
	if (change->where != NULL)
		parts =
			lappend(parts, unconstify(char *, td_translate_condition(translator, change->where)));
	return parts != NIL ? td_rewrite_join(parts, " AND ") : NULL;
}

static char *
upsert(Target *target, const TdChange *update, const char *set, const char *where)
{
	const TdChange *insert = linitial(update->actions);

	if (td_translate_find_relation(target->translator, &insert->target->table, false) !=
			target->source->relid ||
		target->translator->scope->added != NIL)
		td_rewrite_error(target->translator, insert->target->location, ERRCODE_SYNTAX_ERROR, 5565,
						 "UPDATE ... ELSE INSERT must name one table");
	return psprintf(
		"MERGE INTO %s USING (SELECT) AS \"one row\" ON %s WHEN MATCHED THEN UPDATE SET %s "
		"WHEN NOT MATCHED THEN INSERT %s",
		target->item, where, set, insert_source(target, insert));
}

/* In "DELETE t FROM t a WHERE a.k = 1", nothing limits t, and every row of it would go. */
static void
check_alias_use(const Target *target, int location)
{
	ListCell *cell;

	foreach(cell, target->source->qualifies ? NIL : target->translator->scope->sources)
	{
		const TdSource *source = lfirst(cell);

		if (source != target->source && source->relid == target->source->relid)
			td_rewrite_error(target->translator, location, ERRCODE_INVALID_COLUMN_REFERENCE, 3993,
							 "the table being changed is called both \"%s\" and \"%s\"",
							 target->source->name, source->name);
	}
}

/* MERGE takes no view.  A row of one has two sources if the join has more rows than it matches. */
static const char *
with_one_source(const Target *target, const char *others, const char *where)
{
	return psprintf(
		"%s AND tdext.one_source_each((SELECT pg_catalog.count(*) FROM %s, %s WHERE %s), "
		"(SELECT pg_catalog.count(*) FROM %s WHERE EXISTS (SELECT FROM %s WHERE %s)))",
		where, target->item, others, where, target->item, others, where);
}

static char *
update_or_delete(Target *target, const TdChange *change)
{
	TdTranslator *translator = target->translator;
	List *sources = td_from_add_sources(translator, target->others);
	const char *set = assignments(target, change);
	const char *where = where_clause(target, change);
	List *items = td_from_items(translator, sources);

	items = list_concat_copy(translator->scope->added, items);
	if (change->actions != NIL)
		return upsert(target, change, set, where);
	check_alias_use(target, change->target->location);
	if (change->kind == TD_CHANGE_UPDATE && items != NIL && change->cursor == NULL)
	{
		where = where != NULL ? where : "true";
		if (target->can_merge)
			return psprintf("MERGE INTO %s USING %s ON %s WHEN MATCHED THEN UPDATE SET %s",
							target->item, td_rewrite_join(items, " CROSS JOIN "), where, set);
		where = with_one_source(target, td_rewrite_join(items, ", "), where);
	}

	const char *rest = psprintf("%s%s%s", td_rewrite_join(items, ", "),
								where != NULL ? " WHERE " : "", where != NULL ? where : "");

	if (change->kind == TD_CHANGE_UPDATE)
		return psprintf("UPDATE %s SET %s%s%s", target->item, set, items != NIL ? " FROM " : "",
						rest);
	return psprintf("DELETE FROM %s%s%s", target->item, items != NIL ? " USING " : "", rest);
}

static char *
merge(Target *target, const TdChange *change)
{
	TdTranslator *translator = target->translator;
	List *items = td_from_items(translator, td_from_add_sources(translator, change->from));
	StringInfoData sql;
	ListCell *cell;

	translator->scope->may_add = false;
	initStringInfo(&sql);
	appendStringInfo(&sql, "MERGE INTO %s USING %s ON %s", target->item, (char *) linitial(items),
					 td_translate_condition(translator, change->where));
	foreach(cell, change->actions)
	{
		const TdChange *action = lfirst(cell);

		appendStringInfo(&sql, " WHEN %sMATCHED", action->kind == TD_CHANGE_INSERT ? "NOT " : "");
		if (action->where != NULL)
			appendStringInfo(&sql, " AND %s", td_translate_condition(translator, action->where));
		if (action->kind == TD_CHANGE_INSERT)
			appendStringInfo(&sql, " THEN INSERT %s", insert_source(target, action));
		else if (action->kind == TD_CHANGE_UPDATE)
			appendStringInfo(&sql, " THEN UPDATE SET %s", assignments(target, action));
		else
			appendStringInfoString(&sql, " THEN DELETE");
	}
	return sql.data;
}

char *
td_change_sql(TdTranslator *translator, const TdChange *change)
{
	Target target = {.translator = translator};
	const TdFrom *listed = NULL;
	List *with = td_query_begin_with(translator, change->with);
	char *sql;
	ListCell *cell;

	td_scope_enter(translator, NULL);
	foreach(cell, change->kind != TD_CHANGE_MERGE ? change->from : NIL)
		listed = split_from(&target, lfirst(cell), change->target, listed);
	open_target(&target, listed != NULL ? listed : change->target);

	if (change->kind == TD_CHANGE_INSERT)
		sql = psprintf("INSERT INTO %s %s", target.item, insert_source(&target, change));
	else if (change->kind == TD_CHANGE_MERGE)
		sql = merge(&target, change);
	else
		sql = update_or_delete(&target, change);
	td_scope_leave(translator);
	return psprintf("%s%s", td_query_end_with(translator, with), sql);
}
