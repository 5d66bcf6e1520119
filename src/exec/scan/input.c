/*
 * Vectors from the columns of a container, and from heap tuples.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "varatt.h"

#include "src/exec/scan/input.h"
#include "src/store/store.h"

/* A batch of tuples closes early once its values would take this much when detoasted. */
#define TUPLE_BATCH_BYTES ((Size) 4 * 1024 * 1024)

/* Fewer rows than this are not worth decoding a dictionary for. */
#define FEW_ROWS 8

TdInput *
td_input_create(Relation rel, Snapshot snapshot, List *columns)
{
	TdInput *input = palloc0(sizeof(TdInput));

	input->rel = rel;
	input->snapshot = snapshot;
	input->table = RelationGetRelid(rel);
	input->exhausted = true;
	input->width = list_length(columns);
	input->columns = palloc0(input->width * sizeof(TdInputColumn));
	input->arena = td_arena_create();
	for (int c = 0; c < input->width; c++)
	{
		const Var *var = list_nth_node(Var, columns, c);

		if (var->varattno <= 0 && var->varattno != SelfItemPointerAttributeNumber &&
			var->varattno != TableOidAttributeNumber)
			elog(ERROR, "a table scan cannot read attribute %d", var->varattno);
		input->columns[c].attnum = var->varattno;
		input->last_attnum = Max(input->last_attnum, var->varattno);
		td_type_init(&input->columns[c].type, var->vartype, var->vartypmod);
	}
	return input;
}

static void
let_go(TdInput *input)
{
	if (input->reader != NULL)
		td_reader_close(input->reader);
	input->reader = NULL;
	input->entry = NULL;
	td_arena_reset(input->arena);
}

void
td_input_end(TdInput *input)
{
	let_go(input);
	if (input->delta != NULL)
		td_delta_end(input->delta);
	if (input->heap != NULL)
	{
		ExecDropSingleTupleTableSlot(input->slot);
		table_endscan(input->heap);
	}
}

void
td_input_open_container(TdInput *input, TdEntry *entry)
{
	let_go(input);
	input->entry = entry;
	for (int c = 0; c < input->width; c++)
	{
		input->columns[c].stored = NULL;
		input->columns[c].entries = NULL;
	}

	MemoryContext caller = MemoryContextSwitchTo(input->arena->context);

	input->reader = td_reader_open(input->rel, entry);
	MemoryContextSwitchTo(caller);
}

TdColumn *
td_input_stored(TdInput *input, int column)
{
	TdInputColumn *own = &input->columns[column];

	if (own->stored == NULL && own->attnum > 0)
		own->stored = td_column_open(td_reader_container(input->reader), own->attnum);
	return own->stored;
}

bool
td_input_has_integers(TdInput *input, int column)
{
	const TdType *type = &input->columns[column].type;
	TdColumn *stored = td_input_stored(input, column);

	if (stored == NULL)
		return false;
	if (type->kind == TD_KIND_DECIMAL)
		return td_column_stats(stored)->kind == TD_COLUMN_DECIMAL &&
			   td_column_stats(stored)->scale <= TD_DECIMAL_SCALE_LIMIT;

	/* The container extends the sign of an oid. */
	return type->kind == TD_KIND_INT && type->oid != OIDOID &&
		   td_column_stats(stored)->kind == TD_COLUMN_INTEGER;
}

const TdVector *
td_input_entries(TdInput *input, int column)
{
	TdInputColumn *own = &input->columns[column];
	TdColumn *stored = td_input_stored(input, column);

	if (own->entries != NULL || own->type.kind != TD_KIND_TEXT ||
		td_column_dictionary_size(stored) == 0)
		return own->entries;

	const TdDictionary *dictionary = td_column_dictionary(stored);
	bool has_nulls = td_column_stats(stored)->nulls > 0;
	int count = (int) dictionary->count + has_nulls;
	TdText *texts = td_arena_array(input->arena, TdText, count);
	TdVector *entries = td_vector_wrap(TD_KIND_TEXT, texts, count, input->arena);

	for (uint32 i = 0; i < dictionary->count; i++)
	{
		const char *value = DatumGetPointer(dictionary->datums[i]);

		texts[i] = td_text_make(VARDATA(value), VARSIZE(value) - VARHDRSZ);
	}
	if (has_nulls)
	{
		bool *nulls = memset(td_arena_alloc(input->arena, count), false, count);

		texts[count - 1] = td_text_make("", 0);
		nulls[count - 1] = true;
		entries->nulls = nulls;
	}
	if (count > PG_UINT16_MAX + 1)
		return NULL;
	own->dictionary_id = td_vector_new_dictionary_id();
	return own->entries = entries;
}

