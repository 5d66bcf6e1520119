/*
 * Prints a definition: the partition_by option, and the rows of the view tdext.tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/deparse.h"
#include "src/catalog/partition.h"
#include "src/catalog/placement.h"

PG_FUNCTION_INFO_V1(td_sql_table_definition);
PG_FUNCTION_INFO_V1(td_sql_marker);

typedef struct Printer
{
	StringInfoData out;
	List *context;
	const TdTable *table;
} Printer;

static char *
expression_text(const Printer *printer, const void *expression)
{
	return deparse_expression((Node *) expression, printer->context, false, false);
}

/* Dates and times are ISO whatever DateStyle says, with the zone that the ranges were made in. */
static char *
bound_text(const TdRanges *ranges, Datum value)
{
	Oid type = ranges->bound_type;
	char buffer[MAXDATELEN + 1];
	struct pg_tm parts = {0};
	fsec_t fraction;
	Oid output;
	bool varlena;

	getTypeOutputInfo(type, &output, &varlena);
	if (type == INT8OID)
		return OidOutputFunctionCall(output, value);
	if (type == DATEOID && !DATE_NOT_FINITE(DatumGetDateADT(value)))
	{
		j2date(DatumGetDateADT(value) + POSTGRES_EPOCH_JDATE, &parts.tm_year, &parts.tm_mon,
			   &parts.tm_mday);
		EncodeDateOnly(&parts, USE_ISO_DATES, buffer);
		return psprintf("DATE '%s'", buffer);
	}
	if (ranges->compare || type == DATEOID || TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)) ||
		timestamp2tm(DatumGetTimestamp(value) + ranges->zone * USECS_PER_SEC, NULL, &parts,
					 &fraction, NULL, NULL) != 0)
		return quote_literal_cstr(OidOutputFunctionCall(output, value));
	parts.tm_isdst = 0;
	EncodeDateTime(&parts, fraction, type == TIMESTAMPTZOID, -ranges->zone, NULL, USE_ISO_DATES,
				   buffer);
	return psprintf("TIMESTAMP %s'%s'", type == TIMESTAMPTZOID ? "WITH TIME ZONE " : "", buffer);
}

static char *
size_text(const TdRanges *ranges, const TdRange *range)
{
	static const struct
	{
		const char *name;
		int64 length;
	} units[] = {{"DAY", USECS_PER_DAY},
				 {"HOUR", USECS_PER_HOUR},
				 {"MINUTE", USECS_PER_MINUTE},
				 {"SECOND", USECS_PER_SEC}};
	long long size = range->size;

	if (ranges->bound_type == INT8OID)
		return psprintf("%lld", size);
	if (range->in_months && size % MONTHS_PER_YEAR == 0)
		return psprintf("INTERVAL '%lld' YEAR", size / MONTHS_PER_YEAR);
	if (range->in_months || ranges->bound_type == DATEOID)
		return psprintf("INTERVAL '%lld' %s", size, range->in_months ? "MONTH" : "DAY");
	for (int i = 0; i < lengthof(units); i++)
		if (size % units[i].length == 0)
			return psprintf("INTERVAL '%lld' %s", size / units[i].length, units[i].name);
	return psprintf("INTERVAL '%lld.%06lld' SECOND", size / USECS_PER_SEC, size % USECS_PER_SEC);
}

/* A bound as it was written, if it is one that TO CURRENT resolves again. */
static char *
moving_bound_text(const Printer *printer, const TdLevel *level, TdRangeArgument side, int index)
{
	const ArrayExpr *bounds;
	Node *bound;

	if (level->source == NULL || !IsA(level->source, FuncExpr) ||
		list_length(((FuncExpr *) level->source)->args) <= side)
		return NULL;
	bounds = list_nth(((FuncExpr *) level->source)->args, side);
	if (!IsA(bounds, ArrayExpr) || index >= list_length(bounds->elements))
		return NULL;
	bound = strip_implicit_coercions(list_nth(bounds->elements, index));
	return IsA(bound, Const) ? NULL : expression_text(printer, bound);
}

