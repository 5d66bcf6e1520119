/*
 * Writing and reading batches of changes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "src/catalog/portable.h"
#include "src/store/cursor.h"
#include "src/journal/batch.h"

#define BATCH_VERSION 1

/* An entry starts with a TdImageKind, or with one of these. */
#define ENTRY_STEP 0x10
#define ENTRY_CONTAINER 0x20 /* added to the kind */
#define ENTRY_HALF 0x40		 /* likewise */

/* Numerics as core stores them. */
#define NUMERIC_SHORT_FORM 0x8000
#define NUMERIC_DIGIT_LIMIT 10000

/* A column of the batch. */
typedef struct Source
{
	int target;		  /* the index of its column in the reader's shape, or -1 */
	const char *name; /* empty if it is dropped */
	Oid plain_type;
	TdPortableType portable;
} Source;

struct TdChangesReader
{
	MemoryContext context;
	MemoryContext row_context;
	const TdShape *shape;
	TdChangesOrigin origin;
	TdImageForm form;
	int encoding;
	StringInfoData input;
	int count;
	Source *sources;
	TdRowChange change;

	TdCursor *cursor; /* over the batch's own columns */
	TdValues decoded;
	TdContainerImage image;
	bool in_container;
	TdContainerTaker taker;
	void *taker_argument;
};

void
td_changes_put_header(StringInfo out, const TdShape *shape, TdImageForm form)
{
	pq_sendint8(out, BATCH_VERSION);
	pq_sendint8(out, form);
	pq_sendint8(out, GetDatabaseEncoding());
	pq_sendint16(out, shape->count);
	for (int i = 0; i < shape->count; i++)
	{
		const char *name =
			shape->columns[i].dropped ? "" : NameStr(TupleDescAttr(shape->desc, i)->attname);

		pq_sendint16(out, shape->columns[i].plain_type);
		appendBinaryStringInfo(out, name, (int) strlen(name) + 1);
	}
}

void
td_changes_put_step(StringInfo out, uint32 step)
{
	pq_sendint8(out, ENTRY_STEP);
	pq_sendint32(out, step);
}

void
td_changes_put_row(StringInfo out, const TdShape *shape, TdImageForm form,
				   const TdRowChange *change)
{
	appendStringInfoCharMacro(out, (char) (change->kind + (change->is_half ? ENTRY_HALF : 0)));
	if (change->kind != TD_IMAGE_INSERT)
		td_shape_put_row(out, shape, form, change->before);
	if (change->kind == TD_IMAGE_INSERT || change->kind == TD_IMAGE_UPDATE)
		td_shape_put_row(out, shape, form, change->after);
}

void
td_changes_put_container(StringInfo out, const TdRowChange *change, const TdPackedRows *packed)
{
	const TdContainerSummary *summary = &packed->summary;

	pq_sendint8(out, ENTRY_CONTAINER + change->kind + (change->is_half ? ENTRY_HALF : 0));
	pq_sendint16(out, summary->version);
	pq_sendint32(out, summary->rows);
	pq_sendint32(out, summary->size);
	pq_sendint32(out, summary->raw_size);
	pq_sendint64(out, summary->min_partition);
	pq_sendint64(out, summary->max_partition);
	pq_sendint32(out, summary->min_hash);
	pq_sendint32(out, summary->max_hash);
	pq_sendint32(out, summary->bloom_offset);
	pq_sendint32(out, summary->bloom_size);
	pq_sendint32(out, packed->run);
	for (uint32 row = 0; row < summary->rows; row += 64)
		pq_sendint64(out, packed->rows[row / 64]);
	appendBinaryStringInfo(out, (const char *) packed->data, (int) summary->size);
}

void
td_changes_begin(StringInfo out, const TdShape *shape, TdImageForm form)
{
	initStringInfo(out);
	appendStringInfoSpaces(out, VARHDRSZ);
	td_changes_put_header(out, shape, form);
}

bytea *
td_changes_finish(StringInfo out)
{
	SET_VARSIZE(out->data, out->len);
	return (bytea *) out->data;
}

static _Noreturn void
report_damage(const char *problem)
{
	ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("a batch of row images is damaged"),
					errdetail_internal("%s", problem)));
}

static const uint8 *
take_bytes(StringInfo input, Size size)
{
	if (size > (Size) (input->len - input->cursor))
		report_damage("It ends too soon.");
	input->cursor += (int) size;
	return (const uint8 *) input->data + input->cursor - size;
}

static uint64
take_number(StringInfo input, int size)
{
	const uint8 *bytes = take_bytes(input, size);
	uint64 number = 0;

	for (int i = 0; i < size; i++)
		number = number << 8 | bytes[i];
	return number;
}

