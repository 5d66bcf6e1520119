/*
 * Batches of changes: what change logs hand out, nodes send, and journals store.
 *
 * A batch is a header that describes the table's columns, followed by entries up to its end.
 * docs/journals.md has the format.
 */
#ifndef TD_JOURNAL_BATCH_H
#define TD_JOURNAL_BATCH_H

#include "src/store/container.h"
#include "src/journal/shape.h"

/* Writers end a batch once it has about this many bytes. */
#define TD_CHANGES_SIZE (256 * 1024)

/* These numbers are on disk. */
typedef enum TdImageKind
{
	TD_IMAGE_INSERT = 1,
	TD_IMAGE_DELETE = 2,
	TD_IMAGE_UPDATE = 3,
	TD_IMAGE_TRUNCATE = 4 /* a row that TRUNCATE deleted */
} TdImageKind;

typedef struct TdRowChange
{
	TdImageKind kind;
	uint32 step;	 /* orders the changes that one transaction made on different nodes */
	TdValues before; /* unless it is an insertion */
	TdValues after;	 /* of an insertion or update */
	bool is_half;	 /* this insertion or deletion is one half of an update */
} TdRowChange;

/* Some rows of a container that has every column. */
typedef struct TdPackedRows
{
	TdContainerSummary summary;
	uint32 run;
	const uint8 *data;
	const uint64 *rows; /* TD_CONTAINER_WORDS */
} TdPackedRows;

extern void td_changes_put_header(StringInfo out, const TdShape *shape, TdImageForm form);
extern void td_changes_put_step(StringInfo out, uint32 step);
extern void td_changes_put_row(StringInfo out, const TdShape *shape, TdImageForm form,
							   const TdRowChange *change);

/* For a raw batch: a change without values, to those rows. */
extern void td_changes_put_container(StringInfo out, const TdRowChange *change,
									 const TdPackedRows *packed);

/* A StringInfo that td_changes_finish() turns into a bytea, without copying it. */
extern void td_changes_begin(StringInfo out, const TdShape *shape, TdImageForm form);
extern bytea *td_changes_finish(StringInfo out);

typedef enum TdChangesOrigin
{
	TD_CHANGES_LOCAL,  /* written by this backend */
	TD_CHANGES_REMOTE, /* by another instance of the cluster */
	TD_CHANGES_COPY, /* the same, for this shard's other copy, maybe before columns came or went */
	TD_CHANGES_STORED,	/* by anyone: every value is checked */
	TD_CHANGES_OUTDATED /* the same, before the columns changed: one that is gone reads as NULL */
} TdChangesOrigin;

typedef struct TdChangesReader TdChangesReader;

/*
 * Copies the batch into a child of the current context, to be read as rows of the shape.  Unless
 * its origin allows others, it must have the same columns, but for dropped ones.  Reading a lasting
 * batch needs td_shape_fix_settings().  Bad bytes raise an error.
 */
extern TdChangesReader *td_changes_open(const bytea *batch, const TdShape *shape,
										TdChangesOrigin origin);

/*
 * For TD_CHANGES_COPY: has the reader offer each inserted container whose bytes mean the same here,
 * and pass over its rows if the taker returns true.
 */
typedef bool (*TdContainerTaker)(const TdPackedRows *packed, void *argument);

extern void td_changes_offer_containers(TdChangesReader *reader, TdContainerTaker taker,
										void *argument);

/* NULL at the end, which frees the reader.  A change lasts until the next call. */
extern const TdRowChange *td_changes_next(TdChangesReader *reader);

/* Reads an image that this backend wrote, followed by TD_FIELD_MAX_HEADER more bytes. */
extern void td_changes_read_image(const TdShape *shape, TdImageForm form, const void *image,
								  Size size, TdValues row);

#endif
