/*
 * The rows of COPY FROM.
 *
 * An ordinary line becomes a record directly, and Datums are made only of the columns that place
 * it.  Core parses every other line, and a type's own input function every unusual value, so what
 * is accepted and what each error says are core's.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"

#include "src/compat/load.h"
#include "src/commands/load_parse.h"
#include "src/commands/load_value.h"

typedef struct TdCopyColumn
{
	TdValueReader reader;
	TdStorageType type;
	int field; /* its place in a line, or -1 */
	bool required;
	bool needs_datum;
} TdCopyColumn;

void
td_parse_check_rights(ParseState *pstate, ParseNamespaceItem *item, Relation rel, List *names)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, CopyGetAttnums(RelationGetDescr(rel), rel, names))
		columns = bms_add_member(columns, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
	td_compat_check_insert(pstate, item, columns);
}

void
td_parse_report_progress(uint64 rows, uint64 excluded)
{
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64) rows);
	if (excluded > 0)
		pgstat_progress_update_param(PROGRESS_COPY_TUPLES_EXCLUDED, (int64) excluded);
}

static void
describe_position(void *arg)
{
	TdCopyParser *parser = arg;

	parser->described_code = geterrcode();
	if (parser->indexed_line > 0)
		errcontext("COPY %s, line %llu", parser->copy->cur_relname,
				   (unsigned long long) parser->indexed_line);
	else if (parser->reading)
		CopyFromErrorCallback(parser->copy);
}

void
td_parse_begin(TdCopyParser *parser, ParseState *pstate, TdCopyInput *input)
{
	CopyFromState copy = input->copy;
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	*parser = (TdCopyParser){
		.copy = copy,
		.input = input,
		.estate = estate,
		.result = makeNode(ResultRelInfo),
		.slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(copy->rel), &TTSOpsVirtual),
		.filter = ExecInitQual((List *) copy->whereClause, NULL),
		.error_context = {error_context_stack, describe_position, parser},
	};
	td_compat_init_range_table(estate, pstate);
	InitResultRelInfo(parser->result, copy->rel, 1, NULL, 0);
	if (!IsParallelWorker())
	{
		estate->es_output_cid = GetCurrentCommandId(true);
		AfterTriggerBeginQuery();
	}
	parser->load = td_load_begin(parser->result, estate, false);
	td_load_check_references(parser->load);
	parser->load->freezes = copy->opts.freeze;
	parser->load->indexed_position = &parser->indexed_line;
	input->by_lines = !copy->opts.binary;
	error_context_stack = &parser->error_context;
	MemoryContextSwitchTo(caller);
}

void
td_parse_accelerate(TdCopyParser *parser)
{
	CopyFromState copy = parser->copy;
	TupleDesc desc = RelationGetDescr(copy->rel);
	const TdRowPlacer *placer = &parser->load->placer;
	ListCell *cell;

	parser->splits_lines = td_line_begin(&parser->line, copy);
	parser->input->by_lines = parser->splits_lines;
	parser->needs_datums =
		parser->load->has_expressions || parser->filter != NULL || copy->num_defaults > 0;
	parser->columns = palloc(sizeof(TdCopyColumn) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		parser->columns[i] = (TdCopyColumn){
			.reader = td_value_reader(TupleDescAttr(desc, i)),
			.type = placer->layout->columns[i].type,
			.field = -1,
			.required = TupleDescAttr(desc, i)->attnotnull,
			.needs_datum = bms_is_member(i + 1, placer->table->placement_columns),
		};
		parser->extra_size += td_value_extra_size(&parser->columns[i].reader);
	}
	foreach(cell, copy->attnumlist)
		parser->columns[lfirst_int(cell) - 1].field = foreach_current_index(cell);

	/* Core complains of a line's first bad value, or with ON_ERROR skips the line. */
	parser->calls_input = !td_compat_copy_skips_errors(copy);
	for (int i = 1; i < list_length(copy->attnumlist); i++)
		parser->calls_input &=
			list_nth_int(copy->attnumlist, i - 1) < list_nth_int(copy->attnumlist, i);
}

static Datum
call_input_function(CopyFromState copy, int index, TdLineField field)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(copy->rel), index);
	char *text = field.text == NULL ? NULL : pnstrdup(field.text, field.size);

	copy->cur_attname = NameStr(attribute->attname);
	copy->cur_attval = text;

	Datum value = InputFunctionCall(&copy->in_functions[index], text, copy->typioparams[index],
									attribute->atttypmod);

	copy->cur_attname = NULL;
	copy->cur_attval = NULL;
	return value;
}

static inline Datum
field_datum(TdStorageType type, const uint8 *bytes)
{
	TdField field;

	td_record_get(bytes, &field);
	return td_field_datum(type, &field);
}

/* Appends a value that our readers do not know, and makes room again for the rest of the line. */
static pg_noinline uint8 *
append_by_input_function(TdCopyParser *parser, int index, TdLineField field, uint8 *out)
{
	StringInfo record = &parser->load->record;
	Datum value = call_input_function(parser->copy, index, field);

	record->len = (int) ((char *) out - record->data);
	if (field.text == NULL)
		appendStringInfoChar(record, TD_TAG_NULL);
	else
		td_field_append(record, parser->columns[index].type, value);
	parser->slot->tts_values[index] = value;
	return td_word_reserve(record, parser->line.size + parser->extra_size);
}