static TdVector *
decode_codes(TdInputColumn *own, TdRows rows, const bool *nulls, TdArena *arena)
{
	const TdVector *entries = own->entries;
	TdVector *vector = td_vector_wrap(TD_KIND_TEXT, entries->texts, (int) rows.count, arena);
	TdRow *restrict codes = td_arena_array(arena, TdRow, rows.count);
	TdRow null_code = entries->count - 1;

	td_column_codes(own->stored, rows, codes);
	if (nulls != NULL)
		for (uint32 i = 0; i < rows.count; i++)
			codes[i] = ((const uint8 *) nulls)[i] ? null_code : codes[i];
	vector->form = TD_FORM_DICTIONARY;
	vector->codes = codes;
	vector->entries = entries->count;
	vector->entry_nulls = entries->nulls;
	vector->dictionary_id = own->dictionary_id;
	return vector;
}

/* Integers, decimals and float8s, which need no conversion. */
static TdVector *
decode_words(TdInputColumn *own, TdRows rows, TdArena *arena)
{
	const TdColumnStats *stats = td_column_stats(own->stored);
	int64 *words = td_arena_array(arena, int64, rows.count);
	TdVector *vector = td_vector_wrap(own->type.kind, words, (int) rows.count, arena);

	td_column_int64(own->stored, rows, words);
	vector->min = stats->min;
	vector->max = stats->max;
	if (stats->kind == TD_COLUMN_DECIMAL)
		vector->scale = stats->scale;
	if (stats->mixed_scales)
	{
		uint8 *dscales = td_arena_array(arena, uint8, rows.count);

		td_column_scales(own->stored, rows, dscales);
		vector->dscales = dscales;
	}
	return vector;
}

static TdVector *
decode_texts(TdInputColumn *own, TdRows rows, TdArena *arena)
{
	Datum *datums = td_arena_array(arena, Datum, rows.count);
	TdText *restrict texts = td_arena_array(arena, TdText, rows.count);
	TdVector *vector = td_vector_wrap(TD_KIND_TEXT, texts, (int) rows.count, arena);

	/* The string codecs leave slack after what they decode. */
	bool padded = td_column_dictionary_size(own->stored) == 0 &&
				  td_column_storage(own->stored).row_group == 0;

	StaticAssertStmt(TD_SOURCE_SLACK >= TD_ARENA_SLACK, "decoded strings must count as padded");
	td_column_datums(own->stored, rows, datums);
	for (uint32 i = 0; i < rows.count; i++)
	{
		const char *value = DatumGetPointer(datums[i]);
		uint32 length = VARSIZE(value) - VARHDRSZ;

		texts[i] = padded ? td_text_make_padded(VARDATA(value), length)
						  : td_text_make(VARDATA(value), length);
	}
	vector->padded = padded;
	return vector;
}

/* The current memory context is the arena's. */
static const TdVector *
decode_column(TdInput *input, int column, TdRows rows, TdArena *arena)
{
	TdInputColumn *own = &input->columns[column];
	const TdColumnStats *stats = td_column_stats(td_input_stored(input, column));
	bool *nulls = NULL;
	TdVector *vector;

	if (stats->nulls == input->entry->summary.rows)
		return td_vector_null(&own->type, (int) rows.count, arena);
	if (stats->nulls > 0)
	{
		nulls = td_arena_array(arena, bool, rows.count);
		td_column_nulls(own->stored, rows, nulls);
		if (memchr(nulls, true, rows.count) == NULL)
			nulls = NULL;
	}
	if (own->type.oid == FLOAT8OID || td_input_has_integers(input, column))
		vector = decode_words(own, rows, arena);
	else if (own->entries != NULL || (rows.count >= FEW_ROWS && td_input_entries(input, column)))
		vector = decode_codes(own, rows, nulls, arena);
	else if (own->type.kind == TD_KIND_TEXT)
		vector = decode_texts(own, rows, arena);
	else
	{
		Datum *datums = td_arena_array(arena, Datum, rows.count);

		td_column_datums(own->stored, rows, datums);
		return td_vector_from_datums(&own->type, datums, nulls, (int) rows.count, arena);
	}
	vector->nulls = nulls;
	return vector;
}

static const TdVector *
packed_tids(const TdInput *input, TdRows rows, TdArena *arena)
{
	ItemPointerData *tids = td_arena_array(arena, ItemPointerData, rows.count);
	Datum *datums = td_arena_array(arena, Datum, rows.count);

	for (uint32 i = 0; i < rows.count; i++)
	{
		tids[i] = td_tid_global(input->slice, td_tid_make(input->entry->id, td_rows_at(rows, i)));
		datums[i] = PointerGetDatum(&tids[i]);
	}
	return td_vector_wrap(TD_KIND_DATUM, datums, (int) rows.count, arena);
}