static void
match_by_place(TdChangesReader *reader)
{
	const TdShape *shape = reader->shape;
	bool same = true;
	int target = 0;

	for (int i = 0; i <= reader->count && same; i++)
	{
		if (i < reader->count && reader->sources[i].name[0] == '\0')
			continue;
		while (target < shape->count && shape->columns[target].dropped)
			target++;
		if (i == reader->count || target == shape->count)
			same = i == reader->count && target == shape->count;
		else
		{
			same = reader->sources[i].plain_type == shape->columns[target].plain_type;
			reader->sources[i].target = target++;
		}
	}
	if (!same)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("row images have other columns than their table")));
}

static void
match_by_number(TdChangesReader *reader)
{
	const TdShape *shape = reader->shape;

	for (int i = 0; i < reader->count; i++)
	{
		if (i < shape->count && shape->columns[i].dropped)
			continue;
		if (i >= shape->count || reader->sources[i].name[0] == '\0' ||
			reader->sources[i].plain_type != shape->columns[i].plain_type)
			report_damage("It has other columns than its table.");
		reader->sources[i].target = i;
	}
}

static void
match_by_name(TdChangesReader *reader)
{
	const TdShape *shape = reader->shape;

	for (int i = 0; i < reader->count; i++)
		for (int target = 0; target < shape->count; target++)
			if (!shape->columns[target].dropped &&
				reader->sources[i].plain_type == shape->columns[target].plain_type &&
				namestrcmp(&TupleDescAttr(shape->desc, target)->attname, reader->sources[i].name) ==
					0)
				reader->sources[i].target = target;
}

static void
read_header(TdChangesReader *reader)
{
	StringInfo input = &reader->input;

	if (take_number(input, 1) != BATCH_VERSION)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a batch of row images has an unknown format version")));
	reader->form = take_number(input, 1) == TD_FORM_RAW ? TD_FORM_RAW : TD_FORM_LASTING;
	reader->encoding = (int) take_number(input, 1);
	reader->count = (int) take_number(input, 2);
	if (!PG_VALID_BE_ENCODING(reader->encoding) || reader->count > MaxHeapAttributeNumber)
		report_damage("Its header is invalid.");
	reader->sources = palloc0(reader->count * sizeof(Source));
	for (int i = 0; i < reader->count; i++)
	{
		Source *source = &reader->sources[i];

		source->target = -1;
		source->plain_type = (Oid) take_number(input, 2);
		source->name = (const char *) take_bytes(input, strlen(input->data + input->cursor) + 1);
		if (reader->origin >= TD_CHANGES_STORED && reader->form == TD_FORM_RAW &&
			source->name[0] != '\0' && !OidIsValid(source->plain_type))
			report_damage("It holds values that cannot be checked.");
	}
}

TdChangesReader *
td_changes_open(const bytea *batch, const TdShape *shape, TdChangesOrigin origin)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdChangesReader *reader = palloc0(sizeof(TdChangesReader));
	Size size = VARSIZE_ANY_EXHDR(batch);

	reader->context = context;
	reader->row_context = AllocSetContextCreate(context, "tdext change", ALLOCSET_DEFAULT_SIZES);
	reader->shape = shape;
	reader->origin = origin;
	reader->change.before = td_shape_values(shape);
	reader->change.after = td_shape_values(shape);
	reader->input.data = palloc_extended(size + TD_SOURCE_SLACK, MCXT_ALLOC_HUGE);
	reader->input.len = (int) size;
	memcpy(reader->input.data, VARDATA_ANY(batch), size);
	memset(reader->input.data + size, 0, TD_SOURCE_SLACK);
	read_header(reader);
	if (origin == TD_CHANGES_COPY)
		match_by_number(reader);
	else
		(origin == TD_CHANGES_OUTDATED ? match_by_name : match_by_place)(reader);
	for (Source *source = reader->sources; source < reader->sources + reader->count; source++)
		if ((origin == TD_CHANGES_REMOTE || origin == TD_CHANGES_COPY) && source->target >= 0 &&
			!OidIsValid(source->plain_type))
			source->portable =
				td_portable_type(TupleDescAttr(shape->desc, source->target)->atttypid);
	MemoryContextSwitchTo(caller);
	return reader;
}

void
td_changes_offer_containers(TdChangesReader *reader, TdContainerTaker taker, void *argument)
{
	for (int i = 0; i < reader->count; i++)
		if (reader->sources[i].portable.nested)
			return;
	reader->taker = taker;
	reader->taker_argument = argument;
}

