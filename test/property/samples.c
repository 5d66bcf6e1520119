/*
 * Generators for the property tests and for the fuzzer's first inputs.
 *
 * No expression here draws twice, since C leaves the order of the draws open.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "test/property/samples.h"

static const struct
{
	Oid type;
	int16 length;
	bool by_value;
	char align;
} column_types[SAMPLE_COLUMNS] = {
	{CHAROID, 1, true, 'c'},	  {INT2OID, 2, true, 's'},		 {INT4OID, 4, true, 'i'},
	{INT8OID, 8, true, 'd'},	  {FLOAT4OID, 4, true, 'i'},	 {FLOAT8OID, 8, true, 'd'},
	{NUMERICOID, -1, false, 'i'}, {NUMERICOID, -1, false, 'i'},	 {TEXTOID, -1, false, 'i'},
	{POLYGONOID, -1, false, 'd'}, {INTERVALOID, 16, false, 'd'}, {MACADDROID, 6, false, 'i'},
};

static uint64 state;

void
sample_seed(uint64 seed)
{
	state = seed * UINT64CONST(0xD1342543DE82EF95);
}

uint64
sample_word(void)
{
	uint64 word = state += UINT64CONST(0x9E3779B97F4A7C15);

	word = (word ^ (word >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	word = (word ^ (word >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return word ^ (word >> 31);
}

uint32
sample_below(uint32 limit)
{
	return (uint32) (sample_word() % limit);
}

uint32
sample_row_count(uint32 limit)
{
	uint32 power = 1U << sample_below(td_word_width(limit));
	uint32 count = sample_below(2) ? power + sample_below(3) - 1 : sample_below(power) + 1;

	return Min(Max(count, 1), limit);
}

uint32
sample_page_size(void)
{
	return sample_below(2) ? 8100 : 1 + sample_below(300);
}

TdRows
sample_rows(uint32 count)
{
	uint32 first = sample_below(3) ? sample_below(count) : 0;
	uint32 span = sample_below(3) ? sample_row_count(count - first) : count - first;

	if (sample_below(2))
		return td_rows_range(first, span);

	uint16 *selection = palloc(sizeof(uint16) * span);
	uint32 one_in = 1U << sample_below(10);
	uint32 chosen = 0;

	for (uint32 i = 0; i < span; i++)
		if (sample_below(one_in) == 0)
			selection[chosen++] = (uint16) i;
	return td_rows_selected(first, selection, chosen);
}

/* The same few numbers always stand for the same scattered words. */
static uint64
scatter(uint64 number)
{
	return (number + 1) * UINT64CONST(0xC2B2AE3D27D4EB4F) ^ number << 7;
}

int64 *
sample_integers(uint32 count, int size)
{
	static const uint64 steps[] = {1, 1, 1, 2, 100, 60000000, UINT64CONST(86400000000)};
	int64 *values = palloc(sizeof(int64) * count);
	int unused = 64 - 8 * size;
	uint64 mask = td_word_mask((int) sample_below(8 * size + 1));
	uint64 step = steps[sample_below(lengthof(steps))];
	uint64 base = sample_below(2) ? sample_word() : 0;
	uint32 distinct = sample_below(3) == 0 ? sample_row_count(count) : 0;
	uint32 run = sample_below(3) == 0 ? sample_row_count(count) : 1;
	uint64 value = 0;

	for (uint32 i = 0; i < count; i++)
	{
		if (i == 0 || sample_below(run) == 0)
			value =
				base + ((distinct ? scatter(sample_below(distinct)) : sample_word()) & mask) * step;
		values[i] = (int64) (value << unused) >> unused;
	}
	if (sample_below(8) == 0)
	{
		values[sample_below(count)] = PG_INT64_MIN >> unused;
		values[sample_below(count)] = PG_INT64_MAX >> unused;
	}
	return values;
}

static void
append_string(StringInfo text, uint32 size, bool words)
{
	static const char *const vocabulary[] = {"the ", "quick", "ly ", "packages ",
											 "a",	 ", ",	  "\377"};
	int end = text->len + (int) size;

	while (text->len < end)
		if (words && sample_below(50) > 0)
			appendStringInfoString(text, vocabulary[sample_below(lengthof(vocabulary))]);
		else
			appendStringInfoChar(text, (char) sample_word());
	text->len = end;
}

TdBytes *
sample_strings(uint32 count)
{
	TdBytes *strings = palloc(sizeof(TdBytes) * count);
	int *starts = palloc(sizeof(int) * count);
	uint32 longest = sample_row_count(Min(Max(400000 / count, 40), 9000));
	uint32 distinct = sample_below(3) == 0 ? sample_row_count(count) : count;
	bool words = sample_below(4) > 0;
	bool same_size = sample_below(4) == 0;
	StringInfoData text;

	initStringInfo(&text);
	for (uint32 i = 0; i < distinct; i++)
	{
		starts[i] = text.len;
		strings[i].size = same_size ? longest : sample_below(longest + 1);
		append_string(&text, strings[i].size, words);
	}
	appendStringInfoSpaces(&text, TD_SOURCE_SLACK);
	for (uint32 i = 0; i < count; i++)
		if (i < distinct)
			strings[i].data = (const uint8 *) text.data + starts[i];
		else
			strings[i] = strings[sample_below(distinct)];
	return strings;
}

