/*
 * The second stage of a load: processes claim slices of the spilled run and encode them.
 *
 * Containers and index entries cannot be written in parallel mode, so images wait in temporary
 * files until the workers are done.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/base/settings.h"
#include "src/write/load_files.h"

enum
{
	KEY_JOB = 1,
	KEY_LAYOUT,
	KEY_BLOCKS,
	KEY_STARTS
};

/* Where the images of one slice lie.  Each is a summary, the bytes and perhaps the tags. */
typedef struct SliceImages
{
	uint32 file;
	uint64 start;
	uint64 end;
} SliceImages;

typedef struct Job
{
	dsm_handle files;
	uint32 writers;
	uint32 block_count;
	uint32 slice_count;
	bool tags_wanted;
	pg_atomic_uint32 next_slice;
	SliceImages slices[FLEXIBLE_ARRAY_MEMBER];
} Job;

typedef struct ImageWriter
{
	File file;
	uint64 size;
	bool tags_wanted;
} ImageWriter;

PGDLLEXPORT void td_load_encode_main(dsm_segment *segment, shm_toc *toc);

dsm_segment *
td_load_files_create(void)
{
	dsm_segment *segment = dsm_create(sizeof(TdLoadFiles), 0);
	TdLoadFiles *files = dsm_segment_address(segment);

	SharedFileSetInit(&files->set, segment);
	pg_atomic_init_u32(&files->spilled_buffers, 0);
	return segment;
}

dsm_segment *
td_load_files_attach(dsm_handle handle)
{
	dsm_segment *segment = dsm_attach(handle);

	if (segment == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("could not attach to a load that has ended")));

	TdLoadFiles *files = dsm_segment_address(segment);

	SharedFileSetAttach(&files->set, segment);
	return segment;
}

static const char *
file_name(char name[NAMEDATALEN], TdLoadFileKind kind, uint32 number)
{
	static const char *const kinds[] = {"rows", "blocks", "images"};

	snprintf(name, NAMEDATALEN, "%s.%u", kinds[kind], number);
	return name;
}

File
td_load_file_create(TdLoadFiles *files, TdLoadFileKind kind, uint32 number)
{
	char name[NAMEDATALEN];

	return FileSetCreate(&files->set.fs, file_name(name, kind, number));
}

File
td_load_file_open(TdLoadFiles *files, TdLoadFileKind kind, uint32 number)
{
	char name[NAMEDATALEN];

	return FileSetOpen(&files->set.fs, file_name(name, kind, number), O_RDONLY);
}

void
td_load_file_delete(TdLoadFiles *files, TdLoadFileKind kind, uint32 number)
{
	char name[NAMEDATALEN];

	FileSetDelete(&files->set.fs, file_name(name, kind, number), true);
}

static File *
open_all(TdLoadFiles *files, TdLoadFileKind kind, uint32 count)
{
	File *opened = palloc(sizeof(File) * count);

	for (uint32 i = 0; i < count; i++)
		opened[i] = td_load_file_open(files, kind, i);
	return opened;
}

static void
close_all(File *opened, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
		if (opened[i] > 0)
			FileClose(opened[i]);
	pfree(opened);
}

static void
delete_all(TdLoadFiles *files, TdLoadFileKind kind, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
		td_load_file_delete(files, kind, i);
}

static void
append_bytes(ImageWriter *writer, const void *data, Size size)
{
	td_spill_put(writer->file, writer->size, data, size);
	writer->size += size;
}

static void
write_image(const TdContainerImage *image, void *arg)
{
	ImageWriter *writer = arg;

	append_bytes(writer, &image->summary, sizeof(image->summary));
	append_bytes(writer, image->data, image->summary.size);
	if (writer->tags_wanted)
		append_bytes(writer, image->tags, sizeof(uint64) * image->summary.rows);
}

static void
encode_slices(shm_toc *toc, TdLoadFiles *files, uint32 number, TdSortBuffer *buffer)
{
	Job *job = shm_toc_lookup(toc, KEY_JOB, false);
	TdSpillPlan plan = {shm_toc_lookup(toc, KEY_BLOCKS, false), job->block_count,
						shm_toc_lookup(toc, KEY_STARTS, false), job->slice_count};
	File *inputs = open_all(files, TD_FILE_ROWS, job->writers);
	ImageWriter writer = {td_load_file_create(files, TD_FILE_IMAGES, number), 0, job->tags_wanted};
	TdImageSink sink = {.callback = write_image, .arg = &writer};
	uint32 slice;

	while ((slice = pg_atomic_fetch_add_u32(&job->next_slice, 1)) < job->slice_count)
	{
		uint64 start = writer.size;

		td_spill_read_slice(&plan, slice, inputs, buffer);
		td_sort_flush(buffer, shm_toc_lookup(toc, KEY_LAYOUT, false), &sink);
		job->slices[slice] = (SliceImages){number, start, writer.size};
	}
	FileClose(writer.file);
	close_all(inputs, job->writers);
}

void
td_load_encode_main(dsm_segment *segment, shm_toc *toc)
{
	Job *job = shm_toc_lookup(toc, KEY_JOB, false);
	dsm_segment *files = td_load_files_attach(job->files);
	TdSortBuffer buffer;

	td_sort_init(&buffer);
	encode_slices(toc, dsm_segment_address(files), ParallelWorkerNumber + 1, &buffer);
	dsm_detach(files);
}

