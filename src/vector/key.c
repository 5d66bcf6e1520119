/*
 * Hashing and equality of join and group keys.
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "src/base/casefold.h"
#include "src/vector/comparison.h"
#include "src/vector/datum.h"
#include "src/vector/key.h"
#include "src/codec/simd.h"

#define NULL_HASH UINT64CONST(0x6c62272e07bb0142)
#define HIGH_BITS UINT64CONST(0x8080808080808080)

typedef enum KeyForm
{
	KEY_WORD,	 /* the eight-byte cell itself */
	KEY_BYTES,	 /* the bytes of a TdText as they are */
	KEY_TRIMMED, /* a string without its trailing blanks, and perhaps folded */
	KEY_FLOAT,
	KEY_NUMERIC,
	KEY_OPAQUE /* through the operator's own functions */
} KeyForm;

typedef struct TdKeyMethod
{
	KeyForm form;
	TdTextRule text;
	Oid collation;
	FmgrInfo equal;
	FmgrInfo hash;
	MemoryContext home;
	MemoryContext scratch;

	/* The hashes of the entries of the last dictionary seen; zero for one not yet computed. */
	uint64 dictionary_id;
	uint64 *entry_hashes;
	int entry_capacity;
} TdKeyMethod;

bool
td_key_supported(Oid equality, Oid left_type, Oid right_type)
{
	TdComparison comparison;
	Oid left;
	Oid right;

	if (!op_hashjoinable(equality, left_type) || !op_hashjoinable(equality, right_type))
		return false;
	op_input_types(equality, &left, &right);
	return left == right ||
		   (td_comparison_find(equality, InvalidOid, &comparison) && comparison.direct);
}

static KeyForm
choose_form(const TdType *type, Oid equality, Oid collation, TdTextRule *text)
{
	TdComparison comparison;
	Oid function = get_opcode(equality);

	if (function == F_ENUM_EQ || function == F_CHAREQ)
		return KEY_WORD;
	if (function == F_UUID_EQ || function == F_TIDEQ)
		return KEY_BYTES;
	if (!td_comparison_find(equality, collation, &comparison) || comparison.kind != type->kind)
		return KEY_OPAQUE;
	*text = comparison.text;
	if (type->kind == TD_KIND_TEXT)
		return text->trims ? KEY_TRIMMED : KEY_BYTES;
	if (type->kind == TD_KIND_FLOAT)
		return KEY_FLOAT;
	return type->cell_size == 8 ? KEY_WORD : KEY_NUMERIC;
}

TdKeyOps *
td_key_create(Oid equality, Oid collation, const TdType *left, const TdType *right)
{
	TdKeyOps *key = palloc0(sizeof(TdKeyOps));
	TdKeyMethod *method = palloc0(sizeof(TdKeyMethod));

	key->type = right->length > left->length ? *right : *left;
	if (left->scale != right->scale)
		td_type_init(&key->type, NUMERICOID, -1);
	key->method = method;
	method->form = choose_form(&key->type, equality, collation, &method->text);
	method->collation = collation;
	method->home = CurrentMemoryContext;
	key->bitwise = method->form == KEY_WORD || method->form == KEY_BYTES;
	key->integer = method->form == KEY_WORD;
	if (method->form == KEY_OPAQUE || method->form == KEY_NUMERIC)
	{
		RegProcedure left_hash;
		RegProcedure right_hash;

		if (!get_op_hash_functions(equality, &left_hash, &right_hash))
			elog(ERROR, "could not find hash function for operator %u", equality);
		fmgr_info(left_hash, &method->hash);
		fmgr_info(get_opcode(equality), &method->equal);
		method->scratch = AllocSetContextCreate(method->home, "tdext key", ALLOCSET_SMALL_SIZES);
	}
	return key;
}

static inline uint64
mix_words(uint64 a, uint64 b)
{
	return td_hash_word(td_hash_combine(a * UINT64CONST(0x9fb21c651e98df25), b));
}

