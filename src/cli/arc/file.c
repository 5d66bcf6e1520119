/*
 * An archive file.  One is open at a time.
 */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "src/cli/arc/file.h"
#include "src/cli/failure.h"
#include "src/cli/fingerprint.h"
#include "src/cli/progress.h"

#define MAGIC "TDEXTARC"
#define FORMAT_VERSION 1
#define BLOCK_BYTES (256 << 10)
#define COMPRESSION_LEVEL 1

/* Numbers in the file are little-endian. */
typedef struct FileHeader
{
	char magic[8];
	uint64_t version;
	uint64_t id; /* random; tells this file's blocks from another's */
} FileHeader;

typedef enum BlockKind
{
	BLOCK_BYTES_OF_SECTION = 1,
	BLOCK_END_OF_SECTION,
	BLOCK_END_OF_FILE
} BlockKind;

/* What a block holds starts with this, so that the checksum covers it. */
typedef struct BlockHeader
{
	uint64_t id;
	uint64_t offset; /* of the block in the file */
	uint64_t kind;
	uint64_t rows; /* of a section that ends here */
} BlockHeader;

_Static_assert(sizeof(FileHeader) == 24 && sizeof(BlockHeader) == 32, "these are disk formats");

typedef struct Section
{
	int64_t offset;
	int64_t rows;
} Section;

struct TdArchive
{
	FILE *file;
	const char *path;
	char *unfinished; /* the name that it has while it is written */
	uint64_t id;
	int64_t offset;
	int64_t size;
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	Section *sections;
	int section_count;
	size_t length; /* of block.bytes */
	struct
	{
		BlockHeader header;
		char bytes[BLOCK_BYTES];
	} block;
	char frame[ZSTD_COMPRESSBOUND(sizeof(BlockHeader) + BLOCK_BYTES)];
};

static TdArchive *current;

void
td_archive_close(void)
{
	TdArchive *archive = current;

	if (archive == NULL)
		return;
	current = NULL;
	if (archive->file != NULL)
		fclose(archive->file);
	if (archive->unfinished != NULL)
		unlink(archive->unfinished);
	ZSTD_freeCCtx(archive->compressor);
	ZSTD_freeDCtx(archive->decompressor);
}

static TdArchive *
begin(const char *path)
{
	td_archive_close();
	current = td_pool_alloc(sizeof(TdArchive));
	current->path = path;
	return current;
}

static _Noreturn void
fail_on_file(const char *verb, const char *path)
{
	td_fail_with(TD_EXIT_FATAL, "could not %s \"%s\": %s", verb, path, strerror(errno));
}

static void
put(TdArchive *archive, const void *bytes, size_t length)
{
	if (fwrite(bytes, 1, length, archive->file) != length)
		fail_on_file("write", archive->path);
	archive->size = archive->offset += (int64_t) length;
}

