/*
 * ROW groups, which are stored as a sequence of strings with one record in each.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "varatt.h"

#include "src/codec/strings.h"
#include "src/store/column_group.h"

#define BATCH_ROWS 2048

struct TdRowGroup
{
	TdStrings strings;
	MemoryContext context; /* of the batch */
	TdRows batch;
	Datum *records;
};

TdRowGroup *
td_group_open(TdSlice chunk, uint32 rows)
{
	TdRowGroup *group = palloc0(sizeof(TdRowGroup));

	td_strings_open(&group->strings, &chunk, rows);
	group->context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext ROW group", ALLOCSET_DEFAULT_SIZES);
	return group;
}

static void
decode_batch(TdRowGroup *group, TdRows batch)
{
	MemoryContext caller = MemoryContextSwitchTo(group->context);

	group->batch.count = 0;
	MemoryContextReset(group->context);
	group->records = palloc(sizeof(Datum) * batch.count);
	td_strings_decode(&group->strings, batch, (TdStringPlacement){sizeof(int32), 0},
					  group->records);
	group->batch = batch;
	MemoryContextSwitchTo(caller);
}

TdField
td_group_field(TdRowGroup *group, TdRows rows, uint32 i, int member)
{
	uint32 row = td_rows_at(rows, i);
	TdField field = {0};

	if (row - group->batch.first >= group->batch.count)
		decode_batch(
			group, td_rows_range(row, Min(td_rows_at(rows, rows.count - 1) - row + 1, BATCH_ROWS)));

	char *record = DatumGetPointer(group->records[row - group->batch.first]);
	Size size = VARSIZE(record);
	Size offset = VARHDRSZ;

	for (int passed = 0; passed <= member; passed++)
	{
		offset += td_record_get((const uint8 *) record + offset, &field);
		if (offset > size)
			td_source_corrupt(group->strings.data.source, "a field lies outside its row");
	}
	return field;
}

const char *
td_group_encoding_name(const TdRowGroup *group)
{
	return td_strings_encoding_name(&group->strings);
}