/* With `fold`, ASCII letters hash as capitals; *seen gathers the bits of all bytes. */
static pg_attribute_always_inline uint64
hash_text(const TdText *value, bool fold, uint64 *seen)
{
	uint64 hash = value->length;
	uint64 word;

	if (td_text_is_inline(value))
	{
		uint32 head;

		memcpy(&head, value->bytes, 4);
		word = value->words[1];
		*seen = head | word;
		return mix_words(hash << 32 | (fold ? td_casefold_word(head) : head),
						 fold ? td_casefold_word(word) : word);
	}
	*seen = 0;
	for (uint32 i = 0; i + 8 < value->length; i += 8)
	{
		memcpy(&word, value->pointer + i, 8);
		*seen |= word;
		hash = td_hash_combine(hash, fold ? td_casefold_word(word) : word);
	}
	memcpy(&word, value->pointer + value->length - 8, 8);
	*seen |= word;
	return mix_words(hash, fold ? td_casefold_word(word) : word);
}

static uint64
hash_trimmed(const TdTextRule *rule, const TdText *value)
{
	const char *data = td_text_data(value);
	uint32 length = td_casefold_trimmed_length(data, value->length);
	TdText trimmed = length == value->length ? *value : td_text_make(data, length);
	uint64 seen;
	uint64 hash;
	char *folded;

	if (!rule->folds)
		return hash_text(&trimmed, false, &seen);
	hash = hash_text(&trimmed, true, &seen);
	if ((seen & HIGH_BITS) == 0)
		return hash;
	folded = palloc(length);
	td_casefold(data, length, folded);
	trimmed = td_text_make(folded, length);
	hash = hash_text(&trimmed, false, &seen);
	pfree(folded);
	return hash;
}

static uint64
hash_opaque(const TdKeyOps *key, const void *cell)
{
	TdKeyMethod *method = key->method;
	MemoryContext caller = MemoryContextSwitchTo(method->scratch);
	uint32 hash = DatumGetUInt32(
		FunctionCall1Coll(&method->hash, method->collation, td_cell_to_datum(&key->type, cell)));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(method->scratch);
	return td_hash_word(hash);
}

/* Equal numerics hash alike: as an integer without trailing zeros if that fits a cell. */
static uint64
hash_numeric_cell(const TdKeyOps *key, const TdText *cell)
{
	TdText trimmed = *cell;
	int64 value;
	int dscale;

	if (!td_text_is_inline(cell))
	{
		MemoryContext caller = MemoryContextSwitchTo(key->method->scratch);

		td_cell_from_datum(
			&key->type, DirectFunctionCall1(numeric_trim_scale, td_cell_to_datum(&key->type, cell)),
			&trimmed);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(key->method->scratch);
	}
	value = (int64) trimmed.words[1];
	if (!td_text_is_inline(&trimmed) || value == PG_INT64_MIN)
		return hash_opaque(key, cell);
	for (dscale = td_cell_dscale(&trimmed); dscale > 0 && value % 10 == 0; dscale--)
		value /= 10;
	return td_hash_word(value + ((uint64) dscale << 58));
}

TD_KERNEL static void
hash_words(const uint64 *restrict words, int count, uint64 *restrict hashes)
{
	for (int i = 0; i < count; i++)
		hashes[i] = td_hash_word(words[i]);
}

