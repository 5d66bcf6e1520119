/*
 * The layout of a table's containers, and its rows as records.
 *
 * A group in COLUMN format is stored as separate columns, which can only make a scan read less.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "src/store/container_layout.h"

static TdEffort
effort_of(const TdTable *table, bool auto_compress)
{
	if (table->zstd)
		return TD_EFFORT_ZSTD;
	return auto_compress ? TD_EFFORT_AUTO : TD_EFFORT_NONE;
}

static TdTableLayout *
make_layout(const TdTable *table, TupleDesc desc)
{
	TdTableLayout *layout =
		palloc(offsetof(TdTableLayout, columns) + sizeof(TdColumnLayout) * desc->natts);

	layout->hashed = table->index_kind == TD_INDEX_PRIMARY;
	layout->count = desc->natts;
	for (int i = 0; i < desc->natts; i++)
		layout->columns[i] = (TdColumnLayout){
			.type = td_field_type(TupleDescAttr(desc, i)),
			.effort = effort_of(table, table->auto_compress),
		};
	for (int i = 0; i < table->ngroups; i++)
	{
		const TdColumnGroup *group = &table->groups[i];

		for (int j = 0; j < group->ncolumns; j++)
		{
			TdColumnLayout *column = &layout->columns[group->columns[j] - 1];

			column->effort = effort_of(table, group->auto_compress);
			column->row_group = group->format == TD_GROUP_ROW ? i + 1 : 0;
		}
	}
	return layout;
}

void
td_layout_begin(TdRowPlacer *placer, Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);

	placer->table = td_table_get(rel);
	placer->partitioner = td_partition_begin(placer->table, desc);
	placer->layout = make_layout(placer->table, desc);
	placer->dropped = palloc(sizeof(bool) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
		placer->dropped[i] = TupleDescAttr(desc, i)->attisdropped;
}

bool
td_layout_record(const TdRowPlacer *placer, const Datum *values, const bool *isnull,
				 StringInfo record)
{
	const TdTableLayout *layout = placer->layout;

	resetStringInfo(record);
	for (int i = 0; i < layout->count; i++)
	{
		TdStorageType type = layout->columns[i].type;

		if (isnull[i] || placer->dropped[i])
			appendStringInfoCharMacro(record, TD_TAG_NULL);
		else if (type.length < 0 &&
				 record->len + td_field_raw_size(type, values[i]) > TD_BUILDER_MAX_ROW_SIZE)
			return false;
		else
			td_field_append(record, type, values[i]);
	}
	return true;
}
