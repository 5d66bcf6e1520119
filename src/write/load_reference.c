/*
 * The foreign keys of a table, and the values of them that a load has met.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "src/write/load_reference.h"

/* The number of a key, and then the bytes of its values. */
typedef struct Image
{
	char *data;
	int size;
} Image;

struct TdReferences
{
	List *keys;
	MemoryContext context; /* of the images; emptied when it outgrows maintenance_work_mem */
	HTAB *images;
};

/* NULL if core compares the key's values through a cast, which the user may have no right to. */
static Bitmapset *
key_columns(Relation rel, const Trigger *trigger)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(trigger->tgconstraint));
	AttrNumber referencing[INDEX_MAX_KEYS];
	AttrNumber referenced[INDEX_MAX_KEYS];
	Oid equalities[INDEX_MAX_KEYS];
	bool references = RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_FK;
	Bitmapset *columns = NULL;
	int count;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", trigger->tgconstraint);
	DeconstructFkConstraintRow(tuple, &count, referencing, referenced, NULL, NULL, equalities, NULL,
							   NULL);
	ReleaseSysCache(tuple);
	for (int i = 0; i < count; i++)
	{
		Oid left;
		Oid right;

		op_input_types(equalities[i], &left, &right);
		if (references && !IsBinaryCoercible(attnumTypeId(rel, referencing[i]), left))
			return NULL;
		columns = bms_add_member(columns, references ? referencing[i] : referenced[i]);
	}
	return columns;
}

bool
td_reference_keys(Relation rel, int event, List **keys)
{
	*keys = NIL;
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];
		int side = RI_FKey_trigger_type(trigger->tgfoid);

		if (!TRIGGER_FOR_ROW(trigger->tgtype) || !(trigger->tgtype & event))
			continue;
		if (side == RI_TRIGGER_NONE || !trigger->tgisinternal ||
			(side == RI_TRIGGER_FK && trigger->tgdeferrable))
			return false;
		*keys = lappend(*keys, key_columns(rel, trigger));
		if (llast(*keys) == NULL)
			return false;
	}
	return true;
}

static uint32
hash_image(const void *key, Size size)
{
	const Image *image = key;

	return hash_bytes((const unsigned char *) image->data, image->size);
}

static int
compare_images(const void *left, const void *right, Size size)
{
	const Image *a = left;
	const Image *b = right;

	return a->size != b->size || memcmp(a->data, b->data, a->size) != 0;
}

static void
forget_images(TdReferences *references)
{
	HASHCTL control = {.keysize = sizeof(Image),
					   .entrysize = sizeof(Image),
					   .hash = hash_image,
					   .match = compare_images,
					   .hcxt = references->context};

	MemoryContextReset(references->context);
	references->images = hash_create("tdext referenced keys", 256, &control,
									 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

TdReferences *
td_reference_begin(Relation rel)
{
	List *keys;

	if (!td_reference_keys(rel, TRIGGER_TYPE_INSERT, &keys) || keys == NIL)
		return NULL;

	TdReferences *references = palloc(sizeof(TdReferences));

	references->keys = keys;
	references->context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext references", ALLOCSET_DEFAULT_SIZES);
	forget_images(references);
	return references;
}

static Image
image_of(int number, const Bitmapset *columns, TupleTableSlot *row)
{
	StringInfo bytes = makeStringInfo();

	appendBinaryStringInfo(bytes, (const char *) &number, sizeof(number));
	for (int attnum = 0; (attnum = bms_next_member(columns, attnum)) > 0;)
	{
		const FormData_pg_attribute *column = TupleDescAttr(row->tts_tupleDescriptor, attnum - 1);
		bool isnull;
		Datum value = slot_getattr(row, attnum, &isnull);

		if (!isnull && column->attlen == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM(value));

		int size = (int) datumEstimateSpace(value, isnull, column->attbyval, column->attlen);

		enlargeStringInfo(bytes, size);
		datumSerialize(value, isnull, column->attbyval, column->attlen,
					   &(char *){bytes->data + bytes->len});
		bytes->len += size;
	}
	return (Image){bytes->data, bytes->len};
}

bool
td_reference_is_new(const TdReferences *references, TupleTableSlot *row)
{
	for (int i = 0; i < list_length(references->keys); i++)
	{
		Image image = image_of(i, list_nth(references->keys, i), row);

		if (hash_search(references->images, &image, HASH_FIND, NULL) == NULL)
			return true;
	}
	return false;
}

void
td_reference_note(TdReferences *references, TupleTableSlot *row)
{
	if (MemoryContextMemAllocated(references->context, true) > (Size) maintenance_work_mem * 1024)
		forget_images(references);
	for (int i = 0; i < list_length(references->keys); i++)
	{
		Image image = image_of(i, list_nth(references->keys, i), row);
		bool known;
		Image *entry = hash_search(references->images, &image, HASH_ENTER, &known);

		if (!known)
			entry->data =
				memcpy(MemoryContextAlloc(references->context, image.size), image.data, image.size);
	}
}