static void
hash_rows(const TdKeyOps *key, const TdVector *vector, uint64 *restrict hashes, TdArena *arena)
{
	const void *cells = td_cells_from_vector(&key->type, vector, arena);
	const TdText *texts = cells;
	int count = vector->count;
	uint64 seen;

	switch (key->method->form)
	{
		case KEY_WORD:
			hash_words(cells, count, hashes);
			break;
		case KEY_BYTES:
			for (int i = 0; i < count; i++)
				hashes[i] = hash_text(&texts[i], false, &seen);
			break;
		case KEY_TRIMMED:
			for (int i = 0; i < count; i++)
				hashes[i] = hash_trimmed(&key->method->text, &texts[i]);
			break;
		case KEY_FLOAT:
			for (int i = 0; i < count; i++)
				hashes[i] = td_hash_word(td_float_ordinal(((const double *) cells)[i]));
			break;
		case KEY_NUMERIC:
			for (int i = 0; i < count; i++)
				hashes[i] = hash_numeric_cell(key, &texts[i]);
			break;
		case KEY_OPAQUE:
			for (Size i = 0; i < (Size) count; i++)
				if (!td_vector_is_null(vector, (int) i))
					hashes[i] = hash_opaque(key, (const char *) cells + i * key->type.cell_size);
			break;
	}
	if (vector->nulls != NULL)
		for (int i = 0; i < count; i++)
			hashes[i] = vector->nulls[i] ? NULL_HASH : hashes[i];
}

static void
adopt_dictionary(TdKeyMethod *method, const TdVector *vector)
{
	if (vector->entries > method->entry_capacity)
	{
		if (method->entry_hashes != NULL)
			pfree(method->entry_hashes);
		method->entry_capacity = Max(vector->entries, method->entry_capacity * 2);
		method->entry_hashes =
			MemoryContextAlloc(method->home, method->entry_capacity * sizeof(uint64));
	}
	memset(method->entry_hashes, 0, vector->entries * sizeof(uint64));
	method->dictionary_id = vector->dictionary_id;
}

static void
hash_dictionary(const TdKeyOps *key, const TdVector *vector, uint64 *restrict hashes,
				TdArena *arena)
{
	TdKeyMethod *method = key->method;
	TdRow *missing = td_arena_array(arena, TdRow, vector->count);
	uint64 *fresh;
	int count = 0;

	if (method->dictionary_id != vector->dictionary_id)
		adopt_dictionary(method, vector);
	for (int i = 0; i < vector->count; i++)
	{
		hashes[i] = method->entry_hashes[vector->codes[i]];
		missing[count] = i;
		count += hashes[i] == 0;
	}
	if (count == 0)
		return;
	fresh = td_arena_array(arena, uint64, count);
	hash_rows(key, td_vector_take(vector, missing, count, arena), fresh, arena);
	for (int i = 0; i < count; i++)
		hashes[missing[i]] = method->entry_hashes[vector->codes[missing[i]]] = fresh[i];
}

TD_KERNEL static void
combine_hashes(uint64 *restrict hashes, const uint64 *restrict next, int count)
{
	for (int i = 0; i < count; i++)
		hashes[i] = td_hash_combine(hashes[i], next[i]);
}

void
td_key_hash(TdKeyOps *key, const TdVector *vector, bool combine, uint64 *hashes, TdArena *arena)
{
	uint64 *own = combine ? td_arena_array(arena, uint64, vector->count) : hashes;

	if (vector->form == TD_FORM_DICTIONARY)
		hash_dictionary(key, vector, own, arena);
	else
		hash_rows(key, vector, own, arena);
	if (combine)
		combine_hashes(hashes, own, vector->count);
}

bool
td_key_equal_slow(const TdKeyOps *key, const void *a, const void *b)
{
	TdKeyMethod *method = key->method;
	MemoryContext caller;
	bool equal;

	if (method->form == KEY_TRIMMED)
		return td_text_equal(&method->text, a, b);
	if (method->form == KEY_FLOAT)
		return td_float_ordinal(*(const double *) a) == td_float_ordinal(*(const double *) b);
	if (method->form == KEY_NUMERIC && td_text_is_inline(a) && td_text_is_inline(b))
		return td_cell_compare_decimals(a, b) == 0;

	caller = MemoryContextSwitchTo(method->scratch);
	equal = DatumGetBool(FunctionCall2Coll(&method->equal, method->collation,
										   td_cell_to_datum(&key->type, a),
										   td_cell_to_datum(&key->type, b)));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(method->scratch);
	return equal;
}
