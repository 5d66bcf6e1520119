/*
 * The libFuzzer program.  TDEXT_DECODER names the decoder, and valid inputs are first written to
 * the directory TDEXT_CORPUS if that is set.
 */
#include "postgres.h"

#include "test/property/decoders.h"
#include "test/property/samples.h"
#include "test/property/server.h"

#define CORPUS_SIZE 300
#define MAX_INPUT_SIZE (48 * 1024)

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

static const Decoder *decoder;

static void
write_input(const char *directory, int seed)
{
	char path[MAXPGPATH];
	StringInfoData input;

	sample_seed(seed);
	initStringInfo(&input);
	decoder_make_input(decoder, &input);
	if (input.len > MAX_INPUT_SIZE)
		return;
	snprintf(path, sizeof(path), "%s/seed_%d", directory, seed);

	FILE *file = fopen(path, "wb");

	if (file == NULL || fwrite(input.data, input.len, 1, file) != 1 || fclose(file) != 0)
		test_raise("could not write the corpus");
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("TDEXT_DECODER");
	const char *corpus = getenv("TDEXT_CORPUS");

	for (decoder = decoders; decoder->name != NULL; decoder++)
		if (name != NULL && strcmp(decoder->name, name) == 0)
			break;
	if (decoder->name == NULL)
		test_raise("TDEXT_DECODER names no decoder");
	for (int seed = 0; corpus != NULL && seed < CORPUS_SIZE; seed++)
	{
		write_input(corpus, seed);
		test_reset_memory();
	}
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	decoder_run(decoder, data, size);
	test_reset_memory();
	return 0;
}