static const TdVector *
convert_tuples(const TdInputColumn *own, TdRows rows, TdArena *arena)
{
	const Datum *datums = own->datums + rows.first;
	const bool *nulls = own->nulls + rows.first;
	int count = (int) rows.count;

	if (rows.selection != NULL)
	{
		datums = td_values_take(datums, sizeof(Datum), rows.selection, count, arena);
		nulls = td_values_take(nulls, sizeof(bool), rows.selection, count, arena);
	}
	return td_vector_from_datums(&own->type, datums, nulls, count, arena);
}

const TdVector *
td_input_vector(TdInput *input, int column, TdRows rows, TdArena *arena)
{
	const TdInputColumn *own = &input->columns[column];

	if (own->attnum == TableOidAttributeNumber)
		return td_vector_constant(&own->type, ObjectIdGetDatum(input->table), false,
								  (int) rows.count, arena);
	if (input->entry == NULL)
		return convert_tuples(own, rows, arena);
	if (own->attnum == SelfItemPointerAttributeNumber)
		return packed_tids(input, rows, arena);

	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	const TdVector *vector = decode_column(input, column, rows, arena);

	MemoryContextSwitchTo(caller);
	return vector;
}

void
td_input_open_blocks(TdInput *input, BlockNumber first, BlockNumber count)
{
	let_go(input);
	input->exhausted = false;
	if (td_store_is_table(input->rel))
	{
		if (input->delta == NULL)
			input->delta = td_delta_begin(input->rel, input->snapshot);
		td_delta_set_range(input->delta, first, count);
		return;
	}
	if (input->heap == NULL)
	{
		input->heap = table_beginscan_strat(input->rel, input->snapshot, 0, NULL, true, false);
		input->slot = table_slot_create(input->rel, NULL);
	}
	else
		table_rescan(input->heap, NULL);

	BlockNumber blocks = ((HeapScanDesc) input->heap)->rs_nblocks;

	input->exhausted = first >= blocks;
	if (!input->exhausted)
		heap_setscanlimits(input->heap, first, Min(count, blocks - first));
}

static TupleTableSlot *
next_tuple(TdInput *input)
{
	if (input->delta != NULL)
		return td_delta_next(input->delta);
	return table_scan_getnextslot(input->heap, ForwardScanDirection, input->slot) ? input->slot
																				  : NULL;
}

/* Copies a tuple's values out of its buffer, and returns their size once detoasted. */
static Size
keep_tuple(TdInput *input, TupleTableSlot *slot, int row)
{
	ItemPointerData tid =
		input->slice != 0 ? td_tid_global(input->slice, slot->tts_tid) : slot->tts_tid;
	Size bytes = 0;

	slot_getsomeattrs(slot, input->last_attnum);
	for (int c = 0; c < input->width; c++)
	{
		TdInputColumn *own = &input->columns[c];
		Datum value = own->attnum > 0 ? slot->tts_values[own->attnum - 1] : PointerGetDatum(&tid);

		own->nulls[row] = own->attnum > 0 && slot->tts_isnull[own->attnum - 1];
		if (!own->type.by_value && !own->nulls[row])
		{
			const char *data = DatumGetPointer(value);
			bool is_varlena = own->type.length == -1;
			Size size =
				is_varlena ? VARSIZE_ANY(data) : datumGetSize(value, false, own->type.length);

			if (is_varlena && (VARATT_IS_EXTERNAL(data) || VARATT_IS_COMPRESSED(data)))
				bytes += toast_raw_datum_size(value);
			bytes += size;
			value = PointerGetDatum(memcpy(td_arena_alloc(input->arena, size), data, size));
		}
		own->datums[row] = value;
	}
	return bytes;
}

int
td_input_read_tuples(TdInput *input)
{
	Size bytes = 0;
	int count = 0;

	td_arena_reset(input->arena);
	for (int c = 0; c < input->width; c++)
	{
		input->columns[c].datums = td_arena_array(input->arena, Datum, TD_BATCH_ROWS);
		input->columns[c].nulls = td_arena_array(input->arena, bool, TD_BATCH_ROWS);
	}
	while (!input->exhausted && count < TD_BATCH_ROWS && bytes < TUPLE_BATCH_BYTES)
	{
		TupleTableSlot *slot = next_tuple(input);

		input->exhausted = slot == NULL;
		if (slot != NULL)
			bytes += keep_tuple(input, slot, count++);
	}
	return count;
}