static void
print_bound(Printer *printer, const TdLevel *level, TdRangeArgument side, int index)
{
	const TdRange *range = &level->ranges->ranges[index];
	NullableDatum bound = side == TD_RANGE_STARTS ? range->start : range->end;
	const char *text = bound.isnull ? "*" : moving_bound_text(printer, level, side, index);

	appendStringInfoString(&printer->out, text ? text : bound_text(level->ranges, bound.value));
}

static void
print_overflow(Printer *printer, const TdLevel *level, const char *noun)
{
	if (td_overflow_count(level->overflow) > 0)
		appendStringInfo(&printer->out, ", %s", td_overflow_text(level->overflow, noun));
}

static void
print_ranges(Printer *printer, const TdLevel *level)
{
	StringInfo out = &printer->out;

	for (int i = 0; i < level->ranges->nranges; i++)
	{
		const TdRange *range = &level->ranges->ranges[i];

		appendStringInfoString(out, i > 0 ? ", " : "");
		print_bound(printer, level, TD_RANGE_STARTS, i);
		if (!range->end.isnull || i == level->ranges->nranges - 1)
		{
			appendStringInfoString(out, " AND ");
			print_bound(printer, level, TD_RANGE_ENDS, i);
		}
		if (range->size != 0)
			appendStringInfo(out, " EACH %s", size_text(level->ranges, range));
	}
	print_overflow(printer, level, "RANGE");
}

static void
print_row_level(Printer *printer, const TdLevel *level)
{
	const FuncExpr *call = (const FuncExpr *) (level->source ? level->source : level->number);
	StringInfo out = &printer->out;

	if (level->kind == TD_LEVEL_RANGE)
	{
		appendStringInfo(out, "RANGE_N(%s BETWEEN ",
						 expression_text(printer, linitial(((FuncExpr *) level->number)->args)));
		print_ranges(printer, level);
		appendStringInfoChar(out, ')');
	}
	else if (level->kind == TD_LEVEL_CASE && IsA(call, FuncExpr) && call->args != NIL &&
			 IsA(linitial(call->args), ArrayExpr))
	{
		appendStringInfo(out, "CASE_N(%s",
						 expression_text(printer, linitial_node(ArrayExpr, call->args)->elements));
		print_overflow(printer, level, "CASE");
		appendStringInfoChar(out, ')');
	}
	else if (IsA(call, FuncExpr) && call->funcformat == COERCE_EXPLICIT_CAST)
		appendStringInfoString(out, expression_text(printer, linitial(call->args)));
	else
		appendStringInfoString(out, expression_text(printer, call));
}

static void
print_column_level(Printer *printer, const FuncExpr *level)
{
	static const char *const formats[] = {
		[TD_GROUP_UNSTATED] = "", [TD_GROUP_COLUMN] = "COLUMN", [TD_GROUP_ROW] = "ROW"};
	const TdTable *table = printer->table;
	const char *separator = td_marker_integer(level, TD_LEVEL_ARG_ALL_BUT) ? " ALL BUT (" : " (";
	int printed = 0;
	ListCell *cell;

	appendStringInfo(&printer->out, "COLUMN%s", table->auto_compress ? "" : " NO AUTO COMPRESS");
	foreach(cell, table->markers)
	{
		const TdColumnGroup *group = &table->groups[printed];
		const FuncExpr *marker = lfirst(cell);
		bool enclosed;

		if (td_marker_kind(marker) != TD_MARKER_COLUMN_GROUP)
			continue;
		enclosed = group->ncolumns > 1 || group->format != TD_GROUP_UNSTATED;
		appendStringInfo(&printer->out, enclosed ? "%s%s(%s)" : "%s%s%s",
						 printed++ ? ", " : separator, formats[group->format],
						 expression_text(printer, linitial_node(RowExpr, marker->args)->args));
		if (group->auto_compress != table->auto_compress)
			appendStringInfo(&printer->out, " %sAUTO COMPRESS", group->auto_compress ? "" : "NO ");
	}
	appendStringInfoString(&printer->out, printed ? ")" : "");
}