TupleDesc
sample_descriptor(void)
{
	TupleDescData head = {.natts = SAMPLE_COLUMNS};
	TupleDesc desc = palloc0(TupleDescSize(&head));

	desc->natts = SAMPLE_COLUMNS;
	for (int i = 0; i < SAMPLE_COLUMNS; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		attribute->atttypid = column_types[i].type;
		attribute->attlen = column_types[i].length;
		attribute->attbyval = column_types[i].by_value;
		attribute->attalign = column_types[i].align;
	}
	return desc;
}

/* With one scale or several, and sometimes with a value that no int64 holds. */
static void
fill_numerics(Datum *values, uint32 rows)
{
	int64 *numbers = sample_integers(rows, sample_below(4) ? sizeof(int32) : sizeof(int64));
	uint32 least_scale = sample_below(8);
	uint32 scales = sample_below(2) ? 1 : 1 + sample_below(6);

	for (uint32 row = 0; row < rows; row++)
		values[row] =
			td_decimal_from_int64(numbers[row], (int) (least_scale + sample_below(scales)));
	if (sample_below(6) == 0)
		values[sample_below(rows)] = td_decimal_from_int128(td_decimal_powers128[30] + 1, 20);
}

static void
fill_values(Datum *values, uint32 rows, TdStorageType type)
{
	if (type.kind == TD_COLUMN_DECIMAL)
		fill_numerics(values, rows);
	else if (type.kind != TD_COLUMN_BYTES)
		memcpy(values, sample_integers(rows, type.length), sizeof(Datum) * rows);
	else if (type.length < 0)
	{
		TdBytes *strings = sample_strings(rows);

		for (uint32 row = 0; row < rows; row++)
			values[row] = td_field_datum(type, &(TdField){TD_FIELD_BYTES, .bytes = strings[row]});
	}
	else
	{
		int64 *numbers = sample_integers(rows, sizeof(int64));
		uint8 *bytes = palloc0((Size) 2 * sizeof(int64) * rows);

		for (uint32 row = 0; row < rows; row++, bytes += 2 * sizeof(int64))
		{
			td_word_store(bytes, numbers[row]);
			values[row] = PointerGetDatum(bytes);
		}
	}
}

static void
fill_column(SampleTable *table, int index, bool grouped)
{
	TdStorageType type = td_field_type(TupleDescAttr(table->desc, index));
	TdEffort effort = sample_below(2) ? TD_EFFORT_AUTO : (TdEffort) sample_below(3);
	int group = grouped ? (int) sample_below(3) : 0;
	uint32 null_share = sample_below(2) ? 0 : sample_below(9);

	table->layout->columns[index] = (TdColumnLayout){type, effort, group};
	table->values[index] = palloc(sizeof(Datum) * table->rows);
	table->nulls[index] = palloc(table->rows);
	fill_values(table->values[index], table->rows, type);
	for (uint32 row = 0; row < table->rows; row++)
		table->nulls[index][row] = sample_below(8) < null_share;
}

static void
make_records(SampleTable *table)
{
	uint32 partition_rows = sample_row_count(table->rows * 2);
	uint32 hash_rows = sample_below(2) ? 1 : sample_row_count(table->rows);
	TdRecordKey key = {.partition = 1};
	StringInfoData record;

	initStringInfo(&record);
	for (uint32 row = 0; row < table->rows; row++, key.position++)
	{
		if (sample_below(partition_rows) == 0)
			key = (TdRecordKey){key.partition + 1 + sample_below(1000), key.position, 0};
		if (table->layout->hashed && sample_below(hash_rows) == 0)
			key.hash += sample_below(PG_UINT32_MAX / table->rows);
		resetStringInfo(&record);
		for (int i = 0; i < SAMPLE_COLUMNS; i++)
			if (table->nulls[i][row])
				appendStringInfoChar(&record, TD_TAG_NULL);
			else
				td_field_append(&record, table->layout->columns[i].type, table->values[i][row]);
		table->records[row] =
			(TdRecord){key, record.len,
					   memcpy(palloc0(record.len + TD_FIELD_MAX_HEADER), record.data, record.len)};
	}
}

SampleTable *
sample_table(uint32 rows)
{
	SampleTable *table = palloc(sizeof(SampleTable));
	bool grouped = sample_below(4) == 0;

	table->rows = rows;
	table->desc = sample_descriptor();
	table->records = palloc(sizeof(TdRecord) * rows);
	table->layout =
		palloc(offsetof(TdTableLayout, columns) + sizeof(TdColumnLayout) * SAMPLE_COLUMNS);
	table->layout->count = SAMPLE_COLUMNS;
	table->layout->hashed = sample_below(4) > 0;
	for (int i = 0; i < SAMPLE_COLUMNS; i++)
		fill_column(table, i, grouped);
	make_records(table);
	return table;
}
