/*
 * The bytes that decoders read: a string cut into equal pages, fetched one page at a time.
 */
#ifndef TD_CODEC_SOURCE_H
#define TD_CODEC_SOURCE_H

/* Decoders load whole words, so they may read (and ignore) this much past the bytes they need. */
#define TD_SOURCE_SLACK 32

typedef struct TdSource TdSource;

/* Embed this as the first member of the implementation's own state. */
struct TdSource
{
	uint32 size;	  /* of the whole string */
	uint32 page_size; /* every page but the last has this many bytes */

	/*
	 * Returns a page that exists.  The bytes need no alignment and no slack, and need stay valid
	 * only until the next call.  Decoders ask for the same few pages over and over.
	 */
	const uint8 *(*page)(TdSource *source, uint32 number);

	/* Raises an error that names the table and the container.  Must not return. */
	void (*corrupt)(TdSource *source, const char *problem);
};

/* A source over bytes that are already in memory. */
typedef struct TdMemorySource
{
	TdSource source;
	const uint8 *data;
} TdMemorySource;

/* A part of a source.  Parsers consume it from the front and never read outside it. */
typedef struct TdSlice
{
	TdSource *source;
	uint32 offset;
	uint32 size;
} TdSlice;

/* Which rows to decode.  Results are dense: the i-th chosen row goes to element i. */
typedef struct TdRows
{
	uint32 first;
	uint32 count;			 /* of results */
	const uint16 *selection; /* NULL for consecutive rows, or ascending offsets from first */
} TdRows;

static inline TdRows
td_rows_range(uint32 first, uint32 count)
{
	return (TdRows){first, count, NULL};
}

static inline TdRows
td_rows_selected(uint32 first, const uint16 *selection, uint32 count)
{
	return (TdRows){first, count, selection};
}

static inline uint32
td_rows_at(TdRows rows, uint32 i)
{
	return rows.first + (rows.selection ? rows.selection[i] : i);
}

/* At most `limit` of the rows, after the first `skip`. */
static inline TdRows
td_rows_part(TdRows rows, uint32 skip, uint32 limit)
{
	uint32 count = Min(rows.count - skip, limit);

	return rows.selection ? td_rows_selected(rows.first, rows.selection + skip, count)
						  : td_rows_range(rows.first + skip, count);
}

extern void td_source_from_memory(TdMemorySource *memory, const void *data, uint32 size);
extern void td_source_corrupt(TdSource *source, const char *problem) __attribute__((noreturn));

static inline TdSlice
td_slice_whole(TdSource *source)
{
	return (TdSlice){source, 0, source->size};
}

/* Each of these reports a range that leaves the slice as corruption. */
extern TdSlice td_slice_part(TdSlice slice, uint64 offset, uint64 size);
extern TdSlice td_slice_take(TdSlice *slice, uint64 size);
extern void td_slice_read(TdSlice *slice, void *out, uint64 size);
extern void td_slice_copy(TdSlice slice, uint64 offset, uint64 size, void *out);

/*
 * Returns the range followed by TD_SOURCE_SLACK readable bytes: in place when one page holds it
 * all, and otherwise copied to scratch, which has room for both.  Valid until the source is used
 * again.
 */
extern const uint8 *td_slice_view(TdSlice slice, uint64 offset, uint32 size, uint8 *scratch);

/* Returns the bytes from offset to the end of their page, which may lie past the slice's. */
extern const uint8 *td_slice_window(TdSlice slice, uint64 offset, uint32 *available);

#endif