static void
check_numeric(Datum value)
{
	const uint16 *words = (const uint16 *) VARDATA(DatumGetPointer(value));
	Size size = VARSIZE(DatumGetPointer(value)) - VARHDRSZ;
	Size first = size > 0 && (words[0] & NUMERIC_SHORT_FORM) ? 1 : 2;
	bool valid = size % sizeof(uint16) == 0 && size >= first * sizeof(uint16);

	for (Size i = first; valid && i < size / sizeof(uint16); i++)
		valid = words[i] < NUMERIC_DIGIT_LIMIT;
	if (!valid)
		report_damage("A decimal is invalid.");
}

/* A value that is not given as text, made fit for use here. */
static Datum
accept_value(const TdChangesReader *reader, const Source *source, Datum value)
{
	if (source->portable.nested)
		return td_portable_adopt(&source->portable, value);
	if (reader->origin < TD_CHANGES_STORED)
		return value;
	if (source->plain_type == NUMERICOID)
		check_numeric(value);
	if (source->plain_type == BOOLOID)
		return BoolGetDatum(value != 0);
	if (source->plain_type != TEXTOID)
		return value;

	const char *bytes = VARDATA(DatumGetPointer(value));
	const char *converted = pg_any_to_server(
		bytes, (int) (VARSIZE(DatumGetPointer(value)) - VARHDRSZ), reader->encoding);

	return converted == bytes ? value : CStringGetTextDatum(converted);
}

static Datum
parse_text(const TdShape *shape, int column, const TdField *field, int encoding)
{
	Form_pg_attribute attribute = TupleDescAttr(shape->desc, column);
	Oid input;
	Oid parameter;

	if (field->kind != TD_FIELD_BYTES)
		report_damage("A value does not suit its column's type.");

	char *text = pnstrdup((const char *) field->bytes.data, field->bytes.size);

	/* A constraint that a domain has gained since must not make old rows unreadable. */
	int32 modifier = attribute->atttypmod;

	getTypeInputInfo(getBaseTypeAndTypmod(attribute->atttypid, &modifier), &input, &parameter);
	return OidInputFunctionCall(input, pg_any_to_server(text, (int) strlen(text), encoding),
								parameter, modifier);
}

static Datum
raw_value(TdStorageType type, const TdField *field)
{
	bool by_value = type.kind == TD_COLUMN_INTEGER || type.kind == TD_COLUMN_FLOAT;
	bool suits = field->kind == TD_FIELD_INTEGER ? by_value
				 : field->kind == TD_FIELD_DECIMAL
					 ? type.kind == TD_COLUMN_DECIMAL && field->scale <= TD_DECIMAL_MAX_DIGITS64
					 : !by_value && (type.length < 0 || field->bytes.size == (uint32) type.length);

	if (!suits)
		report_damage("A value does not suit its column's type.");
	return td_field_datum(type, field);
}

static inline TdField
take_field(StringInfo input)
{
	TdField field;

	(void) take_bytes(input, td_record_get((const uint8 *) input->data + input->cursor, &field));
	return field;
}

/* A column that the shard has gained since has the value that all older rows got. */
static inline void
begin_row(const TdChangesReader *reader, TdValues row)
{
	const TdShape *shape = reader->shape;

	memset(row.nulls, true, shape->count);
	for (int i = reader->count; reader->origin == TD_CHANGES_COPY && i < shape->count; i++)
		row.values[i] = getmissingattr(shape->desc, i + 1, &row.nulls[i]);
}

static void
read_row(TdChangesReader *reader, TdValues row)
{
	const TdShape *shape = reader->shape;

	begin_row(reader, row);
	for (const Source *source = reader->sources; source < reader->sources + reader->count; source++)
	{
		TdField field = take_field(&reader->input);
		int target = source->target;

		if (target < 0 || field.kind == TD_FIELD_NULL)
			continue;
		row.nulls[target] = false;
		row.values[target] =
			OidIsValid(source->plain_type) || reader->form == TD_FORM_RAW
				? accept_value(reader, source, raw_value(shape->columns[target].storage, &field))
				: parse_text(shape, target, &field, reader->encoding);
	}
}

void
td_changes_read_image(const TdShape *shape, TdImageForm form, const void *image, Size size,
					  TdValues row)
{
	StringInfoData input = {.data = unconstify(void *, image), .len = (int) size};

	for (int i = 0; i < shape->count; i++)
	{
		TdField field = take_field(&input);

		row.nulls[i] = field.kind == TD_FIELD_NULL;
		if (!row.nulls[i])
			row.values[i] = form == TD_FORM_RAW || OidIsValid(shape->columns[i].plain_type)
								? td_field_datum(shape->columns[i].storage, &field)
								: parse_text(shape, i, &field, GetDatabaseEncoding());
	}
}