/* Returns false, having done nothing that matters, if the row has to go the longer way. */
static bool
load_as_record(TdCopyParser *parser)
{
	const TdLine *line = &parser->line;
	TdLoad *load = parser->load;
	TupleTableSlot *slot = parser->slot;
	int count = slot->tts_tupleDescriptor->natts;

	load->record.len = 0;

	uint8 *out = td_word_reserve(&load->record, line->size + parser->extra_size);

	for (int i = 0; i < count; i++)
	{
		const TdCopyColumn *column = &parser->columns[i];
		TdLineField field = column->field < 0 ? (TdLineField){0} : line->fields[column->field];
		uint8 *end = NULL;

		slot->tts_isnull[i] = field.text == NULL;
		if (likely(field.text != NULL))
			end = td_value_read(&column->reader, field, line->is_ascii, out);
		else if (column->required)
			return false;
		else if (column->field < 0 || parser->copy->in_functions[i].fn_strict)
			end = td_record_put_null(out);
		if (unlikely(end == NULL))
		{
			if (!parser->calls_input)
				return false;
			end = append_by_input_function(parser, i, field, out);
		}
		else if (column->needs_datum && field.text != NULL)
			slot->tts_values[i] = field_datum(column->type, out);
		out = end;
	}
	load->record.len = (int) ((char *) out - load->record.data);
	td_load_record(
		load,
		td_layout_key(&load->placer, slot->tts_values, slot->tts_isnull, parser->copy->cur_lineno),
		&load->record);
	parser->rows++;
	return true;
}

/* Fills the slot as NextCopyFrom() would.  Returns false if that has to see to a soft error. */
static bool
form_datums(TdCopyParser *parser)
{
	CopyFromState copy = parser->copy;
	const TdLine *line = &parser->line;
	TupleTableSlot *slot = parser->slot;
	ListCell *cell;

	resetStringInfo(&parser->load->record);

	uint8 *scratch = td_word_reserve(&parser->load->record, line->size + parser->extra_size);

	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	foreach(cell, copy->attnumlist)
	{
		int index = lfirst_int(cell) - 1;
		const TdCopyColumn *column = &parser->columns[index];
		TdLineField field = line->fields[column->field];

		slot->tts_isnull[index] = field.text == NULL;
		if (field.text != NULL && td_value_read(&column->reader, field, line->is_ascii, scratch))
			slot->tts_values[index] = field_datum(column->type, scratch);
		else if (field.text == NULL && copy->in_functions[index].fn_strict)
			continue;
		else if (td_compat_copy_skips_errors(copy))
			return false;
		else
			slot->tts_values[index] = call_input_function(copy, index, field);
	}
	for (int i = 0; i < copy->num_defaults; i++)
		slot->tts_values[copy->defmap[i]] =
			ExecEvalExpr(td_compat_copy_default(copy, i), GetPerTupleExprContext(parser->estate),
						 &slot->tts_isnull[copy->defmap[i]]);
	return true;
}

static void
load_slot(TdCopyParser *parser)
{
	ExprContext *context = GetPerTupleExprContext(parser->estate);
	TupleTableSlot *slot = ExecStoreVirtualTuple(parser->slot);

	slot->tts_tableOid = RelationGetRelid(parser->copy->rel);
	context->ecxt_scantuple = slot;
	if (ExecQual(parser->filter, context))
	{
		td_load_row(parser->load, slot, parser->copy->cur_lineno);
		parser->rows++;
	}
	else
		parser->excluded++;
	ExecClearTuple(slot);
}

static bool
load_ordinary_line(TdCopyParser *parser)
{
	CopyFromState copy = parser->copy;
	TdCopyText *text = parser->input->text;

	if (!td_line_split(&parser->line, text->next))
		return false;

	/* Errors quote the line. */
	resetStringInfo(&copy->line_buf);
	appendBinaryStringInfo(&copy->line_buf, text->next, (int) parser->line.size);
	copy->line_buf_valid = true;
	copy->cur_lineno++;
	if (parser->needs_datums || !load_as_record(parser))
	{
		if (!form_datums(parser))
		{
			copy->cur_lineno--;
			return false;
		}
		load_slot(parser);
	}
	text->next += parser->line.size_with_ending;
	return true;
}

bool
td_parse_row(TdCopyParser *parser)
{
	ExprContext *context = GetPerTupleExprContext(parser->estate);
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	TupleTableSlot *slot = parser->slot;
	bool found = true;

	parser->reading = true;
	parser->described_code = ERRCODE_SUCCESSFUL_COMPLETION;
	CHECK_FOR_INTERRUPTS();
	ResetExprContext(context);
	if (!parser->splits_lines || !load_ordinary_line(parser))
	{
		found = NextCopyFrom(parser->copy, context, slot->tts_values, slot->tts_isnull);
		if (found && !td_compat_copy_skipped_row(parser->copy))
			load_slot(parser);
	}
	parser->reading = false;
	MemoryContextSwitchTo(caller);
	return found;
}

void
td_parse_end(TdCopyParser *parser)
{
	error_context_stack = parser->error_context.previous;
	if (!IsParallelWorker())
		AfterTriggerEndQuery(parser->estate);
	ExecCloseIndices(parser->result);
	ExecCloseResultRelations(parser->estate);
	ExecResetTupleTable(parser->estate->es_tupleTable, false);
	FreeExecutorState(parser->estate);
}