static void
remove_and_stop(int signal_number)
{
	if (current != NULL && current->unfinished != NULL)
		unlink(current->unfinished);
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

TdArchive *
td_archive_create(const char *path)
{
	TdArchive *archive = begin(path);
	char *name = td_pool_printf("%s.XXXXXX", path);
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		td_fail_with(TD_EXIT_FATAL, "\"%s\" is not a regular file", path);

	int descriptor = mkostemp(name, O_CLOEXEC);

	if (descriptor < 0)
		fail_on_file("create", path);
	archive->unfinished = name;
	signal(SIGINT, remove_and_stop);
	signal(SIGTERM, remove_and_stop);
	if ((archive->file = fdopen(descriptor, "w")) == NULL ||
		(archive->compressor = ZSTD_createCCtx()) == NULL ||
		getrandom(&archive->id, sizeof(archive->id), 0) < 0)
		fail_on_file("create", path);
	ZSTD_CCtx_setParameter(archive->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(archive->compressor, ZSTD_c_checksumFlag, 1);

	FileHeader header = {.version = htole64(FORMAT_VERSION), .id = archive->id};

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	put(archive, &header, sizeof(header));
	return archive;
}

/* zstd's own checksum is of the contents, and misses damage to the bits of a frame that it ignores.
 */
static uint64_t
fingerprint_of_frame(const TdArchive *archive, size_t size)
{
	return htole64(td_fingerprint_add(0, archive->frame, size));
}

static void
write_block(TdArchive *archive, BlockKind kind, int64_t rows)
{
	archive->block.header =
		(BlockHeader){archive->id, htole64(archive->offset), htole64(kind), htole64(rows)};

	size_t size = ZSTD_compress2(archive->compressor, archive->frame, sizeof(archive->frame),
								 &archive->block, sizeof(BlockHeader) + archive->length);

	if (ZSTD_isError(size))
		td_fail_with(TD_EXIT_FATAL, "could not compress: %s", ZSTD_getErrorName(size));
	put(archive, &(uint32_t){htole32(size)}, sizeof(uint32_t));
	put(archive, archive->frame, size);
	put(archive, &(uint64_t){fingerprint_of_frame(archive, size)}, sizeof(uint64_t));
	archive->length = 0;
}

void
td_archive_write(TdArchive *archive, const void *bytes, size_t length)
{
	for (const char *at = bytes, *end = at + length; at < end;)
	{
		size_t room = BLOCK_BYTES - archive->length;
		size_t part = (size_t) (end - at) < room ? (size_t) (end - at) : room;

		memcpy(archive->block.bytes + archive->length, at, part);
		at += part;
		if ((archive->length += part) == BLOCK_BYTES)
			write_block(archive, BLOCK_BYTES_OF_SECTION, 0);
	}
}

void
td_archive_end_section(TdArchive *archive, int64_t rows)
{
	if (archive->length > 0)
		write_block(archive, BLOCK_BYTES_OF_SECTION, 0);
	write_block(archive, BLOCK_END_OF_SECTION, rows);
}

/* A script goes on to delete the journal that it has archived, so the file must be durable. */
void
td_archive_finish(TdArchive *archive)
{
	write_block(archive, BLOCK_END_OF_FILE, 0);
	if (fflush(archive->file) != 0 || fsync(fileno(archive->file)) != 0 ||
		rename(archive->unfinished, archive->path) != 0)
		fail_on_file("write", archive->path);
	archive->unfinished = NULL;

	int directory = open(dirname(td_pool_printf("%s", archive->path)), O_RDONLY);

	/* Not every directory can be read, and not every file system syncs one. */
	if (directory >= 0 && fsync(directory) != 0 && errno != EINVAL)
		fail_on_file("write", archive->path);
	if (directory >= 0)
		close(directory);
}

static void
get(TdArchive *archive, void *bytes, size_t length)
{
	if (fread(bytes, 1, length, archive->file) == length)
		archive->offset += (int64_t) length;
	else if (ferror(archive->file))
		fail_on_file("read", archive->path);
	else
		td_fail_with(TD_EXIT_FATAL, "archive \"%s\" is truncated: it ends after %lld bytes",
					 archive->path, (long long) archive->size);
}

static _Noreturn void
fail_on_damage(const TdArchive *archive, int64_t offset, const char *cause)
{
	td_fail_with(TD_EXIT_FATAL, "archive \"%s\" is damaged at byte %lld: %s", archive->path,
				 (long long) offset, cause);
}

static BlockKind
read_block(TdArchive *archive)
{
	const BlockHeader *header = &archive->block.header;
	int64_t offset = archive->offset;
	uint32_t size;
	uint64_t fingerprint;

	get(archive, &size, sizeof(size));
	if ((size = le32toh(size)) > sizeof(archive->frame))
		fail_on_damage(archive, offset, "a block is too long");
	get(archive, archive->frame, size);
	get(archive, &fingerprint, sizeof(fingerprint));
	if (fingerprint != fingerprint_of_frame(archive, size))
		fail_on_damage(archive, offset, "a block does not match its checksum");

	size_t length = ZSTD_decompressDCtx(archive->decompressor, &archive->block,
										sizeof(archive->block), archive->frame, size);

	if (ZSTD_isError(length))
		fail_on_damage(archive, offset, ZSTD_getErrorName(length));
	if (length < sizeof(BlockHeader) || header->id != archive->id ||
		le64toh(header->offset) != (uint64_t) offset || le64toh(header->kind) == 0 ||
		le64toh(header->kind) > BLOCK_END_OF_FILE)
		fail_on_damage(archive, offset, "a block does not belong there");
	archive->length = length - sizeof(BlockHeader);
	return (BlockKind) le64toh(header->kind);
}

static void
go_to(TdArchive *archive, int64_t offset)
{
	if (fseeko(archive->file, archive->offset = offset, SEEK_SET) != 0)
		fail_on_file("seek in", archive->path);
}

static void
read_header(TdArchive *archive)
{
	FileHeader header = {0};

	if (fseeko(archive->file, 0, SEEK_END) != 0 || (archive->size = ftello(archive->file)) < 0)
		fail_on_file("seek in", archive->path);
	go_to(archive, 0);
	get(archive, &header, sizeof(header));
	if (memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0)
		td_fail_with(TD_EXIT_FATAL, "\"%s\" is not an archive of tdext, or its start is damaged",
					 archive->path);
	if (le64toh(header.version) != FORMAT_VERSION)
		td_fail_with(TD_EXIT_FATAL,
					 "archive \"%s\" is damaged or of format version %llu; this program reads "
					 "version %d",
					 archive->path, (unsigned long long) le64toh(header.version), FORMAT_VERSION);
	archive->id = header.id;
}

TdArchive *
td_archive_open_file(FILE *file, const char *name)
{
	TdArchive *archive = begin(name);
	int64_t rows = 0;

	archive->file = file;
	if ((archive->decompressor = ZSTD_createDCtx()) == NULL)
		fail_on_file("read", name);
	read_header(archive);

	int64_t start = archive->offset;

	for (BlockKind kind; (kind = read_block(archive)) != BLOCK_END_OF_FILE;)
	{
		if (kind == BLOCK_END_OF_SECTION)
		{
			Section section = {start, (int64_t) (le64toh(archive->block.header.rows) & INT64_MAX)};

			*td_pool_push(archive->sections, archive->section_count) = section;
			rows = section.rows > INT64_MAX - rows ? INT64_MAX : rows + section.rows;
			start = archive->offset;
		}
		td_progress_show(rows, td_archive_fraction(archive));
	}
	td_progress_end();
	if (archive->offset != archive->size || archive->section_count == 0)
		fail_on_damage(archive, archive->offset, "the last block is not at the end");
	return archive;
}

TdArchive *
td_archive_open(const char *path)
{
	FILE *file = fopen(path, "re");

	if (file == NULL)
		fail_on_file("open", path);
	return td_archive_open_file(file, path);
}

int
td_archive_section_count(const TdArchive *archive)
{
	return archive->section_count;
}

int64_t
td_archive_rows(const TdArchive *archive, int section)
{
	return archive->sections[section].rows;
}

void
td_archive_seek(TdArchive *archive, int section)
{
	go_to(archive, archive->sections[section].offset);
}

const char *
td_archive_read(TdArchive *archive, size_t *length)
{
	if (read_block(archive) != BLOCK_BYTES_OF_SECTION)
		return NULL;
	*length = archive->length;
	return archive->block.bytes;
}

int64_t
td_archive_size(const TdArchive *archive)
{
	return archive->size;
}

double
td_archive_fraction(const TdArchive *archive)
{
	return (double) archive->offset / (double) archive->size;
}

double
td_archive_section_fraction(const TdArchive *archive, int section)
{
	int64_t start = archive->sections[section].offset;
	int64_t end = section + 1 < archive->section_count ? archive->sections[section + 1].offset
													   : archive->size;

	return (double) (archive->offset - start) / (double) (end - start);
}