static void *
share_copy(ParallelContext *context, uint64 key, const void *data, Size size)
{
	void *shared = shm_toc_allocate(context->toc, size);

	shm_toc_insert(context->toc, key, shared);
	return memcpy(shared, data, size);
}

/* Fills in job->slices, and returns how many processes took part. */
static uint32
encode_in_parallel(Job *job, TdLoadFiles *files, const TdSpillPlan *plan,
				   const TdTableLayout *layout, int workers, TdSortBuffer *buffer)
{
	Size job_size = offsetof(Job, slices) + sizeof(SliceImages) * job->slice_count;
	Size layout_size = offsetof(TdTableLayout, columns) + sizeof(TdColumnLayout) * layout->count;
	Size blocks_size = sizeof(TdSpillBlock) * plan->block_count;
	Size starts_size = sizeof(uint32) * plan->slice_count;

	EnterParallelMode();

	ParallelContext *context = CreateParallelContext("tdext", "td_load_encode_main", workers);

	shm_toc_estimate_chunk(&context->estimator, job_size);
	shm_toc_estimate_chunk(&context->estimator, layout_size);
	shm_toc_estimate_chunk(&context->estimator, blocks_size);
	shm_toc_estimate_chunk(&context->estimator, starts_size);
	shm_toc_estimate_keys(&context->estimator, KEY_STARTS);
	InitializeParallelDSM(context);

	Job *shared = share_copy(context, KEY_JOB, job, job_size);

	pg_atomic_init_u32(&shared->next_slice, 0);
	share_copy(context, KEY_LAYOUT, layout, layout_size);
	share_copy(context, KEY_BLOCKS, plan->blocks, blocks_size);
	share_copy(context, KEY_STARTS, plan->starts, starts_size);
	LaunchParallelWorkers(context);
	encode_slices(context->toc, files, 0, buffer);
	WaitForParallelWorkersToFinish(context);
	memcpy(job->slices, shared->slices, sizeof(SliceImages) * job->slice_count);

	uint32 processes = context->nworkers_launched + 1;

	DestroyParallelContext(context);
	ExitParallelMode();
	return processes;
}

static void *
read_bytes(File file, uint64 *offset, Size size)
{
	void *data = palloc(size);

	td_spill_get(file, *offset, data, size);
	*offset += size;
	return data;
}

static void
replay_images(const Job *job, const File *inputs, TdImageSink *sink)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext container", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (const SliceImages *slice = job->slices; slice < job->slices + job->slice_count; slice++)
		for (uint64 offset = slice->start; offset < slice->end;)
		{
			File file = inputs[slice->file];
			TdContainerImage image = {.starts_run = sink->starts_run};

			CHECK_FOR_INTERRUPTS();
			image.summary =
				*(TdContainerSummary *) read_bytes(file, &offset, sizeof(image.summary));
			image.data = read_bytes(file, &offset, image.summary.size);
			if (job->tags_wanted)
				image.tags = read_bytes(file, &offset, sizeof(uint64) * image.summary.rows);
			sink->starts_run = false;
			sink->callback(&image, sink->arg);
			MemoryContextReset(context);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
encode_alone(TdLoadFiles *files, uint32 writers, const TdSpillPlan *plan,
			 const TdTableLayout *layout, TdSortBuffer *buffer, TdImageSink *sink)
{
	File *inputs = open_all(files, TD_FILE_ROWS, writers);

	for (uint32 slice = 0; slice < plan->slice_count; slice++)
	{
		td_spill_read_slice(plan, slice, inputs, buffer);
		td_sort_flush(buffer, layout, sink);
	}
	close_all(inputs, writers);
	delete_all(files, TD_FILE_ROWS, writers);
}

void
td_load_encode_run(dsm_segment *segment, uint32 writers, StringInfo blocks,
				   const TdTableLayout *layout, bool tags_wanted, TdSortBuffer *buffer,
				   TdImageSink *sink)
{
	TdLoadFiles *files = dsm_segment_address(segment);
	TdSpillPlan plan = td_spill_plan(blocks, buffer->budget);
	int workers = Min(td_settings_amp_count(), (int) plan.slice_count) - 1;

	if (workers <= 0 || !IsUnderPostmaster || !ActiveSnapshotSet())
	{
		encode_alone(files, writers, &plan, layout, buffer, sink);
		return;
	}

	Job *job = palloc0(offsetof(Job, slices) + sizeof(SliceImages) * plan.slice_count);

	job->files = dsm_segment_handle(segment);
	job->writers = writers;
	job->block_count = plan.block_count;
	job->slice_count = plan.slice_count;
	job->tags_wanted = tags_wanted;

	uint32 encoders = encode_in_parallel(job, files, &plan, layout, workers, buffer);
	File *inputs = open_all(files, TD_FILE_IMAGES, encoders);

	delete_all(files, TD_FILE_ROWS, writers);
	replay_images(job, inputs, sink);
	close_all(inputs, encoders);
	delete_all(files, TD_FILE_IMAGES, encoders);
	pfree(job);
}
