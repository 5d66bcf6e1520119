/*
 * Decoding listed rows column by column.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/journal/gather.h"

void
td_gather_rows(TdContainer *container, const TdShape *shape, const TdRowList *list,
			   TdGatherVisitor visit, void *arg)
{
	if (list->count == 0)
		return;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext gathered rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdRows rows = td_rows_selected(0, list->rows, list->count);
	Size count = list->count;
	Datum *values = palloc(sizeof(Datum) * count * shape->count);
	bool *nulls = palloc(sizeof(bool) * count * shape->count);
	TdValues row = td_shape_values(shape);

	for (int i = 0; i < shape->count; i++)
	{
		TdColumn *column = td_column_open(container, (AttrNumber) (i + 1));

		td_column_nulls(column, rows, nulls + i * count);
		td_column_datums(column, rows, values + i * count);
	}
	MemoryContextSwitchTo(caller);
	for (Size place = 0; place < count; place++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < shape->count; i++)
		{
			row.values[i] = values[i * count + place];
			row.nulls[i] = nulls[i * count + place];
		}
		visit(row, list->rows[place], arg);
	}
	MemoryContextDelete(context);
}
