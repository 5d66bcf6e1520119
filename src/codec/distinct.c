/*
 * A hash table of strings that gives up early on a column of mostly distinct values.
 */
#include "postgres.h"

#include "src/codec/distinct.h"
#include "src/codec/word.h"

/* After this many rows, a column that has hardly repeated itself is given up. */
#define TRIAL_ROWS 4096
#define PREFETCH_ROWS 16

/* Strings of up to 16 bytes are told apart by their size and these two words alone. */
typedef struct Ends
{
	uint64 head;
	uint64 tail;
} Ends;

static inline Ends
ends_of(TdBytes string)
{
	uint32 head_size = Min(string.size, sizeof(uint64));
	uint64 mask = td_word_mask(8 * (int) head_size);

	return (Ends){td_word_load(string.data) & mask,
				  td_word_load(string.data + string.size - head_size) & mask};
}

static inline uint64
mix(uint64 hash, uint64 word)
{
	return (hash ^ (hash >> 32) ^ word) * UINT64CONST(0xD6E8FEB86659FD93);
}

static inline uint64
hash_string(TdBytes string, Ends ends)
{
	uint64 hash = mix(string.size, ends.head);

	for (uint32 at = sizeof(uint64); at + sizeof(uint64) < string.size; at += sizeof(uint64))
		hash = mix(hash, td_word_load(string.data + at));
	return mix(hash, ends.tail);
}

static inline bool
same_string(TdBytes a, Ends a_ends, TdBytes b, Ends b_ends)
{
	uint64 difference = (a_ends.head ^ b_ends.head) | (a_ends.tail ^ b_ends.tail);

	if (difference != 0 || a.size != b.size)
		return false;
	for (uint32 at = sizeof(uint64); at + sizeof(uint64) < a.size; at += sizeof(uint64))
		difference |= td_word_load(a.data + at) ^ td_word_load(b.data + at);
	return difference == 0;
}

uint32
td_distinct_strings(const TdBytes *strings, uint32 rows, TdBytes *entries, int64 *codes)
{
	uint32 limit = Max(rows / 3, 1);
	int slot_bits = td_word_width(limit) + 1;
	uint16 *slots = palloc0(sizeof(uint16) << slot_bits);
	Ends *entry_ends = palloc(sizeof(Ends) * limit);
	uint32 probes_left = 8 * rows;
	uint32 count = 0;

	for (uint32 row = 0; row < rows; row++)
	{
		__builtin_prefetch(strings[Min(row + PREFETCH_ROWS, rows - 1)].data);

		Ends ends = ends_of(strings[row]);
		uint64 slot = hash_string(strings[row], ends) >> (64 - slot_bits);

		while (slots[slot] != 0 &&
			   !same_string(strings[row], ends, entries[slots[slot] - 1],
							entry_ends[slots[slot] - 1]) &&
			   --probes_left)
			slot = (slot + 1) & td_word_mask(slot_bits);
		if (probes_left == 0 || (slots[slot] == 0 && count == limit) ||
			(row == TRIAL_ROWS && count > TRIAL_ROWS / 20 * 19))
		{
			count = 0;
			break;
		}
		if (slots[slot] == 0)
		{
			entries[count] = strings[row];
			entry_ends[count] = ends;
			slots[slot] = (uint16) ++count;
		}
		codes[row] = slots[slot] - 1;
	}
	pfree(entry_ends);
	pfree(slots);
	return count;
}