static Printer
start_printing(Relation rel)
{
	Printer printer = {.table = td_table_get(rel)};

	printer.context = deparse_context_for(RelationGetRelationName(rel), RelationGetRelid(rel));
	initStringInfo(&printer.out);
	return printer;
}

char *
td_deparse_ranges(Relation rel, int place)
{
	Printer printer = start_printing(rel);

	print_ranges(&printer, &printer.table->partitioning->levels[place]);
	return printer.out.data;
}

char *
td_deparse_level(Relation rel, int place)
{
	Printer printer = start_printing(rel);
	const FuncExpr *marker = list_nth(td_definition_levels(printer.table->markers), place);
	int64 add = td_marker_integer(marker, TD_LEVEL_ARG_ADD);

	if (td_marker_kind(marker) == TD_MARKER_ROW_LEVEL)
		print_row_level(&printer, &printer.table->partitioning->levels[place]);
	else
		print_column_level(&printer, marker);
	if (add >= 0)
		appendStringInfo(&printer.out, " ADD " INT64_FORMAT, add);
	return printer.out.data;
}

char *
td_deparse_partitioning(Relation rel)
{
	int levels = list_length(td_definition_levels(td_table_get(rel)->markers));
	StringInfo out = makeStringInfo();

	if (levels <= 1)
		return levels == 0 ? NULL : td_deparse_level(rel, 0);
	for (int i = 0; i < levels; i++)
		appendStringInfo(out, "%s%s", i == 0 ? "(" : ", ", td_deparse_level(rel, i));
	appendStringInfoChar(out, ')');
	return out->data;
}

static Datum
index_columns(Relation rel, const TdTable *table)
{
	Datum names[TD_MAX_INDEX_COLUMNS];

	for (int i = 0; i < table->nkeys; i++)
		names[i] = NameGetDatum(&TupleDescAttr(RelationGetDescr(rel), table->keys[i] - 1)->attname);
	return PointerGetDatum(
		construct_array(names, table->nkeys, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR));
}

static NullableDatum
text_field(const char *value)
{
	return (NullableDatum){value ? CStringGetTextDatum(value) : 0, value == NULL};
}

static HeapTuple
definition_row(Relation rel, TupleDesc desc)
{
	static const char *const kinds[] = {[TD_INDEX_NONE] = "no primary index",
										[TD_INDEX_PRIMARY] = "primary index",
										[TD_INDEX_AMP] = "primary amp"};
	const TdTable *table = td_table_get(rel);
	const TdPartitioning *rows = table->partitioning;
	const NullableDatum fields[] = {
		{BoolGetDatum(table->multiset)},
		text_field(table->unique ? "unique primary index" : kinds[table->index_kind]),
		text_field(table->nkeys > 0 ? table->index_name : NULL),
		{index_columns(rel, table)},
		text_field(td_deparse_partitioning(rel)),
		{Int32GetDatum(rows ? rows->nlevels : table->column_level)},
		{Int32GetDatum(table->column_level)},
		{Int64GetDatum(rows ? rows->defined : 0)},
		{Int64GetDatum(rows ? rows->maximum : 0)},
		{BoolGetDatum(table->fallback)},
		text_field(td_placement_map(rel)),
		text_field(table->zstd ? "zstd" : "auto"),
	};
	Datum values[lengthof(fields)];
	bool nulls[lengthof(fields)];

	for (int i = 0; i < lengthof(fields); i++)
	{
		values[i] = fields[i].value;
		nulls[i] = fields[i].isnull;
	}
	return heap_form_tuple(desc, values, nulls);
}

Datum
td_sql_table_definition(PG_FUNCTION_ARGS)
{
	Relation rel = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	HeapTuple row = NULL;
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	if (rel && td_catalog_is_tdext(rel))
		row = definition_row(rel, BlessTupleDesc(desc));
	if (rel)
		relation_close(rel, AccessShareLock);
	if (row == NULL)
		PG_RETURN_NULL();
	PG_RETURN_DATUM(HeapTupleGetDatum(row));
}

/* Behind every marker.  It follows "true OR", so only a direct call reaches it. */
Datum
td_sql_marker(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}