static void
create_cursor(TdChangesReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	TupleDesc desc = CreateTemplateTupleDesc(reader->count);

	for (int i = 0; i < reader->count; i++)
	{
		if (reader->sources[i].target >= 0)
			TupleDescCopyEntry(desc, (AttrNumber) (i + 1), reader->shape->desc,
							   (AttrNumber) (reader->sources[i].target + 1));
		else
		{
			TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, INT4OID, -1, 0);
			TupleDescAttr(desc, i)->attisdropped = true;
		}
	}
	reader->cursor = td_cursor_create(desc);
	reader->decoded =
		(TdValues){palloc(reader->count * sizeof(Datum)), palloc(reader->count * sizeof(bool))};
	MemoryContextSwitchTo(caller);
}

static void
open_container(TdChangesReader *reader)
{
	StringInfo input = &reader->input;
	TdContainerSummary *summary = &reader->image.summary;
	uint64 rows[TD_CONTAINER_WORDS] = {0};

	summary->columns = (uint16) reader->count;
	summary->version = (uint16) take_number(input, 2);
	summary->rows = (uint32) take_number(input, 4);
	summary->size = (uint32) take_number(input, 4);
	summary->raw_size = (uint32) take_number(input, 4);
	summary->min_partition = (int64) take_number(input, 8);
	summary->max_partition = (int64) take_number(input, 8);
	summary->min_hash = (uint32) take_number(input, 4);
	summary->max_hash = (uint32) take_number(input, 4);
	summary->bloom_offset = (uint32) take_number(input, 4);
	summary->bloom_size = (uint32) take_number(input, 4);

	uint32 run = (uint32) take_number(input, 4);

	if (reader->form != TD_FORM_RAW || summary->rows > TD_CONTAINER_MAX_ROWS ||
		reader->change.kind == TD_IMAGE_UPDATE)
		report_damage("The entry of a container is invalid.");
	for (uint32 row = 0; row < summary->rows; row += 64)
		rows[row / 64] = take_number(input, sizeof(uint64));
	reader->image.data = take_bytes(input, summary->size);
	if (reader->taker != NULL && reader->change.kind == TD_IMAGE_INSERT &&
		reader->taker(&(TdPackedRows){*summary, run, reader->image.data, rows},
					  reader->taker_argument))
		return;
	if (reader->cursor == NULL)
		create_cursor(reader);
	td_cursor_open_image(reader->cursor, &reader->image);
	for (int i = 0; i < TD_CONTAINER_WORDS; i++)
		reader->cursor->wanted[i] &= rows[i];
	reader->in_container = true;
}

static bool
read_packed_row(TdChangesReader *reader)
{
	TdRowChange *change = &reader->change;
	TdValues row = change->kind == TD_IMAGE_INSERT ? change->after : change->before;

	reader->in_container = td_cursor_step(reader->cursor, true);
	if (!reader->in_container)
		return false;
	td_cursor_values(reader->cursor, reader->decoded.values, reader->decoded.nulls);
	begin_row(reader, row);
	for (int i = 0; i < reader->count; i++)
	{
		const Source *source = &reader->sources[i];

		if (source->target < 0 || reader->decoded.nulls[i])
			continue;
		row.nulls[source->target] = false;
		row.values[source->target] = accept_value(reader, source, reader->decoded.values[i]);
	}
	return true;
}

/* Returns whether the entry was a change of one row. */
static bool
read_entry(TdChangesReader *reader)
{
	TdRowChange *change = &reader->change;
	int entry = (int) take_number(&reader->input, 1);
	int kind = entry & ~(ENTRY_CONTAINER | ENTRY_HALF);

	if (entry == ENTRY_STEP)
	{
		change->step = (uint32) take_number(&reader->input, 4);
		return false;
	}
	if (kind < TD_IMAGE_INSERT || kind > TD_IMAGE_TRUNCATE)
		report_damage("An entry is of an unknown kind.");
	change->kind = (TdImageKind) kind;
	change->is_half = (entry & ENTRY_HALF) != 0;
	if (entry & ENTRY_CONTAINER)
	{
		open_container(reader);
		return false;
	}
	if (kind != TD_IMAGE_INSERT)
		read_row(reader, change->before);
	if (kind == TD_IMAGE_INSERT || kind == TD_IMAGE_UPDATE)
		read_row(reader, change->after);
	return true;
}

const TdRowChange *
td_changes_next(TdChangesReader *reader)
{
	bool found = false;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reader->row_context);

	MemoryContext caller = MemoryContextSwitchTo(reader->row_context);

	while (!found && (reader->in_container || reader->input.cursor < reader->input.len))
		found = reader->in_container ? read_packed_row(reader) : read_entry(reader);
	MemoryContextSwitchTo(caller);
	if (found)
		return &reader->change;
	MemoryContextDelete(reader->context);
	return NULL;
}
