/*
 * The temporary files of a load, and the parallel encoding of the run that they hold.
 */
#ifndef TD_WRITE_LOAD_FILES_H
#define TD_WRITE_LOAD_FILES_H

#include "port/atomics.h"
#include "storage/sharedfileset.h"

#include "src/store/container_spill.h"

/* All that the load's own segment of shared memory holds. */
typedef struct TdLoadFiles
{
	SharedFileSet set;
	pg_atomic_uint32 spilled_buffers; /* in this run, by all processes */
} TdLoadFiles;

/* Each process has at most one file of each kind. */
typedef enum TdLoadFileKind
{
	TD_FILE_ROWS,	/* sorted blocks of records */
	TD_FILE_BLOCKS, /* their TdSpillBlocks, for the leader */
	TD_FILE_IMAGES	/* containers, for the leader */
} TdLoadFileKind;

/* The files are deleted when the last process detaches. */
extern dsm_segment *td_load_files_create(void);
extern dsm_segment *td_load_files_attach(dsm_handle handle);

extern File td_load_file_create(TdLoadFiles *files, TdLoadFileKind kind, uint32 number);

/* Returns a negative number if that process has made none. */
extern File td_load_file_open(TdLoadFiles *files, TdLoadFileKind kind, uint32 number);
extern void td_load_file_delete(TdLoadFiles *files, TdLoadFileKind kind, uint32 number);

/*
 * Encodes the blocks that `writers` processes have spilled, with workers if there are enough of
 * them, and hands the images to the sink in order, outside parallel mode.  Their tags are NULL
 * unless wanted.  The buffer is empty.  Deletes the files.
 */
extern void td_load_encode_run(dsm_segment *segment, uint32 writers, StringInfo blocks,
							   const TdTableLayout *layout, bool tags_wanted, TdSortBuffer *buffer,
							   TdImageSink *sink);

#endif
